package metrics

import "go.opentelemetry.io/otel/attribute"

// The instrumentation scope.
const (
	ScopeName = "example.com/kmon"
	Version   = "0.1.0"
)

// kmon's own attribute keys.
const (
	KeyClient    attribute.Key = "kmon.client.name"
	KeyCluster   attribute.Key = "kmon.cluster.name"
	KeyBroker    attribute.Key = "kmon.broker.id"
	KeyAPI       attribute.Key = "kmon.request.api"
	KeyPhase     attribute.Key = "kmon.rebalance.phase"
	KeyTrigger   attribute.Key = "kmon.rebalance.trigger"
	KeyChange    attribute.Key = "kmon.partition.change"
	KeyCode      attribute.Key = "kmon.finding.code"
	KeySeverity  attribute.Key = "kmon.finding.severity"
	KeyCause     attribute.Key = "kmon.finding.cause"
	KeySymptomOf attribute.Key = "kmon.finding.symptom_of"
	KeyStatus    attribute.Key = "kmon.partition.status"
	KeyMetric    attribute.Key = "kmon.metric.name"
	KeyHold      attribute.Key = "kmon.level.reason"
	KeyCheck     attribute.Key = "kmon.cluster.check"
	KeyCondition attribute.Key = "kmon.partition.condition"
	KeyMeasure   attribute.Key = "kmon.skew.measure"
	KeyStage     attribute.Key = "kmon.canary.stage"
)

// These follow the semantic conventions v1.45.0. They are spelled out, because
// importing that semconv package would raise every user's OpenTelemetry.
const (
	SchemaURL = "https://opentelemetry.io/schemas/1.45.0"

	KeyPartition attribute.Key = "messaging.destination.partition.id"
	KeyGroup     attribute.Key = "messaging.consumer.group.name"
	KeyTopic     attribute.Key = "messaging.destination.name"
	KeyError     attribute.Key = "error.type"
	KeySystem    attribute.Key = "messaging.system.name"
	KeyOperation attribute.Key = "messaging.operation.name"
)

// PartitionKeyPrefix and a value of KeyChange make the key of a span attribute.
const PartitionKeyPrefix = "kmon.partition."

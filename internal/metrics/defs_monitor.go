package metrics

import "go.opentelemetry.io/otel/attribute"

// The metrics of kmon itself.
var (
	FindingActive = Monitor.upDownCounter(Def{
		Name:        "kmon.finding.active",
		Unit:        "{finding}",
		Description: "Findings that are active.",
		Keys:        []attribute.Key{KeyClient, KeyCluster, KeyCode, KeySeverity},
	})
	FindingAge = Monitor.gauge(Def{
		Name:        "kmon.finding.age",
		Unit:        "s",
		Description: "How long the condition of an active finding has lasted.",
		Keys: []attribute.Key{
			KeyClient, KeyCluster, KeyCode, KeySeverity, KeyCause, KeySymptomOf, KeyGroup, KeyTopic, KeyPartition, KeyBroker,
		},
	})
	SeriesFolded = everyPart.upDownCounter(Def{
		Name:        "kmon.series.folded",
		Unit:        "{series}",
		Description: "Series that were folded together to stay within the limit.",
		Keys:        []attribute.Key{KeyMetric},
	})
)

// Package metrics defines every instrument and attribute key of kmon, and keeps
// their series within what the OpenTelemetry SDK handles well.
package metrics

import (
	"slices"

	"go.opentelemetry.io/otel/attribute"
)

// The instrumentation scope.
const (
	ScopeName = "example.com/kmon"
	Version   = "0.1.0"
)

// The attribute keys.
const (
	KeyClient   attribute.Key = "kmon.client.name"
	KeyBroker   attribute.Key = "kmon.broker.id"
	KeyAPI      attribute.Key = "kmon.request.api"
	KeyPhase    attribute.Key = "kmon.rebalance.phase"
	KeyTrigger  attribute.Key = "kmon.rebalance.trigger"
	KeyChange   attribute.Key = "kmon.partition.change"
	KeyCode     attribute.Key = "kmon.finding.code"
	KeySeverity attribute.Key = "kmon.finding.severity"
	KeyStatus   attribute.Key = "kmon.partition.status"
	KeyMetric   attribute.Key = "kmon.metric.name"

	KeyHold attribute.Key = "kmon.level.reason"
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

// A Name is the name of an instrument in the catalogue.
type Name = string

// The instruments.
const (
	ProduceDuration  Name = "kmon.produce.request.duration"
	ProduceWait      Name = "kmon.produce.request.wait"
	RequestDuration  Name = "kmon.request.duration"
	RequestErrors    Name = "kmon.request.errors"
	ConnectDuration  Name = "kmon.connect.duration"
	ConnectErrors    Name = "kmon.connect.errors"
	ThrottleDuration Name = "kmon.throttle.duration"

	SenderAlive       Name = "kmon.sender.alive"
	SenderAge         Name = "kmon.sender.pending.age"
	SenderInFlight    Name = "kmon.sender.request.in_flight"
	BufferRecords     Name = "kmon.sender.buffer.record.usage"
	BufferRecordLimit Name = "kmon.sender.buffer.record.limit"
	BufferBytes       Name = "kmon.sender.buffer.memory.usage"
	BufferByteLimit   Name = "kmon.sender.buffer.memory.limit"
	RecordErrors      Name = "kmon.produce.record.errors"
	SentMessages      Name = "messaging.client.sent.messages"
	ProduceBytes      Name = "kmon.produce.bytes"
	ProduceBatches    Name = "kmon.produce.batches"

	ConsumedMessages Name = "messaging.client.consumed.messages"
	FetchRecords     Name = "kmon.fetch.records"
	FetchBytes       Name = "kmon.fetch.bytes"
	FetchBatches     Name = "kmon.fetch.batches"
	PollAge          Name = "kmon.poll.age"
	PollOverdue      Name = "kmon.poll.overdue"

	RecordAge            Name = "kmon.fetch.record.age"
	SkippedOffsets       Name = "kmon.fetch.skipped_offsets"
	ConsumerLag          Name = "kmon.consumer.lag"
	ConsumerCommittedLag Name = "kmon.consumer.committed_lag"
	ConsumerLead         Name = "kmon.consumer.lead"
	ConsumerTimeLag      Name = "kmon.consumer.time_lag"

	GroupLag        Name = "kmon.group.lag"
	GroupLead       Name = "kmon.group.lead"
	GroupTimeLag    Name = "kmon.group.time_lag"
	GroupPartitions Name = "kmon.group.partitions"
	GroupMembers    Name = "kmon.group.members"
	GroupIdle       Name = "kmon.group.idle_members"
	GroupSkew       Name = "kmon.group.skew"

	HeartbeatAlive    Name = "kmon.heartbeat.alive"
	HeartbeatAge      Name = "kmon.heartbeat.age"
	RebalanceDuration Name = "kmon.rebalance.duration"
	PhaseDuration     Name = "kmon.rebalance.phase.duration"
	RebalanceAge      Name = "kmon.rebalance.age"
	RebalanceEpisodes Name = "kmon.rebalance.episodes"
	PartitionsOwned   Name = "kmon.member.partition.owned"
	PartitionChanges  Name = "kmon.member.partition.changes"

	AssignmentMembers Name = "kmon.assignment.members"
	AssignmentIdle    Name = "kmon.assignment.idle_members"
	AssignmentSpread  Name = "kmon.assignment.spread"
	AssignmentUsable  Name = "kmon.assignment.usable_capacity"

	FindingActive Name = "kmon.finding.active"
	SeriesFolded  Name = "kmon.series.folded"

	LevelRebalances Name = "kmon.level.rebalances"
	LevelMoves      Name = "kmon.level.moves"
	LevelGain       Name = "kmon.level.expected_gain"
	LevelHolding    Name = "kmon.level.holding"
)

// A Kind is a kind of instrument.
type Kind string

// The kinds. All but histograms are observable, so that counting costs an
// atomic add and a series that is no longer observed is gone at once.
const (
	Histogram     Kind = "histogram"
	Counter       Kind = "counter"
	UpDownCounter Kind = "up-down counter"
	Gauge         Kind = "gauge"
)

// A Def defines an instrument.
type Def struct {
	Name        Name
	Kind        Kind
	Unit        string
	Description string
	Keys        []attribute.Key
	Buckets     []float64 // histograms
	LowIsBad    bool      // which end is kept when series are capped
}

// Catalogue returns every instrument.
func Catalogue() []Def { return slices.Concat(clientDefs(), clusterDefs(), canaryDefs()) }

func clientDefs() []Def {
	keys := func(k ...attribute.Key) []attribute.Key { return k }
	var (
		client  = keys(KeyClient)
		broker  = keys(KeyClient, KeyBroker)
		topic   = keys(KeyClient, KeyTopic)
		member  = keys(KeyClient, KeyGroup)
		read    = keys(KeyClient, KeyGroup, KeyTopic)
		owned   = keys(KeyClient, KeyGroup, KeyTopic, KeyPartition)
		group   = keys(KeyGroup)
		watched = keys(KeyGroup, KeyTopic, KeyPartition)

		request   = []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60}
		wait      = []float64{.0001, .001, .005, .025, .1, .5, 2.5, 10, 60}
		age       = []float64{.005, .025, .1, .25, 1, 2.5, 10, 30, 60, 300, 1800, 7200, 86400}
		rebalance = []float64{.01, .05, .1, .25, .5, 1, 2.5, 5, 10, 20, 45, 60, 120, 300, 900, 3600}
	)
	return []Def{
		{ProduceDuration, Histogram, "s", "Round trip of a Produce request, from its write to its answer.", broker, request, false},
		{ProduceWait, Histogram, "s", "Time a Produce request waited in the client before it was written.", broker, wait, false},
		{RequestDuration, Histogram, "s", "Round trip of a request other than Produce.", keys(KeyClient, KeyAPI), request, false},
		{RequestErrors, Counter, "{request}", "Requests that got a Kafka error or no answer.", keys(KeyClient, KeyAPI, KeyError), nil, false},
		{ConnectDuration, Histogram, "s", "Time to open a connection: dial, TLS, version check and SASL.", broker, request, false},
		{ConnectErrors, Counter, "{connection}", "Connections that could not be opened.", keys(KeyClient, KeyBroker, KeyError), nil, false},
		{ThrottleDuration, Histogram, "s", "Pauses that a broker imposed for a quota.", broker, request, false},

		{SenderAlive, Gauge, "", "0 while accepted records are stuck, else 1.", client, nil, true},
		{SenderAge, Gauge, "s", "Age of the oldest unacknowledged work.", client, nil, false},
		{SenderInFlight, UpDownCounter, "{request}", "Produce requests that await an answer.", client, nil, false},
		{BufferRecords, UpDownCounter, "{record}", "Records in the produce buffer, or waiting to get in.", client, nil, false},
		{BufferRecordLimit, UpDownCounter, "{record}", "Records that the produce buffer holds at most.", client, nil, false},
		{BufferBytes, UpDownCounter, "By", "Bytes in the produce buffer, or waiting to get in.", client, nil, false},
		{BufferByteLimit, UpDownCounter, "By", "Bytes that the produce buffer holds at most.", client, nil, false},
		{RecordErrors, Counter, "{record}", "Records whose promise got an error.", keys(KeyClient, KeyTopic, KeyError), nil, false},
		{SentMessages, Counter, "{message}", "Number of messages producer attempted to send to the broker.", keys(KeyClient, KeyTopic, KeySystem, KeyOperation, KeyError), nil, false},
		{ProduceBytes, Counter, "By", "Bytes of acknowledged batches, after compression.", topic, nil, false},
		{ProduceBatches, Counter, "{batch}", "Acknowledged batches.", topic, nil, false},

		{ConsumedMessages, Counter, "{message}", "Number of messages that were delivered to the application.", keys(KeyClient, KeyGroup, KeyTopic, KeySystem, KeyOperation), nil, false},
		{FetchRecords, Counter, "{record}", "Records that arrived for the application, whether or not it then polled them.", read, nil, false},
		{FetchBytes, Counter, "By", "Bytes of the batches that arrived, before decompression.", read, nil, false},
		{FetchBatches, Counter, "{batch}", "Batches that arrived.", read, nil, false},
		{PollAge, Gauge, "s", "Time since the last poll began.", member, nil, false},
		{PollOverdue, Gauge, "s", "Time that fetched records have waited with no poll, mark or commit.", member, nil, false},

		{RecordAge, Histogram, "s", "Age of the oldest record of a topic in a fetch answer.", read, age, false},
		{SkippedOffsets, Counter, "{offset}", "Offsets that retention removed before they were fetched.", read, nil, false},
		{ConsumerLag, UpDownCounter, "{offset}", "Readable end minus the greater of the position and the log start.", owned, nil, false},
		{ConsumerCommittedLag, UpDownCounter, "{offset}", "Readable end minus the greater of the committed offset and the log start.", owned, nil, false},
		{ConsumerLead, Gauge, "{offset}", "Position minus log start.", owned, nil, true},
		{ConsumerTimeLag, Gauge, "s", "Time that the oldest unread record has waited.", owned, nil, false},

		{GroupLag, UpDownCounter, "{offset}", "Last stable offset minus the greater of a watched group's commit and the log start.", watched, nil, false},
		{GroupLead, Gauge, "{offset}", "A watched group's commit minus the log start.", watched, nil, true},
		{GroupTimeLag, Gauge, "s", "Time that a watched group's oldest uncommitted record has waited.", watched, nil, false},
		{GroupPartitions, UpDownCounter, "{partition}", "Partitions of a watched group, by status.", keys(KeyGroup, KeyStatus), nil, false},
		{GroupMembers, UpDownCounter, "{member}", "Members of a watched group.", group, nil, false},
		{GroupIdle, UpDownCounter, "{member}", "Members with no partition while their group has a backlog.", group, nil, false},
		{GroupSkew, Gauge, "{partition}", "Most partitions on one member of a watched group, minus fewest.", group, nil, false},

		{HeartbeatAlive, Gauge, "", "0 while heartbeats are due and fail or are not sent, else 1.", member, nil, true},
		{HeartbeatAge, Gauge, "s", "Time since the coordinator last accepted this member.", member, nil, false},
		{RebalanceDuration, Histogram, "s", "Length of a rebalance, all of its rounds together.", member, rebalance, false},
		{PhaseDuration, Histogram, "s", "Length of one phase of a rebalance.", keys(KeyClient, KeyGroup, KeyPhase), rebalance, false},
		{RebalanceAge, Gauge, "s", "Age of the rebalance in progress, or 0.", member, nil, false},
		{RebalanceEpisodes, Counter, "{rebalance}", "Rebalances, by what began them.", keys(KeyClient, KeyGroup, KeyTrigger), nil, false},
		{PartitionsOwned, UpDownCounter, "{partition}", "Partitions assigned to this member.", read, nil, false},
		{PartitionChanges, Counter, "{partition}", "Partitions gained, revoked and lost.", keys(KeyClient, KeyGroup, KeyChange), nil, false},

		{AssignmentMembers, Gauge, "{member}", "Members of the group, as its leader sees them.", member, nil, false},
		{AssignmentIdle, Gauge, "{member}", "Members with no partition.", member, nil, false},
		{AssignmentSpread, Gauge, "{partition}", "Most partitions on one member, minus fewest.", member, nil, false},
		{AssignmentUsable, Gauge, "{share}", "Share of the group's capacity that the assignment can use, from 0 to 1.", member, nil, true},

		{FindingActive, UpDownCounter, "{finding}", "Findings that are active.", keys(KeyClient, KeyCode, KeySeverity), nil, false},
		{SeriesFolded, UpDownCounter, "{series}", "Series that were folded together to stay within the limit.", keys(KeyMetric), nil, false},

		{LevelRebalances, Counter, "{rebalance}", "Rebalances that this member started in order to level.", group, nil, false},
		{LevelMoves, Counter, "{partition}", "Partitions that leveling rebalances were to move.", group, nil, false},
		{LevelGain, Gauge, "s", "Finish time that the last leveling rebalance was expected to save, over all members relieved.", group, nil, false},
		{LevelHolding, UpDownCounter, "{member}", "Members that run leveling, by why they start no rebalance now.", keys(KeyGroup, KeyHold), nil, false},
	}
}

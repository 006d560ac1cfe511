package metrics

import "go.opentelemetry.io/otel/attribute"

const (
	offsetNoise  = 1000
	secondsNoise = 60
	countNoise   = 10
)

// The lag of the process's own consumers.
var (
	SkippedOffsets = Follower.counter(Def{
		Name:        "kmon.fetch.skipped_offsets",
		Unit:        "{offset}",
		Description: "Offsets that retention removed before they were fetched.",
		Keys:        []attribute.Key{KeyClient, KeyGroup, KeyTopic},
	})
	ConsumerLag = Follower.upDownCounter(Def{
		Name:        "kmon.consumer.lag",
		Unit:        "{offset}",
		Description: "Readable end minus the greater of the position and the log start.",
		Keys:        []attribute.Key{KeyClient, KeyGroup, KeyTopic, KeyPartition},
		Noise:       offsetNoise,
	})
	ConsumerCommittedLag = Follower.upDownCounter(Def{
		Name:        "kmon.consumer.committed_lag",
		Unit:        "{offset}",
		Description: "Readable end minus the greater of the committed offset and the log start.",
		Keys:        []attribute.Key{KeyClient, KeyGroup, KeyTopic, KeyPartition},
		Noise:       offsetNoise,
	})
	ConsumerLead = Follower.gauge(Def{
		Name:        "kmon.consumer.lead",
		Unit:        "{offset}",
		Description: "Position minus log start.",
		Keys:        []attribute.Key{KeyClient, KeyGroup, KeyTopic, KeyPartition},
		LowIsBad:    true,
		Noise:       offsetNoise,
	})
	ConsumerTimeLag = Follower.gauge(Def{
		Name:        "kmon.consumer.time_lag",
		Unit:        "s",
		Description: "Time that the oldest unread record has waited.",
		Keys:        []attribute.Key{KeyClient, KeyGroup, KeyTopic, KeyPartition},
		Noise:       secondsNoise,
	})
)

// The lag of the groups that a Watcher reads from the brokers.
var (
	GroupLag = Watcher.upDownCounter(Def{
		Name:        "kmon.group.lag",
		Unit:        "{offset}",
		Description: "Readable end minus the greater of a watched group's commit and the log start.",
		Keys:        []attribute.Key{KeyCluster, KeyGroup, KeyTopic, KeyPartition},
		Noise:       offsetNoise,
	})
	GroupLead = Watcher.gauge(Def{
		Name:        "kmon.group.lead",
		Unit:        "{offset}",
		Description: "A watched group's commit minus the log start.",
		Keys:        []attribute.Key{KeyCluster, KeyGroup, KeyTopic, KeyPartition},
		LowIsBad:    true,
		Noise:       offsetNoise,
	})
	GroupTimeLag = Watcher.gauge(Def{
		Name:        "kmon.group.time_lag",
		Unit:        "s",
		Description: "Time that a watched group's oldest uncommitted record has waited.",
		Keys:        []attribute.Key{KeyCluster, KeyGroup, KeyTopic, KeyPartition},
		Noise:       secondsNoise,
	})
	GroupPartitions = Watcher.upDownCounter(Def{
		Name:        "kmon.group.partitions",
		Unit:        "{partition}",
		Description: "Partitions of a watched group, by status.",
		Keys:        []attribute.Key{KeyCluster, KeyGroup, KeyStatus},
		Noise:       countNoise,
	})
	GroupMembers = Watcher.upDownCounter(Def{
		Name:        "kmon.group.members",
		Unit:        "{member}",
		Description: "Members of a watched group.",
		Keys:        []attribute.Key{KeyCluster, KeyGroup},
		Noise:       countNoise,
	})
	GroupIdle = Watcher.upDownCounter(Def{
		Name:        "kmon.group.idle_members",
		Unit:        "{member}",
		Description: "Members with no partition while their group has a backlog.",
		Keys:        []attribute.Key{KeyCluster, KeyGroup},
	})
	GroupSkew = Watcher.gauge(Def{
		Name:        "kmon.group.skew",
		Unit:        "{partition}",
		Description: "Most partitions on one member of a watched group, minus fewest.",
		Keys:        []attribute.Key{KeyCluster, KeyGroup},
	})
)

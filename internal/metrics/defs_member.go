package metrics

import "go.opentelemetry.io/otel/attribute"

// The metrics of a group's member.
var (
	HeartbeatAlive = Tracker.gauge(Def{
		Name:        "kmon.heartbeat.alive",
		Description: "0 while heartbeats are due and fail or are not sent, else 1.",
		Keys:        []attribute.Key{KeyClient, KeyGroup},
		LowIsBad:    true,
	})
	HeartbeatAge = Tracker.gauge(Def{
		Name:        "kmon.heartbeat.age",
		Unit:        "s",
		Description: "Time since the coordinator last accepted this member.",
		Keys:        []attribute.Key{KeyClient, KeyGroup},
	})
	RebalanceDuration = Tracker.histogram(Def{
		Name:        "kmon.rebalance.duration",
		Unit:        "s",
		Description: "Length of a rebalance, all of its rounds together.",
		Keys:        []attribute.Key{KeyClient, KeyGroup},
		Buckets:     rebalanceBuckets,
	})
	PhaseDuration = Tracker.histogram(Def{
		Name:        "kmon.rebalance.phase.duration",
		Unit:        "s",
		Description: "Length of one phase of a rebalance.",
		Keys:        []attribute.Key{KeyClient, KeyGroup, KeyPhase},
		Buckets:     phaseBuckets,
	})
	RebalanceAge = Tracker.gauge(Def{
		Name:        "kmon.rebalance.age",
		Unit:        "s",
		Description: "Age of the rebalance in progress, or 0.",
		Keys:        []attribute.Key{KeyClient, KeyGroup},
	})
	RebalanceEpisodes = Tracker.counter(Def{
		Name:        "kmon.rebalance.episodes",
		Unit:        "{rebalance}",
		Description: "Rebalances, by what began them.",
		Keys:        []attribute.Key{KeyClient, KeyGroup, KeyTrigger},
	})
	PartitionsOwned = Tracker.upDownCounter(Def{
		Name:        "kmon.member.partition.owned",
		Unit:        "{partition}",
		Description: "Partitions assigned to this member.",
		Keys:        []attribute.Key{KeyClient, KeyGroup, KeyTopic},
	})
	PartitionChanges = Tracker.counter(Def{
		Name:        "kmon.member.partition.changes",
		Unit:        "{partition}",
		Description: "Partitions gained, revoked and lost.",
		Keys:        []attribute.Key{KeyClient, KeyGroup, KeyChange},
	})
	AssignmentMembers = Tracker.gauge(Def{
		Name:        "kmon.assignment.members",
		Unit:        "{member}",
		Description: "Members of the group, as its leader sees them.",
		Keys:        []attribute.Key{KeyClient, KeyGroup},
	})
	AssignmentIdle = Tracker.gauge(Def{
		Name:        "kmon.assignment.idle_members",
		Unit:        "{member}",
		Description: "Members with no partition.",
		Keys:        []attribute.Key{KeyClient, KeyGroup},
	})
	AssignmentSpread = Tracker.gauge(Def{
		Name:        "kmon.assignment.spread",
		Unit:        "{partition}",
		Description: "Most partitions on one member, minus fewest.",
		Keys:        []attribute.Key{KeyClient, KeyGroup},
	})
	AssignmentUsable = Tracker.gauge(Def{
		Name:        "kmon.assignment.usable_capacity",
		Unit:        "{share}",
		Description: "Share of the group's capacity that the assignment can use, from 0 to 1.",
		Keys:        []attribute.Key{KeyClient, KeyGroup},
		LowIsBad:    true,
	})
)

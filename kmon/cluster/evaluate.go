package cluster

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// causeNotListed is the cause for a broker that has replicas but is not in the metadata.
const causeNotListed = "not_listed"

// An evaluation is a Snapshot with the details that the checks of findings need. It is a
// pure function of the observations and the time.
type evaluation struct {
	Snapshot
	observed observations

	// noControllerCause is empty unless the controller is known to be missing.
	noControllerCause string
	// brokers has an entry for each of Snapshot.Brokers, by ID.
	brokers map[int32]*brokerFacts
	// topics has an entry for each of Snapshot.Topics, in the same order.
	topics []topicFacts
	// leaders and replicas are spreads over all topics.
	leaders  spread
	replicas spread

	moving  reassignments          // nil if unknown
	configs map[string]topicConfig // nil if unknown
	// preferred counts the partitions that are led by their first replica.
	preferred int
}

type brokerFacts struct {
	Broker
	// logs and writes are zero if they are unknown.
	logs   logs
	writes writes
	// release is nil if the broker has never told it. It does not expire, because only a
	// restart can change it, and then the broker is asked again.
	release *release

	// size and rate are the sums over the partitions that it leads.
	size    float64
	rate    float64
	missing outOfSyncReplicas
	// blocksWrites is true if the broker is down, and a partition that it has a replica of
	// accepts no acks=all writes.
	blocksWrites bool
	// inTopic counts for the topic that is being evaluated. It is zero between topics.
	inTopic replicaCounts
}

type replicaCounts struct {
	leaders  int
	replicas int
}

// outOfSyncReplicas counts the replicas of one broker that are not in the ISR.
type outOfSyncReplicas struct {
	replicas  int
	topics    int
	lastTopic string // the last of those topics by name
}

type topicFacts struct {
	offline     outage
	underMinISR outage // without the offline partitions
	// minISRUnknown is true if it is not known of some partition whether it is under its minimum.
	minISRUnknown bool
	leaders       spread
	replicas      spread
	// size and rate cover only the partitions for which they are known.
	size load
	rate load
}

// An outage is the partitions of a topic that refuse writes.
type outage struct {
	partitions []int32
	brokerDown bool // one of them needs a replica on a broker that is down
	// advice is set if one of them needs more than its replicas back.
	advice string
}

func evaluate(o observations, now time.Time) *evaluation {
	e := &evaluation{observed: o, brokers: map[int32]*brokerFacts{}}
	e.Checks = o.checks(now)
	meta := o.metadata.fresh(now)
	if meta == nil {
		return e
	}
	e.At = o.metadata.valueAt
	e.findController(meta, now)
	e.findBrokers(meta, now)
	if moving := o.reassignments.fresh(now); moving != nil {
		e.moving = *moving
	}
	if configs := o.configs.fresh(now); configs != nil {
		e.configs = configs.topics
	}

	e.Topics = make([]Topic, len(meta.topics))
	e.topics = make([]topicFacts, len(meta.topics))
	for i, t := range meta.topics {
		e.Topics[i], e.topics[i] = e.evaluateTopic(t)
	}
	for _, id := range slices.Sorted(maps.Keys(e.brokers)) {
		e.Brokers = append(e.Brokers, e.brokers[id].Broker)
	}
	e.total()
	return e
}

func (o observations) checks(now time.Time) Checks {
	c := Checks{
		Metadata:      o.metadata.check(now),
		Quorum:        o.quorum.check(now),
		Reassignments: o.reassignments.check(now),
		TopicConfigs:  o.configs.check(now),
		LogDirs:       Check{Availability: Unknown},
		Offsets:       Check{Availability: Unknown},
	}
	if configs := o.configs.fresh(now); configs != nil {
		c.TopicConfigs.Cause = cmp.Or(c.TopicConfigs.Cause, configs.cause)
	}
	for _, id := range slices.Sorted(maps.Keys(o.brokers)) {
		b := o.brokers[id]
		c.LogDirs = c.LogDirs.merge(b.logs.check(now))
		c.Offsets = c.Offsets.merge(b.writes.check(now))
		if logs := b.logs.fresh(now); logs != nil {
			c.LogDirs.Cause = cmp.Or(c.LogDirs.Cause, logs.cause)
		}
		if writes := b.writes.fresh(now); writes != nil {
			c.Offsets.Cause = cmp.Or(c.Offsets.Cause, writes.cause)
		}
	}
	return c
}

func (e *evaluation) findController(meta *metadata, now time.Time) {
	quorum := e.observed.quorum
	switch known := quorum.fresh(now); {
	case isNoResponse(quorum.cause):
		// Only a controller can list reassignments, so a response to that proves that there
		// is one. If Metadata fails too, it may be the brokers that are not responding.
		controllerResponded := !e.observed.reassignments.valueAt.Before(quorum.attemptedAt)
		brokersRespond := e.observed.metadata.cause == ""
		if brokersRespond && !controllerResponded {
			e.noControllerCause = quorum.cause
		}
	case known != nil:
		e.Controller = &known.leader
		e.Quorum = &known.Quorum
	case !meta.hasController:
		e.noControllerCause = "no_controller"
	case e.observed.usesZooKeeper(now):
		e.Controller = meta.controller
	}
}

// usesZooKeeper needs proof from the brokers. That DescribeQuorum is unsupported is none, since
// a proxy, a hosted service or the client's MaxVersions may withhold it under KRaft.
func (o observations) usesZooKeeper(now time.Time) bool {
	proven := false
	for _, b := range o.brokers {
		running := b.release.fresh(now)
		if running == nil {
			continue
		}
		if !running.electsInZooKeeper {
			return false
		}
		proven = true
	}
	return proven
}

func (e *evaluation) findBrokers(meta *metadata, now time.Time) {
	for _, listed := range meta.brokers {
		b := &brokerFacts{Broker: listed}
		queries := e.observed.brokers[listed.ID]
		b.release = queries.release.value
		b.Cause = queries.ping.cause
		if b.Cause != "" || queries.ping.fresh(now) != nil {
			b.Answers = new(b.Cause == "")
		}
		if logs := queries.logs.fresh(now); logs != nil {
			b.logs = *logs
			b.DiskUsed = logs.used
			if logs.cause == "" {
				b.SizeBytes = &logs.bytes
			}
		}
		if writes := queries.writes.fresh(now); writes != nil {
			b.writes = *writes
		}
		e.brokers[b.ID] = b
	}
	for _, t := range meta.topics {
		for _, p := range t.partitions {
			for _, id := range p.replicas {
				if e.brokers[id] == nil {
					e.brokers[id] = &brokerFacts{Broker: Broker{ID: id, Cause: causeNotListed}}
				}
			}
		}
	}
}

func (b *brokerFacts) down() bool { return b.Cause != "" }

// total sums up all topics. It must run after each of them has been evaluated.
func (e *evaluation) total() {
	e.Totals = &Summary{}
	e.totalPartitions()
	e.totalPlacement()
	e.totalLoad()
}

func (e *evaluation) totalPartitions() {
	totals := e.Totals
	underMinISR := 0
	reassigning := 0
	minISRKnown := e.configs != nil
	for i, t := range e.Topics {
		totals.Partitions += t.Partitions
		totals.Offline += t.Offline
		totals.UnderReplicated += t.UnderReplicated
		underMinISR += t.Offline + len(e.topics[i].underMinISR.partitions)
		if e.topics[i].minISRUnknown {
			minISRKnown = false
		}
		if t.Reassigning != nil {
			reassigning += *t.Reassigning
		}
	}
	if minISRKnown {
		totals.UnderMinISR = &underMinISR
	}
	if e.moving != nil {
		totals.Reassigning = &reassigning
	}
}

func (e *evaluation) totalPlacement() {
	var brokers []*brokerFacts
	withReplicas := 0
	for _, listed := range e.Brokers {
		brokers = append(brokers, e.brokers[listed.ID])
		if listed.Replicas > 0 {
			withReplicas++
		}
	}
	e.leaders = spreadOf(brokers, func(b *brokerFacts) int { return b.Leaders })
	e.replicas = spreadOf(brokers, func(b *brokerFacts) int { return b.Replicas })

	totals := e.Totals
	if totals.Partitions > 0 {
		totals.PreferredLeaders = share(e.preferred, totals.Partitions)
		totals.BrokerSpread = share(withReplicas, len(brokers))
		totals.LeaderSkew = share(e.leaders.skewed, len(brokers))
		totals.ReplicaSkew = share(e.replicas.skewed, len(brokers))
	}
}

// totalLoad leaves a total unknown if any topic's is, since a partial sum would mislead.
func (e *evaluation) totalLoad() {
	var size, rate load
	for _, listed := range e.Brokers {
		b := e.brokers[listed.ID]
		size.add(b.ID, b.size)
		rate.add(b.ID, b.rate)
	}
	sizeKnown := e.Checks.LogDirs.Availability == Available
	rateKnown := e.Checks.Offsets.Availability == Available
	for i := range e.Topics {
		if e.Topics[i].SizeBytes == nil {
			sizeKnown = false
		}
		if e.Topics[i].WriteRate == nil {
			rateKnown = false
		}
	}
	if sizeKnown {
		e.Totals.SizeBytes = new(int64(size.sum))
		e.Totals.SizeSkew = size.skew()
	}
	if rateKnown {
		e.Totals.WriteRate = new(rate.sum)
		e.Totals.RateSkew = rate.skew()
	}
}

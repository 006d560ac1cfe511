package cluster

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// An evaluation is a Snapshot with the details that findings need. It is a pure
// function of the observations and the time.
type evaluation struct {
	Snapshot
	observed observations

	noController string // the cause, if there is none
	brokers      map[int32]*brokerFacts
	topics       []topicFacts // in the order of Topics
	leaders      spread
	replicas     spread

	moving    reassignments // nil if unknown
	configs   map[string]topicConfig
	preferred int
}

type brokerFacts struct {
	Broker
	logs   logs
	writes writes

	size, rate float64 // of the partitions that it leads
	missing    shortfall
	// harms is true if a partition that lacks this broker takes no acks=all writes.
	harms bool
	// inTopic counts for the topic being evaluated.
	inTopic struct{ leaders, replicas int }
}

// A shortfall is the replicas of one broker that are out of sync.
type shortfall struct {
	replicas, topics int
	topic            string // the last of them
}

type topicFacts struct {
	offline, underMinISR outage
	leaders, replicas    spread
	size, rate           load
}

// An outage is the partitions of a topic that refuse work.
type outage struct {
	partitions []int32
	brokerDown bool // one of them has a replica on a broker that is down
}

func evaluate(o observations, now time.Time) *evaluation {
	e := &evaluation{observed: o, brokers: map[int32]*brokerFacts{}}
	e.Checks = o.checks(now)
	l := o.layout.fresh(now)
	if l == nil {
		return e
	}
	e.At = o.layout.at
	e.findController(l, now)
	e.findBrokers(l, now)
	if moving := o.reassignments.fresh(now); moving != nil {
		e.moving = *moving
	}
	if configs := o.configs.fresh(now); configs != nil {
		e.configs = configs.topics
	}

	e.Topics = make([]Topic, len(l.topics))
	e.topics = make([]topicFacts, len(l.topics))
	for i, t := range l.topics {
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
		Metadata: o.layout.check(now), Quorum: o.quorum.check(now),
		Reassignments: o.reassignments.check(now), TopicConfigs: o.configs.check(now),
		LogDirs: Check{Availability: Unknown}, Offsets: Check{Availability: Unknown},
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

func (e *evaluation) findController(l *layout, now time.Time) {
	q := e.observed.quorum
	switch known := q.fresh(now); {
	case unanswered(q.cause):
		// Only a controller lists reassignments. And if the metadata fails too, it
		// may be the brokers that are silent.
		if e.observed.reassignments.at.Before(q.asked) && e.observed.layout.cause == "" {
			e.noController = q.cause
		}
	case known != nil:
		e.Controller = &known.leader
		e.Quorum = &known.Quorum
	case !l.hasController: // all that a cluster on ZooKeeper tells
		e.noController = "no_controller"
	}
}

func (e *evaluation) findBrokers(l *layout, now time.Time) {
	for _, listed := range l.brokers {
		b := &brokerFacts{Broker: listed}
		readings := e.observed.brokers[listed.ID]
		b.Cause = readings.ping.cause
		if b.Cause != "" || readings.ping.fresh(now) != nil {
			b.Answers = new(b.Cause == "")
		}
		if logs := readings.logs.fresh(now); logs != nil {
			b.logs = *logs
			b.DiskUsed = logs.used
			if logs.cause == "" {
				b.SizeBytes = &logs.bytes
			}
		}
		if writes := readings.writes.fresh(now); writes != nil {
			b.writes = *writes
		}
		e.brokers[b.ID] = b
	}
	for _, t := range l.topics {
		for _, p := range t.partitions {
			for _, id := range p.replicas {
				if e.brokers[id] == nil {
					e.brokers[id] = &brokerFacts{Broker: Broker{ID: id, Cause: "not_listed"}}
				}
			}
		}
	}
}

func (b *brokerFacts) down() bool { return b.Cause != "" }

func (e *evaluation) total() {
	all := &Summary{}
	var underMinISR, reassigning int
	minISRKnown := e.configs != nil
	sizeKnown := e.Checks.LogDirs.Availability == Available
	rateKnown := e.Checks.Offsets.Availability == Available
	for _, t := range e.Topics {
		all.Partitions += t.Partitions
		all.Offline += t.Offline
		all.UnderReplicated += t.UnderReplicated
		if t.UnderMinISR != nil {
			underMinISR += *t.UnderMinISR
		} else if t.Offline+t.UnderReplicated > 0 { // a whole topic is above any minimum
			minISRKnown = false
		}
		if t.Reassigning != nil {
			reassigning += *t.Reassigning
		}
		sizeKnown = sizeKnown && t.SizeBytes != nil
		rateKnown = rateKnown && t.WriteRate != nil
	}
	if minISRKnown {
		all.UnderMinISR = &underMinISR
	}
	if e.moving != nil {
		all.Reassigning = &reassigning
	}

	var brokers []*brokerFacts
	var size, rate load
	holders := 0
	for _, listed := range e.Brokers {
		b := e.brokers[listed.ID]
		brokers = append(brokers, b)
		holders += min(b.Replicas, 1)
		size.add(b.ID, b.size)
		rate.add(b.ID, b.rate)
	}
	e.leaders = spreadOf(brokers, func(b *brokerFacts) int { return b.Leaders })
	e.replicas = spreadOf(brokers, func(b *brokerFacts) int { return b.Replicas })
	if all.Partitions > 0 {
		all.PreferredLeaders = share(e.preferred, all.Partitions)
		all.BrokerSpread = share(holders, len(brokers))
		all.LeaderSkew = share(e.leaders.skewed, len(brokers))
		all.ReplicaSkew = share(e.replicas.skewed, len(brokers))
	}
	if sizeKnown {
		all.SizeBytes = new(int64(size.sum))
		all.SizeSkew = size.skew()
	}
	if rateKnown {
		all.WriteRate = new(rate.sum)
		all.RateSkew = rate.skew()
	}
	e.Totals = all
}

package cluster

import (
	"cmp"
	"slices"

	"example.com/kmon/internal/side"
	"example.com/kmon/internal/text"
)

// evaluateTopic also adds the topic's partitions to the counts of their brokers.
func (e *evaluation) evaluateTopic(meta topicMetadata) (Topic, topicFacts) {
	config := e.configs[meta.name]
	topic := Topic{Name: text.Clean(meta.name), Internal: meta.internal, MinISR: config.minISR, UncleanElection: config.unclean}
	topic.Partitions = len(meta.partitions)
	var facts topicFacts
	var holders []*brokerFacts // the brokers that have a replica of this topic
	preferred := 0
	reassigning := 0

	for i, p := range meta.partitions {
		key := side.Partition{Topic: meta.name, Index: p.index}
		adding, moving := e.moving[key]
		if moving {
			reassigning++
		}
		factor := e.checkReplicas(&topic, &facts, p, adding)
		if i == 0 || factor < topic.ReplicationFactor {
			topic.ReplicationFactor = factor
		}
		for _, id := range p.replicas {
			b := e.brokers[id]
			b.inTopic.replicas++
			if b.inTopic.replicas == 1 {
				holders = append(holders, b)
			}
		}
		if at := slices.Index(p.replicas, p.leader); at >= 0 {
			if at == 0 {
				preferred++
			}
			e.brokers[p.leader].addLeadership(key, &facts)
		}
	}

	facts.leaders = spreadOf(holders, func(b *brokerFacts) int { return b.inTopic.leaders })
	facts.replicas = spreadOf(holders, func(b *brokerFacts) int { return b.inTopic.replicas })
	for _, b := range holders {
		b.Leaders += b.inTopic.leaders
		b.Replicas += b.inTopic.replicas
		b.inTopic = replicaCounts{}
	}
	e.preferred += preferred

	topic.Offline = len(facts.offline.partitions)
	if topic.MinISR != nil && !facts.minISRUnknown {
		topic.UnderMinISR = new(topic.Offline + len(facts.underMinISR.partitions))
	}
	if e.moving != nil {
		topic.Reassigning = &reassigning
	}
	topic.PreferredLeaders = share(preferred, topic.Partitions)
	topic.BrokerSpread = share(len(holders), len(e.brokers))
	topic.LeaderSkew = share(facts.leaders.skewed, len(holders))
	topic.ReplicaSkew = share(facts.replicas.skewed, len(holders))
	if facts.size.parts == topic.Partitions {
		topic.SizeBytes = new(int64(facts.size.sum))
		topic.SizeSkew = facts.size.skew()
	}
	if facts.rate.parts == topic.Partitions {
		topic.WriteRate = new(facts.rate.sum)
		topic.RateSkew = facts.rate.skew()
	}
	return topic, facts
}

// checkReplicas records which replicas a partition lacks, and returns its replication
// factor. It compares the IDs in the replica list and the ISR, and not their lengths,
// because an ISR can name brokers that are no replicas, or name one twice.
func (e *evaluation) checkReplicas(topic *Topic, facts *topicFacts, p partition, adding []int32) (factor int) {
	var missing []*brokerFacts
	inSync := 0
	for _, id := range p.replicas {
		synced := slices.Contains(p.isr, id)
		if synced {
			inSync++
		}
		if !slices.Contains(adding, id) {
			factor++
			if !synced {
				missing = append(missing, e.brokers[id])
			}
		}
	}
	if len(missing) > 0 {
		topic.UnderReplicated++
	}
	for _, b := range missing {
		b.missing.add(topic.Name)
	}

	if p.leader < 0 {
		facts.offline.partitions = append(facts.offline.partitions, p.index)
		e.blameDownBrokers(&facts.offline, p)
	} else {
		e.checkMinISR(topic, facts, p, replicaSet{all: len(p.replicas), inSync: inSync, missing: len(missing)})
	}
	return factor
}

// checkMinISR records whether a partition that has a leader refuses acks=all writes.
func (e *evaluation) checkMinISR(topic *Topic, facts *topicFacts, p partition, replicas replicaSet) {
	var leader *release
	if b := e.brokers[p.leader]; b != nil {
		leader = b.release
	}
	affected := &facts.underMinISR
	switch replicas.minISRState(topic.MinISR, leader) {
	case minISRMet:
		return
	case minISRUnknown:
		facts.minISRUnknown = true
		if topic.MinISR != nil { // so it is the leader's release that is unknown
			check := &e.Checks.TopicConfigs
			check.Cause = cmp.Or(check.Cause, e.unknownReleaseCause(p.leader))
		}
		return
	case replicasOutOfSync:
		e.blameDownBrokers(affected, p)
	case replicasBeingAdded:
		affected.advice = cmp.Or(affected.advice, adviceOnReplicasBeingAdded)
		e.blameDownBrokers(affected, p)
	case tooFewReplicas:
		affected.advice = adviceOnTooFewReplicas
	}
	affected.partitions = append(affected.partitions, p.index)
}

// unknownReleaseCause falls back on why the broker is down, since one that is not listed or
// fails its ping is never asked for its release.
func (e *evaluation) unknownReleaseCause(id int32) string {
	b := e.brokers[id]
	if b == nil {
		return causeNotListed
	}
	return cmp.Or(e.observed.brokers[id].release.cause, b.Cause)
}

// blameDownBrokers links an outage to the brokers of one of its partitions that are down.
func (e *evaluation) blameDownBrokers(affected *outage, p partition) {
	for _, id := range p.replicas {
		if b := e.brokers[id]; b.down() {
			b.blocksWrites = true
			affected.brokerDown = true
		}
	}
}

// add counts a replica. All those of one topic must be added together.
func (r *outOfSyncReplicas) add(topic string) {
	r.replicas++
	if topic != r.lastTopic {
		r.topics++
		r.lastTopic = topic
	}
}

// addLeadership counts a partition that the broker leads, for the broker and for its topic.
func (b *brokerFacts) addLeadership(p side.Partition, facts *topicFacts) {
	b.inTopic.leaders++
	if size, known := b.logs.sizes[p]; known {
		b.size += float64(size)
		facts.size.add(p.Index, float64(size))
	}
	if rate, known := b.writes.rates[p]; known {
		b.rate += rate
		facts.rate.add(p.Index, rate)
	}
}

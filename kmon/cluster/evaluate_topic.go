package cluster

import (
	"slices"

	"example.com/kmon/internal/side"
	"example.com/kmon/internal/text"
)

func (e *evaluation) evaluateTopic(l topicLayout) (t Topic, facts topicFacts) {
	config := e.configs[l.name]
	t = Topic{Name: text.Clean(l.name), Internal: l.internal, MinISR: config.minISR, UncleanElection: config.unclean}
	t.Partitions = len(l.partitions)
	var holders []*brokerFacts
	var preferred, reassigning int

	for i, p := range l.partitions {
		key := side.Partition{Topic: l.name, Index: p.index}
		adding, moving := e.moving[key]
		if moving {
			reassigning++
		}
		if factor := e.checkReplicas(&t, &facts, p, adding); i == 0 || factor < t.ReplicationFactor {
			t.ReplicationFactor = factor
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
			e.brokers[p.leader].lead(key, &facts)
		}
	}

	facts.leaders = spreadOf(holders, func(b *brokerFacts) int { return b.inTopic.leaders })
	facts.replicas = spreadOf(holders, func(b *brokerFacts) int { return b.inTopic.replicas })
	for _, b := range holders {
		b.Leaders += b.inTopic.leaders
		b.Replicas += b.inTopic.replicas
		b.inTopic.leaders, b.inTopic.replicas = 0, 0
	}
	e.preferred += preferred

	t.Offline = len(facts.offline.partitions)
	if t.MinISR != nil {
		t.UnderMinISR = new(t.Offline + len(facts.underMinISR.partitions))
	}
	if e.moving != nil {
		t.Reassigning = &reassigning
	}
	t.PreferredLeaders = share(preferred, t.Partitions)
	t.BrokerSpread = share(len(holders), len(e.brokers))
	t.LeaderSkew = share(facts.leaders.skewed, len(holders))
	t.ReplicaSkew = share(facts.replicas.skewed, len(holders))
	if facts.size.parts == t.Partitions {
		t.SizeBytes = new(int64(facts.size.sum))
		t.SizeSkew = facts.size.skew()
	}
	if facts.rate.parts == t.Partitions {
		t.WriteRate = new(facts.rate.sum)
		t.RateSkew = facts.rate.skew()
	}
	return t, facts
}

// checkReplicas notes what a partition lacks, and returns its replication factor.
// It compares members, not lengths: an ISR can name others, or one twice.
func (e *evaluation) checkReplicas(t *Topic, facts *topicFacts, p partition, adding []int32) (factor int) {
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
		t.UnderReplicated++
	}
	for _, b := range missing {
		b.missing.add(t.Name)
	}

	var out *outage
	switch {
	case p.leader < 0:
		out = &facts.offline
	case t.MinISR != nil && inSync < min(*t.MinISR, factor): // as Kafka caps it
		out = &facts.underMinISR
	default:
		return factor
	}
	out.partitions = append(out.partitions, p.index)
	for _, id := range p.replicas {
		if b := e.brokers[id]; b.down() {
			b.harms = true
			out.brokerDown = true
		}
	}
	return factor
}

func (s *shortfall) add(topic string) {
	s.replicas++
	if topic != s.topic {
		s.topics++
		s.topic = topic
	}
}

func (b *brokerFacts) lead(p side.Partition, facts *topicFacts) {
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

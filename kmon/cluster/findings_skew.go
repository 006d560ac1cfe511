package cluster

import (
	"fmt"
	"time"

	"example.com/kmon/internal/timing"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
)

var _ = clusterFindings.Add(clusterFinding{
	Code:       health.LeaderSkew,
	Rank:       70,
	Severities: []health.Severity{health.Info},
	Wait:       twiceStuckThreshold,
	Check:      checkLeaderSkew,
	Advice:     "Run a preferred leader election. If the preferred leaders are themselves uneven, reorder the partitions' replicas.",
})

// twiceStuckThreshold allows for the 5 minutes that Kafka can take to give leadership back
// to a broker that has caught up (leader.imbalance.check.interval.seconds).
func twiceStuckThreshold(t finding.Thresholds, _ *finding.Condition) time.Duration {
	return 2 * min(t.Stuck, timing.Forever/2)
}

func checkLeaderSkew(e *evaluation) []finding.Condition {
	return skewConditions(e, "leader", e.leaders, func(t *topicFacts) spread { return t.leaders })
}

var _ = clusterFindings.Add(clusterFinding{
	Code:       health.ReplicaSkew,
	Rank:       80,
	Severities: []health.Severity{health.Info},
	Wait:       finding.StuckThreshold,
	Check:      checkReplicaSkew,
	Advice:     "Reassign replicas to the brokers that have fewer. Kafka does not move replicas to a new broker by itself.",
})

func checkReplicaSkew(e *evaluation) []finding.Condition {
	return skewConditions(e, "replica", e.replicas, func(t *topicFacts) spread { return t.replicas })
}

// skewConditions returns a condition for the whole cluster and one for each topic, where
// a broker has well over its even share. The margin is needed because Kafka starts the
// placement of each topic at a random broker, and so is never quite even.
func skewConditions(e *evaluation, noun string, overall spread, spreadOfTopic func(*topicFacts) spread) []finding.Condition {
	if !e.settled() {
		return nil
	}
	var conditions []finding.Condition
	add := func(s spread, topic, where string) {
		conditions = append(conditions, finding.Condition{
			Cause:   "uneven",
			Topic:   topic,
			Broker:  new(s.busiest),
			Message: fmt.Sprintf("Broker %d has %s %s, but an even share would be at most %d.", s.busiest, count(s.most, noun), where, s.ceiling),
		})
	}
	// The topics that a filter leaves may well lie on a few brokers of an even cluster.
	seesAllTopics := !e.observed.metadata.value.isPartial
	if seesAllTopics && overall.excess() >= max(10, overall.ceiling/4) {
		add(overall, "", "across all topics")
	}
	for i := range e.Topics {
		name := e.Topics[i].Name
		if s := spreadOfTopic(&e.topics[i]); s.excess() >= max(3, s.ceiling/2) {
			add(s, name, "of topic "+name)
		}
	}
	return conditions
}

// settled reports whether every replica is in sync and none is being moved. Until then,
// skew is expected.
func (e *evaluation) settled() bool {
	if e.Totals == nil {
		return false
	}
	return e.Totals.Offline == 0 && e.Totals.UnderReplicated == 0 && len(e.moving) == 0
}

var _ = clusterFindings.Add(clusterFinding{
	Code:       health.DataSkew,
	Rank:       90,
	Severities: []health.Severity{health.Info},
	Wait:       finding.StuckThreshold,
	Check:      checkDataSkew,
	Advice:     "Look for a hot key or a fixed partition in the producers. Adding partitions does not spread out a single key.",
})

const (
	mebibyte = 1 << 20

	// A partition that is below these does not count as hot, since no broker would notice it.
	sizeFloor = 100 * mebibyte
	rateFloor = 100 // records a second
)

func checkDataSkew(e *evaluation) []finding.Condition {
	var conditions []finding.Condition
	add := func(topic string, partition int32, cause, message string) {
		conditions = append(conditions, finding.Condition{
			Cause:      cause,
			Topic:      topic,
			Partitions: []int32{partition},
			// A sticky partitioner makes one partition after another hot, which is harmless.
			Variant: partition,
			Message: message,
		})
	}
	for i := range e.Topics {
		topic := &e.Topics[i]
		size := e.topics[i].size
		rate := e.topics[i].rate
		switch {
		case topic.Internal:
			// Its keys are group or transactional IDs, which nobody can change.
		case topic.SizeBytes != nil && size.hasHotPart(sizeFloor):
			add(topic.Name, size.heaviest, "size", fmt.Sprintf("Partition %d holds %.0f of the %.0f MiB in topic %s.",
				size.heaviest, size.greatest/mebibyte, size.sum/mebibyte, topic.Name))
		case topic.WriteRate != nil && rate.hasHotPart(rateFloor):
			add(topic.Name, rate.heaviest, "write_rate", fmt.Sprintf("Partition %d receives %.0f of the %.0f records a second written to topic %s.",
				rate.heaviest, rate.greatest, rate.sum, topic.Name))
		}
	}
	return conditions
}

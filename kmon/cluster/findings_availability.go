package cluster

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
)

var _ = clusterFindings.Add(clusterFinding{
	Code:       health.BrokerDown,
	Rank:       10,
	Severities: []health.Severity{health.Warning, health.Critical},
	Wait:       brokerDownWait,
	Check:      checkBrokerDown,
	Advice:     "Check the broker's process and log, and the network from here to its address. If the broker is retired, reassign its replicas.",
})

// brokerDownWait gives a broker that has left the metadata the time to restart, since the
// cluster works around it. That time is cut short if a partition is refusing writes.
func brokerDownWait(t finding.Thresholds, c *finding.Condition) time.Duration {
	switch {
	case c.Cause != causeNotListed:
		return t.Grace
	case c.Severity == health.Critical:
		return min(t.Stuck, t.Grace)
	default:
		return t.Stuck
	}
}

func checkBrokerDown(e *evaluation) []finding.Condition {
	var conditions []finding.Condition
	metadata := &e.observed.metadata
	allSilent := metadata.cause != ""
	if allSilent {
		conditions = append(conditions, finding.Condition{
			Severity:   health.Critical,
			Cause:      metadata.cause,
			ObservedAt: metadata.attemptedAt,
			Message:    "No broker returns the cluster's metadata.",
		})
	}
	for _, listed := range e.Brokers {
		b := e.brokers[listed.ID]
		coveredAbove := allSilent && b.Listed
		if b.down() && !coveredAbove {
			conditions = append(conditions, brokerDownCondition(e, b))
		}
	}
	return conditions
}

func brokerDownCondition(e *evaluation, b *brokerFacts) finding.Condition {
	condition := finding.Condition{Severity: health.Warning, Cause: b.Cause, Broker: new(b.ID)}
	if b.blocksWrites {
		condition.Severity = health.Critical
	}
	if b.Listed {
		condition.ObservedAt = e.observed.brokers[b.ID].ping.attemptedAt
		condition.Message = fmt.Sprintf("Broker %d is listed at %s, but it does not respond.", b.ID, b.Address)
	} else {
		condition.Message = fmt.Sprintf("Broker %d has left the cluster, but it still has %s assigned to it.", b.ID, count(b.Replicas, "replica"))
	}
	return condition
}

var _ = clusterFindings.Add(clusterFinding{
	Code:       health.ControllerMissing,
	Rank:       20,
	Severities: []health.Severity{health.Critical},
	Wait:       finding.GracePeriod,
	Check:      checkControllerMissing,
	Advice:     "Bring a majority of the controllers back. Until then, no leader can be elected and no set of in-sync replicas can change.",
})

func checkControllerMissing(e *evaluation) []finding.Condition {
	if e.noControllerCause == "" {
		return nil
	}
	condition := finding.Condition{Cause: e.noControllerCause, Message: "The brokers respond, but no controller does."}
	if quorum := &e.observed.quorum; quorum.cause == e.noControllerCause {
		condition.ObservedAt = quorum.attemptedAt
	}
	return []finding.Condition{condition}
}

var _ = clusterFindings.Add(clusterFinding{
	Code:       health.PartitionOffline,
	Rank:       30,
	Severities: []health.Severity{health.Critical},
	Wait:       finding.GracePeriod,
	Check:      checkPartitionOffline,
	SymptomOf:  []health.Code{health.BrokerDown},
	Advice:     "Bring back a broker that was in sync for these partitions. An unclean leader election would lose records.",
})

func checkPartitionOffline(e *evaluation) []finding.Condition {
	return outageConditions(e, kerr.LeaderNotAvailable, "no leader", func(t *topicFacts) outage { return t.offline })
}

var _ = clusterFindings.Add(clusterFinding{
	Code:       health.UnderMinISR,
	Rank:       40,
	Severities: []health.Severity{health.Critical},
	Wait:       finding.GracePeriod,
	Check:      checkUnderMinISR,
	SymptomOf:  []health.Code{health.BrokerDown},
	Advice:     "Bring the missing replicas back in sync. Lowering min.insync.replicas lets writes through, at the risk of losing them.",
})

const (
	adviceOnReplicasBeingAdded = "Writes wait for replicas that a reassignment is adding, because min.insync.replicas is above the number that there were. " +
		"Raise the replication throttle, cancel the reassignment, or lower min.insync.replicas until it ends."
	adviceOnTooFewReplicas = "The topic has fewer replicas than its min.insync.replicas, which a leader before Kafka 3.7 insists on all the same. " +
		"Add replicas, or lower min.insync.replicas."
)

func checkUnderMinISR(e *evaluation) []finding.Condition {
	return outageConditions(e, kerr.NotEnoughReplicas, "too few in-sync replicas to accept acks=all writes",
		func(t *topicFacts) outage { return t.underMinISR })
}

// outageConditions returns a condition for each topic that has one kind of outage. cause
// is the error that a client would get, and problem completes "Topic t has ...".
func outageConditions(e *evaluation, cause *kerr.Error, problem string, outageOf func(*topicFacts) outage) []finding.Condition {
	var conditions []finding.Condition
	for i := range e.Topics {
		topic := &e.Topics[i]
		affected := outageOf(&e.topics[i])
		if len(affected.partitions) == 0 {
			continue
		}
		conditions = append(conditions, finding.Condition{
			Cause:      cause.Message,
			Topic:      topic.Name,
			Partitions: affected.partitions,
			Link:       finding.LinkedIf(affected.brokerDown),
			Advice:     affected.advice,
			Message:    fmt.Sprintf("Topic %s has %s for %d of its %s.", topic.Name, problem, len(affected.partitions), count(topic.Partitions, "partition")),
		})
	}
	return conditions
}

var _ = clusterFindings.Add(clusterFinding{
	Code:       health.UnderReplicated,
	Rank:       50,
	Severities: []health.Severity{health.Warning},
	Wait:       finding.StuckThreshold,
	Check:      checkUnderReplicated,
	SymptomOf:  []health.Code{health.BrokerDown},
	Advice:     "Check that broker's disk, network and replica fetchers, and look for a replication throttle that was left in place.",
})

// checkUnderReplicated has a condition for each broker, and not for each topic. In a
// rolling restart a topic lacks one replica or another for hours, but no single broker
// is missing for long.
func checkUnderReplicated(e *evaluation) []finding.Condition {
	var conditions []finding.Condition
	for _, listed := range e.Brokers {
		b := e.brokers[listed.ID]
		if b.missing.replicas == 0 {
			continue
		}
		condition := finding.Condition{
			Cause:   "out_of_sync",
			Broker:  new(b.ID),
			Link:    finding.LinkedIf(b.down()),
			Message: fmt.Sprintf("Broker %d is out of sync for %s of %s.", b.ID, count(b.missing.replicas, "partition"), b.missing.describeTopics()),
		}
		if b.down() {
			condition.Cause = b.Cause
		} else if e.moving == nil {
			condition.Message += " Reassignments cannot be read, so these replicas may just be new ones that are catching up."
		}
		conditions = append(conditions, condition)
	}
	return conditions
}

func (r outOfSyncReplicas) describeTopics() string {
	if r.topics > 1 {
		return fmt.Sprintf("%d topics, such as %s", r.topics, r.lastTopic)
	}
	return "topic " + r.lastTopic
}

var _ = clusterFindings.Add(clusterFinding{
	Code:       health.DiskFilling,
	Rank:       60,
	Severities: []health.Severity{health.Warning, health.Critical},
	Wait:       finding.GracePeriod,
	Check:      checkDiskFilling,
	Advice:     "Add space, shorten retention, or move partitions off the broker. When a volume is full, its logs go offline.",
})

// The used share of a volume at which disk_filling takes each severity.
const (
	diskWarning  = 0.85
	diskCritical = 0.95
)

func checkDiskFilling(e *evaluation) []finding.Condition {
	var conditions []finding.Condition
	for _, b := range e.Brokers {
		if b.DiskUsed == nil || *b.DiskUsed < diskWarning {
			continue
		}
		used := *b.DiskUsed
		condition := finding.Condition{
			Severity: health.Warning,
			Cause:    "low_space",
			Broker:   new(b.ID),
			Message:  fmt.Sprintf("The volume that holds %s on broker %d is %.0f%% full.", e.brokers[b.ID].logs.fullest, b.ID, 100*used),
		}
		if used >= diskCritical {
			condition.Severity = health.Critical
		}
		conditions = append(conditions, condition)
	}
	return conditions
}

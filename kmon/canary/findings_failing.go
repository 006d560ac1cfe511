package canary

import (
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/kmon/internal/text"
	"example.com/kmon/internal/timing"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
)

var _ = canaryFindings.Add(canaryFinding{
	Code:       health.CanaryFailing,
	Severities: []health.Severity{health.Critical, health.Warning},
	Wait:       canaryFailingWait,
	Check:      checkCanaryFailing,
	Advice:     "Check that the brokers can be reached from here, and that the canary is allowed to describe, read and write its topic.",
})

// The causes for anomalies in the canary's records.
const (
	causeLost       = "records_lost"
	causeRepeated   = "records_repeated"
	causeOutOfOrder = "records_out_of_order"
)

// canaryFailingWait is the grace period for a request that keeps failing. An anomaly in
// the records has already happened, and is reported at once.
func canaryFailingWait(t finding.Thresholds, c *finding.Condition) time.Duration {
	switch c.Cause {
	case causeLost, causeRepeated, causeOutOfOrder:
		return finding.Immediately(t, c)
	default:
		return finding.GracePeriod(t, c)
	}
}

// checkCanaryFailing returns the conditions that are nearest to a root cause first, since
// the first for each broker gives its wording to the finding.
func checkCanaryFailing(r probeResults) []finding.Condition {
	conditions := slices.Concat(topicConditions(r), stageConditions(r), anomalyConditions(r))
	for i := range conditions {
		conditions[i].Topic = r.topic
	}
	return conditions
}

// hasRepeated reports whether there was more than one failure. A single failure that is
// followed by silence is never reported.
func hasRepeated(failures timing.Streak) bool { return failures.Spans(0) }

// streakCondition measures its wait from the first failure to the last.
func streakCondition(failures timing.Streak, severity health.Severity, message string) finding.Condition {
	return finding.Condition{
		Severity:   severity,
		Cause:      text.Clean(failures.Cause),
		Since:      failures.First,
		ObservedAt: failures.Last,
		Message:    message,
	}
}

func topicConditions(r probeResults) []finding.Condition {
	var conditions []finding.Condition
	if hasRepeated(r.lookups) {
		conditions = append(conditions, lookupCondition(r))
	}
	for _, p := range r.partitions {
		if hasRepeated(p.leaderless) {
			condition := streakCondition(p.leaderless, health.Critical, "Partitions of the canary's topic have no leader.")
			condition.Partitions = []int32{p.index}
			condition.Advice = "Bring back a broker that holds an in-sync replica."
			conditions = append(conditions, condition)
		}
	}
	return conditions
}

func lookupCondition(r probeResults) finding.Condition {
	condition := streakCondition(r.lookups, health.Critical, "The canary cannot find its topic.")
	missing := r.lookups.Cause == kerr.UnknownTopicOrPartition.Message
	switch {
	case r.notCreated != nil:
		condition.Message = "The canary cannot create its topic" + r.notCreated.explanation() + "."
		condition.Advice = "Check the controller and the canary's Create permission, or create the topic with one partition for each broker."
		if refusesSettings(r.notCreated.err) {
			condition.Advice = "The cluster refuses the topic with the canary's settings and with its own defaults. " +
				"Create it as the cluster's rules require, with one partition for each broker."
		}
	case missing && r.createTopic:
		condition.Advice = "The canary creates its topic only once. Create it again with one partition for each broker, or restart the canary."
	case missing:
		condition.Advice = "Create the topic with one partition for each broker, or start the canary with WithTopicCreation."
	}
	return condition
}

// stageConditions are critical if a partition cannot be written or read, and warnings if
// only a stage that needs no partition fails.
func stageConditions(r probeResults) []finding.Condition {
	var conditions []finding.Condition
	for s := range stages {
		for _, b := range r.brokers {
			if hasRepeated(b.failing[s].Streak) {
				conditions = append(conditions, stageCondition(s, b.failing[s], health.Warning))
			}
			for _, p := range b.leads {
				if hasRepeated(p.failing[s].Streak) {
					condition := stageCondition(s, p.failing[s], health.Critical)
					condition.Partitions = []int32{p.index}
					conditions = append(conditions, condition)
				}
			}
		}
	}
	return conditions
}

var stageAdvice = [stages]string{
	connect:   "Check the broker, its advertised listener, the network, the certificates and the credentials.",
	noOp:      "The broker accepts connections but does not serve requests. Check its request queue, its pauses and its load.",
	leaderAck: "The leader is not writing records. Check its disk, the canary's Write permission, and that the topic is not compacted.",
	fullAck:   "The leader writes records, but replication fails. Check its followers and the topic's min.insync.replicas.",
	endToEnd:  "Records cannot be read back. Check the canary's Read permission, fetch quotas and the broker's disk.",
}

func stageCondition(s stage, failures probeFailures, severity health.Severity) finding.Condition {
	message := fmt.Sprintf("The canary's %s probe of broker %d keeps failing.", s, failures.broker)
	condition := streakCondition(failures.Streak, severity, message)
	condition.Broker = new(failures.broker)
	condition.Advice = stageAdvice[s]
	return condition
}

// anomalyConditions has a condition for each partition with recent anomalies. Its wording
// counts those of all the partitions that the same broker leads.
func anomalyConditions(r probeResults) []finding.Condition {
	var conditions []finding.Condition
	for _, b := range r.brokers {
		var total anomalies
		for _, p := range b.leads {
			if p.recentAnomalies.active(r.at) {
				total = total.plus(p.recentAnomalies.anomalies)
			}
		}
		for _, p := range b.leads {
			if p.recentAnomalies.active(r.at) {
				condition := anomalyCondition(total)
				condition.Broker = new(b.id)
				condition.Partitions = []int32{p.index}
				condition.Since = p.recentAnomalies.first
				conditions = append(conditions, condition)
			}
		}
	}
	return conditions
}

func anomalyCondition(total anomalies) finding.Condition {
	condition := finding.Condition{
		Severity: health.Warning,
		Message: fmt.Sprintf("Of the canary's records, %d were lost, %d were repeated and %d were out of order.",
			total.lost, total.repeated, total.outOfOrder),
		Advice: "Look for a proxy or a mirror that writes records to this topic twice or late.",
	}
	switch {
	case total.lost > 0:
		condition.Severity = health.Critical
		condition.Cause = causeLost
		condition.Advice = "Look for an unclean leader election or a lost disk. Other topics may have lost records too."
	case total.outOfOrder > 0:
		condition.Cause = causeOutOfOrder
	default:
		condition.Cause = causeRepeated
	}
	return condition
}

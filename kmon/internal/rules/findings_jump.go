package rules

import (
	"cmp"
	"fmt"
	"slices"

	"example.com/kmon/hooks"
	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/timing"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
)

var _ = clientFindings.Add(clientFinding{
	Code:       health.LogTruncated,
	Rank:       215,
	Severities: []health.Severity{health.Critical},
	Wait:       finding.Immediately,
	Check:      checkLogTruncated,
	Advice:     adviceOnTruncation,
})

const adviceOnTruncation = "The lost records must be produced again. Look for an unclean leader election or a lost disk, " +
	"and check unclean.leader.election.enable, min.insync.replicas and the producers' acks."

func checkLogTruncated(c *client) []finding.Condition {
	conditions := fromFailures(c.Sender.Truncated, "A broker has lost records that it had acknowledged to this producer")
	if c.Consumer == nil {
		return conditions
	}
	for _, jumps := range jumpsByTopic(c.Consumer.Jumps, true) {
		condition := jumpCondition(jumps, "The log has lost records that the consumer had read")
		condition.Group = c.group()
		conditions = append(conditions, condition)
	}
	return conditions
}

var _ = clientFindings.Add(clientFinding{
	Code:       health.PositionReset,
	Rank:       220,
	Severities: []health.Severity{health.Critical, health.Warning},
	Wait:       finding.Immediately,
	Scope:      consumers,
	Check:      checkPositionReset,
	SymptomOf:  []health.Code{health.RecordsSkipped},
	Advice: "Records between the two offsets were skipped, or are being handled again. " +
		"If that is wrong, stop the consumers and set the group's offsets. Check kgo.ConsumeResetOffset and kgo.ConsumeStartOffset.",
})

// whyReset has a sentence, without its full stop, for each cause of a reset.
var whyReset = map[string]string{
	causes.CommitPastEnd:  "The group's commit lies beyond the end of the log, so the client has reset its position",
	causes.UnknownEpoch:   "A new leader does not know the epoch of the records that were read, so the client has reset its position",
	causes.TopicRecreated: "The topic was created anew, and the client has passed over its first records to go on at its old offset",
	causes.CommitLost:     "The group's commit has expired or was deleted, so the client has reset its position",
	causes.NoCommit:       "The group has no commit yet, so after a rebalance the client began at its start offset again and skipped records",
	causes.ResetPolicy:    "After retention had passed the position, the client's reset policy skipped records that are still in the log",
}

func checkPositionReset(c *client) []finding.Condition {
	var conditions []finding.Condition
	for _, jumps := range jumpsByTopic(c.Consumer.Jumps, false) {
		condition := jumpCondition(jumps, whyReset[jumps[0].Cause])
		condition.Severity = health.Warning
		if slices.ContainsFunc(jumps, func(j hooks.Jump) bool { return j.To > j.From }) {
			condition.Severity = health.Critical
		}
		if condition.Cause != causes.ResetPolicy {
			condition.Link = finding.Unlinked
		}
		conditions = append(conditions, condition)
	}
	return conditions
}

// jumpsByTopic returns the jumps of one kind, sorted by partition and then by time.
func jumpsByTopic(all []hooks.Jump, truncated bool) [][]hooks.Jump {
	jumps := slices.DeleteFunc(slices.Clone(all), func(j hooks.Jump) bool { return j.Truncated != truncated })
	slices.SortStableFunc(jumps, func(a, b hooks.Jump) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	var topics [][]hooks.Jump
	for i, jump := range jumps {
		if i == 0 || jump.Topic != jumps[i-1].Topic {
			topics = append(topics, nil)
		}
		last := len(topics) - 1
		topics[last] = append(topics[last], jump)
	}
	return topics
}

// jumpCondition takes the jumps of one topic, and spells out the first.
func jumpCondition(jumps []hooks.Jump, what string) finding.Condition {
	first := jumps[0]
	condition := finding.Condition{Cause: first.Cause, Topic: first.Topic}
	for _, jump := range jumps {
		condition.Partitions = append(condition.Partitions, jump.Partition)
		condition.Since = timing.Earliest(condition.Since, jump.At)
	}
	condition.Partitions = slices.Compact(condition.Partitions)
	condition.Message = fmt.Sprintf("%s%s. In partition %d the position went from offset %d to %d. The cause is %s.",
		what, describePlace(&condition), first.Partition, first.From, first.To, first.Cause)
	// The first record that was skipped, or that is read again.
	condition.Offset = new(min(first.From, first.To))
	return condition
}

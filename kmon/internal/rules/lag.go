package rules

import (
	"fmt"
	"time"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/timing"
	"example.com/kmon/kmon/internal/finding"
	"example.com/kmon/lag"
)

// A Lag is what the checks need of one consumer's lag. It is small enough to keep
// between evaluations, which a report on each partition is not.
type Lag struct {
	// conditions has the result of each of lagChecks. It is nil if all are empty.
	conditions [][]finding.Condition
	// unfetchedSince is when the first partition stalled because it was not being
	// fetched, or zero if none has.
	unfetchedSince time.Time
}

// A lagCheck looks for conditions in a consumer's lag. It may walk every partition,
// so it runs when the lag is read, every few seconds, and not at each evaluation.
type lagCheck func(*lag.Consumer, finding.Thresholds) []finding.Condition

// lagChecks is written only by fromLag, while the package is initialized.
var lagChecks []lagCheck

// fromLag returns a definition's Check that gives the latest result of a lagCheck.
// Call it only to initialize a package-level variable. The conditions are kept for
// later evaluations, so the caller must not modify them.
func fromLag(check lagCheck) func(*client) []finding.Condition {
	index := len(lagChecks)
	lagChecks = append(lagChecks, check)
	return func(c *client) []finding.Condition {
		if c.lag.conditions == nil {
			return nil
		}
		return c.lag.conditions[index]
	}
}

// ReadLag runs the checks of a consumer's lag.
func ReadLag(consumer *lag.Consumer, thresholds finding.Thresholds) Lag {
	var result Lag
	for i, check := range lagChecks {
		conditions := check(consumer, thresholds)
		if len(conditions) == 0 {
			continue
		}
		if result.conditions == nil {
			result.conditions = make([][]finding.Condition, len(lagChecks))
		}
		result.conditions[i] = conditions
	}
	for i := range consumer.Partitions {
		p := &consumer.Partitions[i]
		if p.Status == lag.Stalled && p.Cause == causes.NotFetched {
			result.unfetchedSince = timing.Earliest(result.unfetchedSince, p.Since)
		}
	}
	return result
}

// byTopic returns a condition for each topic that has partitions that match. It sets
// the topic and the partitions, and describe sets the rest. The partitions must be
// sorted by topic.
func byTopic(
	partitions []lag.Partition,
	match func(*lag.Partition) bool,
	describe func(condition *finding.Condition, matched []*lag.Partition),
) []finding.Condition {
	var conditions []finding.Condition
	var matched []*lag.Partition
	for i := range partitions {
		p := &partitions[i]
		if match(p) {
			matched = append(matched, p)
		}
		topicContinues := i+1 < len(partitions) && partitions[i+1].Topic == p.Topic
		if len(matched) == 0 || topicContinues {
			continue
		}
		condition := finding.Condition{Topic: p.Topic, Partitions: indexesOf(matched)}
		describe(&condition, matched)
		conditions = append(conditions, condition)
		matched = nil
	}
	return conditions
}

func indexesOf(partitions []*lag.Partition) []int32 {
	indexes := make([]int32, len(partitions))
	for i, p := range partitions {
		indexes[i] = p.Partition
	}
	return indexes
}

// lagTotals sums up some partitions for a message.
type lagTotals struct {
	lag        int64         // of those whose lag is known
	lagKnown   bool          // of some
	unfinished int64         // offsets in the application
	held       int64         // offsets behind an open transaction
	timeLag    time.Duration // the greatest that is known
	since      time.Time     // when the first of them took its status
}

func totalLag(partitions []*lag.Partition) lagTotals {
	var totals lagTotals
	for _, p := range partitions {
		if p.Lag != nil {
			totals.lag += *p.Lag
			totals.lagKnown = true
		}
		if p.Stages != nil {
			totals.unfinished += p.Stages.Application
			totals.held += p.Stages.Held
		}
		totals.timeLag = max(totals.timeLag, timeLag(p))
		totals.since = timing.Earliest(totals.since, p.Since)
	}
	return totals
}

func (t lagTotals) sentence() string {
	switch {
	case !t.lagKnown:
		return "The lag is unknown."
	case t.timeLag == 0:
		return fmt.Sprintf("The lag is %d.", t.lag)
	default:
		return fmt.Sprintf("The lag is %d, and the oldest record has waited for %v.", t.lag, t.timeLag.Round(time.Second))
	}
}

// timeLag returns how long the oldest unread record has waited, or 0 if that is unknown.
func timeLag(p *lag.Partition) time.Duration {
	if p.TimeLag == nil {
		return 0
	}
	return p.TimeLag.Duration()
}

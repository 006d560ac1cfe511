package rules

import (
	"slices"
	"time"

	"example.com/kmon/internal/causes"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
	"example.com/kmon/lag"
)

var _ = clientFindings.Add(clientFinding{
	Code:       health.LagGrowing,
	Rank:       190,
	Severities: []health.Severity{health.Warning},
	Wait:       finding.GracePeriod,
	Scope:      consumers,
	Check:      checkLagGrowing,
	SymptomOf: []health.Code{
		health.RecordStuck, health.PollStalled, health.MemberStopped, health.RebalanceBlocked,
		health.Throttled, health.RebalanceStorm, health.FetchFailing, health.PartitionStalled,
	},
	Advice: "Records arrive faster than they are processed. Make processing faster, or spread it over more consumers.",
})

// tolerableTimeLag is how long records may wait before a growing lag matters.
const tolerableTimeLag = time.Minute

// The advice depends on whether the consumer is in a group, which its lag does not say.
var (
	growthOfMember = fromLag(func(c *lag.Consumer, _ finding.Thresholds) []finding.Condition { return growthConditions(c, true) })
	growthOfDirect = fromLag(func(c *lag.Consumer, _ finding.Thresholds) []finding.Condition { return growthConditions(c, false) })
)

func checkLagGrowing(c *client) []finding.Condition {
	if recoversFromStuckRecord(c) {
		return nil
	}
	if c.Member != nil {
		return growthOfMember(c)
	}
	return growthOfDirect(c)
}

func growthConditions(consumer *lag.Consumer, inGroup bool) []finding.Condition {
	if consumer.GrowingSince.IsZero() {
		return nil
	}
	growth := consumer.Growth
	if growth == nil {
		growth = &lag.Growth{Cause: causes.TooSlow}
	}
	describe := func(condition *finding.Condition, named []*lag.Partition) {
		condition.Cause = growth.Cause
		condition.Since = consumer.GrowingSince
		condition.Message = growthMessage(condition, named, growth)
		condition.Advice = growthAdvice(growth, inGroup, len(consumer.Partitions))
	}
	conditions := byTopic(consumer.Partitions, isBehind, describe)
	if len(conditions) == 0 || len(growth.Hot) == 0 {
		return conditions
	}

	// Any other partition that is behind only waits for the hot ones.
	isHot := func(p *lag.Partition) bool {
		return slices.ContainsFunc(growth.Hot, func(hot lag.HotPartition) bool {
			return hot.Topic == p.Topic && hot.Partition == p.Partition
		})
	}
	return byTopic(consumer.Partitions, isHot, describe)
}

// isBehind goes by the status too, because records that wait in the application have
// been read, and so add nothing to the time lag.
func isBehind(p *lag.Partition) bool {
	waitsTooLong := timeLag(p) > tolerableTimeLag || p.Status == lag.FallingBehind
	return waitsTooLong && p.Cause != causes.Paused
}

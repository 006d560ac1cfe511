package rules

import (
	"fmt"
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
	Check:      fromLag(checkLagGrowing),
	SymptomOf: []health.Code{
		health.PollStalled, health.MemberStopped, health.RebalanceBlocked,
		health.Throttled, health.RebalanceStorm, health.PartitionStalled,
	},
	Advice: "Records arrive faster than they are processed. Add members, up to the number of partitions, or make processing faster.",
})

// tolerableTimeLag is how long records may wait before a growing lag matters.
const tolerableTimeLag = time.Minute

func checkLagGrowing(consumer *lag.Consumer, _ finding.Thresholds) []finding.Condition {
	if consumer.GrowingSince.IsZero() {
		return nil
	}
	isBehind := func(p *lag.Partition) bool { return timeLag(p) > tolerableTimeLag && p.Cause != causes.Paused }
	return byTopic(consumer.Partitions, isBehind, func(condition *finding.Condition, behind []*lag.Partition) {
		condition.Cause = "too_slow"
		condition.Since = consumer.GrowingSince
		condition.Message = fmt.Sprintf("The consumer keeps falling further behind%s. %s", describePlace(condition), totalLag(behind).sentence())
	})
}

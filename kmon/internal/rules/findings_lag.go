package rules

import (
	"fmt"
	"time"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/timing"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
	"example.com/kmon/lag"
)

var _ = clientFindings.Add(clientFinding{
	Code:       health.RetentionNear,
	Rank:       200,
	Severities: []health.Severity{health.Warning},
	Wait:       finding.GracePeriod,
	Scope:      consumers,
	Check:      fromLag(checkRetentionNear),
	SymptomOf:  []health.Code{health.RecordStuck, health.PollStalled, health.PartitionStalled},
	Advice:     "Raise the topic's retention.ms or retention.bytes now, and then reduce the lag.",
})

// retentionHorizon is how far ahead retention_near warns.
const retentionHorizon = time.Hour

func checkRetentionNear(consumer *lag.Consumer, t finding.Thresholds) []finding.Condition {
	isAtRisk := func(p *lag.Partition) bool {
		if p.OvertakenIn == nil || p.OvertakenIn.Duration() > retentionHorizon {
			return false
		}
		overtakenFirst := p.CatchUpIn == nil || *p.CatchUpIn > *p.OvertakenIn
		return overtakenFirst && timeLag(p) > t.Grace
	}
	return byTopic(consumer.Partitions, isAtRisk, func(condition *finding.Condition, atRisk []*lag.Partition) {
		soonest := retentionHorizon
		for _, p := range atRisk {
			soonest = min(soonest, p.OvertakenIn.Duration())
		}
		condition.Cause = causes.Retention
		condition.Message = fmt.Sprintf("Retention will start to delete unread records in about %v%s.", soonest.Round(time.Second), describePlace(condition))
	})
}

var _ = clientFindings.Add(clientFinding{
	Code:       health.RecordsSkipped,
	Rank:       210,
	Severities: []health.Severity{health.Critical},
	Wait:       finding.Immediately,
	Scope:      consumers,
	Check:      fromLag(checkRecordsSkipped),
	Advice:     "These records are lost unless their producer can send them again. Raise the topic's retention, and reduce the lag.",
})

func checkRecordsSkipped(consumer *lag.Consumer, _ finding.Thresholds) []finding.Condition {
	return byTopic(consumer.Partitions, hasSkipped, describeSkipped("the consumer had read them"))
}

func hasSkipped(p *lag.Partition) bool { return p.Skipped > 0 }

// describeSkipped takes the words that end "Retention deleted 5 offsets before".
func describeSkipped(before string) func(*finding.Condition, []*lag.Partition) {
	return func(condition *finding.Condition, affected []*lag.Partition) {
		var skipped int64
		for _, p := range affected {
			skipped += p.Skipped
			condition.Since = timing.Earliest(condition.Since, p.SkippedSince)
		}
		condition.Cause = causes.Retention
		condition.Message = fmt.Sprintf("Retention deleted %d offsets before %s%s.", skipped, before, describePlace(condition))
	}
}

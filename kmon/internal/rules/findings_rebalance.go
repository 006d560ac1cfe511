package rules

import (
	"fmt"
	"slices"
	"time"

	"example.com/kmon/internal/timing"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
)

var _ = clientFindings.Add(clientFinding{
	Code:       health.RebalanceBlocked,
	Rank:       90,
	Severities: []health.Severity{health.Warning, health.Critical},
	Wait:       finding.GracePeriod,
	Scope:      members,
	Check:      checkRebalanceBlocked,
	SymptomOf:  []health.Code{health.PromiseBlocked, health.ProduceStalled, health.TransactionStalled, health.RecordStuck},
	Local:      true,
	Probe: finding.Probe[*client]{
		FailsAfter: stuckThreshold,
		HungSince:  memberHungSince,
		AwaitsPoll: blockedByPoll,
		ExcusedBy:  []finding.KafkaFault{finding.BrokerOutage, finding.CommitOutage},
	},
	Advice: "Either a callback has not returned, or AllowRebalance was not called after a poll. " +
		"The location names the line; without one, take a goroutine dump.",
})

func checkRebalanceBlocked(c *client) []finding.Condition {
	member := c.Member
	if member.BlockedSince.IsZero() {
		return nil
	}
	condition := finding.Condition{
		Severity: health.Warning,
		Cause:    "application",
		Since:    member.BlockedSince,
		Message:  "The member must rejoin its group or give up partitions, but a callback or a poll is holding it up.",
	}
	if c.age(member.BlockedSince) > member.RebalanceTimeout {
		condition.Severity = health.Critical
	}
	if blockedByPoll(c) {
		condition.Cause = "long_poll"
		condition.Message = fmt.Sprintf("The member must rejoin its group or give up partitions, "+
			"but it is waiting for AllowRebalance after a poll with %d unfinished records.", member.UnfinishedRecords)
		condition.Advice = "Limit each poll with PollRecords, so that its work ends well within the rebalance timeout. " +
			"If polls are already limited, see what the loop is waiting for: at the location or, without one, in a goroutine dump."
	}
	return one(condition)
}

// blockedByPoll reports whether a blocked member waits for the application to finish
// the records of a poll, under kgo.BlockRebalanceOnPoll.
func blockedByPoll(c *client) bool { return c.Member.UnfinishedRecords > 0 }

var _ = clientFindings.Add(clientFinding{
	Code:       health.RebalanceSlow,
	Rank:       120,
	Severities: []health.Severity{health.Info, health.Warning},
	Wait:       finding.GracePeriod,
	Scope:      members,
	Check:      checkRebalanceSlow,
	Advice:     "This member is not at fault. Look for another member that reports rebalance_blocked, or that has died.",
})

func checkRebalanceSlow(c *client) []finding.Condition {
	waitingSince := c.Member.WaitingSince
	severity := health.Info
	if c.age(waitingSince) > c.Member.SessionTimeout+c.Grace {
		// By now the coordinator would have given up on a member that died.
		severity = health.Warning
	}
	return withSeverity(severity, since(waitingSince, "waiting_for_members", "The member has asked to join, and is waiting for the rest of its group."))
}

var _ = clientFindings.Add(clientFinding{
	Code:       health.RebalanceStorm,
	Rank:       130,
	Severities: []health.Severity{health.Warning},
	Wait:       finding.GracePeriod,
	Scope:      members,
	Check:      checkRebalanceStorm,
	SymptomOf:  []health.Code{health.RebalanceBlocked, health.HeartbeatFailing, health.JoinFailing},
	Advice: "Look for a member that keeps restarting or being evicted. " +
		"With static membership (kgo.InstanceID), a quick restart causes no rebalance.",
})

// A storm is more than stormRebalances in each of the last stormWindows windows, or
// more than half of the last window spent rebalancing.
const (
	stormWindow     = 5 * time.Minute
	stormWindows    = 3
	stormRebalances = 10
)

func checkRebalanceStorm(c *client) []finding.Condition {
	conditions := stormConditions(c)
	if c.details().Static {
		return withAdvice("This member is static already. Look for one that is not and keeps restarting, "+
			"or for one that keeps being evicted or takes longer than its session timeout to restart.", conditions)
	}
	return conditions
}

func stormConditions(c *client) []finding.Condition {
	var recent recentRebalances
	for _, rebalance := range c.Member.Rebalances {
		recent.add(c, rebalance.Start, rebalance.End)
	}
	if ongoing := c.Member.Rebalancing; ongoing != nil {
		recent.add(c, ongoing.Start, c.At)
	}

	if recent.spent > stormWindow/2 {
		percent := 100 * recent.spent.Seconds() / stormWindow.Seconds()
		return one(finding.Condition{
			Cause:   "time_spent",
			Message: fmt.Sprintf("The member spent %.0f%% of the last 5 minutes rebalancing.", percent),
		})
	}
	if slices.Min(recent.started[:]) > stormRebalances {
		return one(finding.Condition{
			Cause:   "frequency",
			Message: fmt.Sprintf("The group has kept rebalancing for 15 minutes, and did so %d times in the last 5 minutes.", recent.started[0]),
		})
	}
	return nil
}

type recentRebalances struct {
	// spent is the time spent rebalancing in the last window.
	spent time.Duration
	// started counts the rebalances that began in each window, the latest window first.
	started [stormWindows]int
}

// add counts a rebalance. One that a suspension of the process interrupted counts
// from when the process resumed. What came before the end of an outage does not count, or
// every service would report a storm for minutes after Kafka has recovered.
func (r *recentRebalances) add(c *client, start, end time.Time) {
	if end.Before(c.outageAt) {
		return
	}
	start = timing.Latest(start, c.outageAt)
	if start.Before(c.ResumedAt) && !end.Before(c.ResumedAt) {
		start = c.ResumedAt
	}
	withinLastWindow := min(c.age(start), stormWindow) - c.age(end)
	r.spent += max(withinLastWindow, 0)

	window := int(c.age(start) / stormWindow)
	if window >= 0 && window < stormWindows {
		r.started[window]++
	}
}

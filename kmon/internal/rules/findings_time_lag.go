package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"example.com/kmon/internal/causes"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
	"example.com/kmon/lag"
)

const adviceOnTimeLag = "Look at the consumer that has the partition: at what its handler does with the record at this offset, and at its commits."

var _ = clientFindings.Add(clientFinding{
	Code:       health.TimeLagExceeded,
	Rank:       195,
	Severities: []health.Severity{health.Critical},
	Wait:       finding.Immediately,
	Scope:      consumers,
	Check:      checkTimeLagExceeded,
	Unknown:    isStillNearLimit,
	SymptomOf: []health.Code{
		health.RecordStuck, health.PromiseBlocked, health.TransactionStalled, health.ProduceStalled, health.MemberStopped,
		health.RebalanceBlocked, health.HeartbeatFailing, health.JoinFailing, health.CommitFailing, health.FetchFailing,
		health.PollStalled, health.PartitionStalled, health.BlockedByTransaction, health.RebalanceSlow, health.RebalanceStorm,
		health.Throttled, health.LagGrowing,
	},
	Advice: adviceOnTimeLag,
})

var _ = groupFindings.Add(groupFinding{
	Code:       health.TimeLagExceeded,
	SharedCode: true,
	Rank:       55,
	Severities: []health.Severity{health.Critical},
	Wait:       finding.Immediately,
	Check:      func(w watcher) []finding.Condition { return w.overdue },
	Unknown:    isGroupStillNearLimit,
	SymptomOf:  []health.Code{health.GroupStopped, health.GroupStalled, health.BlockedByTransaction, health.GroupRewound, health.GroupFallingBehind},
	Advice:     adviceOnTimeLag,
})

var (
	overdueTopics = fromLag(func(c *lag.Consumer, t finding.Thresholds) []finding.Condition {
		return findOverdue(c.Partitions, t.MaxTimeLag)
	})
	topicsNearLimit = fromLag(findTopicsNearLimit)
)

// findTopicsNearLimit returns conditions that have only their place, since they are never reported.
func findTopicsNearLimit(c *lag.Consumer, t finding.Thresholds) []finding.Condition {
	if t.MaxTimeLag == 0 {
		return nil
	}
	isNear := func(p *lag.Partition) bool { return hasWaitedOver(p, nearLimit(t.MaxTimeLag)) }
	return byTopic(c.Partitions, isNear, func(*finding.Condition, []*lag.Partition) {})
}

// nearLimit returns the wait above which a finding is not cleared at once. The wait falls
// with each commit, so near the limit the finding would otherwise come and go.
func nearLimit(limit time.Duration) time.Duration { return limit / 2 }

func checkTimeLagExceeded(c *client) []finding.Condition {
	conditions := overdueTopics(c)
	if len(c.Sender.Stalled) == 0 {
		return conditions
	}
	// A handler that produces cannot finish its record, whichever topic it writes to.
	conditions = slices.Clone(conditions)
	for i := range conditions {
		if cause := conditions[i].Cause; inApplication(cause) || cause == causes.NotPolling {
			conditions[i].Link = finding.Linked
		}
	}
	return conditions
}

func isStillNearLimit(c *client, f health.Finding) bool {
	return slices.ContainsFunc(topicsNearLimit(c), func(near finding.Condition) bool { return near.Topic == f.Topic })
}

func isGroupStillNearLimit(w watcher, f health.Finding) bool {
	groups := w.groupsOf(f)
	if len(groups) == 0 {
		return false
	}
	near := nearLimit(maxTimeLagOf(&groups[0]))
	return w.anyPartitionOf(f, func(p *lag.Partition) bool {
		isUnproven := p.Uncommitted == nil && timeLag(p) > near
		return p.End == nil || isUnproven || hasWaitedOver(p, near)
	})
}

// maxTimeLagOf returns 0 for a group that has no limit.
func maxTimeLagOf(group *lag.Group) time.Duration {
	if group.MaxTimeLag == nil {
		return 0
	}
	return group.MaxTimeLag.Duration()
}

func findOverdueInGroups(groups []lag.Group) []finding.Condition {
	var conditions []finding.Condition
	for i := range groups {
		for _, condition := range findOverdue(groups[i].Partitions, maxTimeLagOf(&groups[i])) {
			condition.Group = groups[i].Name
			conditions = append(conditions, condition)
		}
	}
	return conditions
}

func hasWaitedOver(p *lag.Partition, limit time.Duration) bool {
	return p.Uncommitted != nil && p.Uncommitted.Waited.Duration() > limit
}

// findOverdue returns a condition for each topic in which a record has waited for longer
// than the limit. A limit of 0 is none.
func findOverdue(partitions []lag.Partition, limit time.Duration) []finding.Condition {
	if limit == 0 {
		return nil
	}
	isOverdue := func(p *lag.Partition) bool { return hasWaitedOver(p, limit) }
	return byTopic(partitions, isOverdue, func(condition *finding.Condition, overdue []*lag.Partition) {
		slices.SortStableFunc(overdue, compareOverdue)
		record := overdue[0].Uncommitted
		condition.Partitions = indexesOf(overdue)
		slices.Sort(condition.Partitions[1:])
		condition.Offset = &record.Offset
		condition.Cause = record.Cause
		condition.Advice = adviceOnWait(record.Cause)
		condition.Message = fmt.Sprintf("A record has waited for %v without being committed, and the limit is %v%s. The cause is %s.",
			roundUp(record.Waited.Duration()), limit, describePlace(condition), record.Cause)
	})
}

// compareOverdue puts the oldest record first, except that one which the application is stuck
// on comes before those that may only wait behind it.
func compareOverdue(a, b *lag.Partition) int {
	rank := func(p *lag.Partition) int {
		if inApplication(p.Uncommitted.Cause) {
			return 0
		}
		return 1
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(b.Uncommitted.Waited, a.Uncommitted.Waited))
}

// roundUp keeps a wait that is just over its limit from reading the same.
func roundUp(d time.Duration) time.Duration { return (d + time.Second - 1).Truncate(time.Second) }

// adviceOnWait returns what other findings advise for the cause, or "" if none does.
func adviceOnWait(cause string) string {
	switch cause {
	case causes.TooSlow:
		return "The records are being worked off, but too late. Make processing faster, spread it over more consumers, or commit more often."
	case causes.NoMembers:
		return adviceOnStoppedGroup
	case causes.BlockedByTransaction:
		return adviceOnOpenTransaction
	case causes.RecordStuck, causes.NotCommitting:
		return ""
	}
	if text := textByCause[cause]; text.advice != "" {
		return text.advice
	}
	for _, s := range stalls {
		if s.cause == cause {
			return s.advice
		}
	}
	return ""
}

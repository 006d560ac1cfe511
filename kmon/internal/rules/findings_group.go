package rules

import (
	"cmp"
	"fmt"
	"slices"

	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
	"example.com/kmon/lag"
)

var _ = groupFindings.Add(groupFinding{
	Code:       health.GroupStopped,
	Rank:       10,
	Severities: []health.Severity{health.Critical},
	Wait:       finding.AlreadyWaited,
	Check:      checkStatus(lag.Stopped, "no_members", "Records are waiting, but no member is consuming them"),
	Unknown:    statusUnknown,
	Advice:     "Start the group's consumers or, if the group is retired, delete its offsets.",
})

var _ = groupFindings.Add(groupFinding{
	Code:       health.GroupStalled,
	Rank:       20,
	Severities: []health.Severity{health.Critical},
	Wait:       finding.AlreadyWaited,
	Check:      checkStatus(lag.Stalled, "not_committing", "Records are waiting, but the member that owns them is not committing"),
	Unknown:    statusUnknown,
	Advice:     "Look at the member that owns the partitions. It may be stuck on one record, or failing to commit.",
})

var _ = groupFindings.Add(groupFinding{
	Code:       health.GroupFallingBehind,
	Rank:       30,
	Severities: []health.Severity{health.Warning},
	Wait:       finding.AlreadyWaited,
	Check:      checkStatus(lag.FallingBehind, "too_slow", "The group keeps falling further behind"),
	Unknown:    statusUnknown,
	Advice:     "Add members, up to the number of partitions, or make processing faster.",
})

var _ = groupFindings.Add(groupFinding{
	Code:       health.GroupRewound,
	Rank:       40,
	Severities: []health.Severity{health.Warning},
	Wait:       finding.AlreadyWaited,
	Check:      checkStatus(lag.Rewound, "commit_went_back", "The group's committed offsets have moved backwards"),
	Unknown:    statusUnknown,
	Advice:     "Records are being consumed again. If nobody reset the offsets, look for a member that commits stale ones.",
})

// checkStatus returns a check that has a condition for each group and topic in which
// partitions have the status. defaultCause is used if the Watcher gives none, and what
// is the message's first sentence without its full stop.
func checkStatus(status lag.Status, defaultCause, what string) func(watcher) []finding.Condition {
	hasStatus := func(p *lag.Partition) bool { return p.Status == status }
	return func(w watcher) []finding.Condition {
		var conditions []finding.Condition
		for _, group := range w.groupsWith[status] {
			describe := func(condition *finding.Condition, matched []*lag.Partition) {
				totals := totalLag(matched)
				condition.Group = group.Name
				condition.Cause = cmp.Or(matched[0].Cause, defaultCause)
				condition.Since = totals.since
				condition.Message = fmt.Sprintf("%s%s. %s", what, describePlace(condition), totals.sentence())
			}
			conditions = append(conditions, byTopic(group.Partitions, hasStatus, describe)...)
		}
		return conditions
	}
}

// statusUnknown reports whether the Watcher has no status for one of a finding's partitions.
func statusUnknown(w watcher, f health.Finding) bool {
	i, listed := slices.BinarySearchFunc(w.groups, f.Group, func(g lag.Group, name string) int { return cmp.Compare(g.Name, name) })
	if !listed {
		return false
	}
	return slices.ContainsFunc(w.groups[i].Partitions, func(p lag.Partition) bool {
		return p.Status == lag.Unknown && p.Topic == f.Topic && slices.Contains(f.Partitions, p.Partition)
	})
}

var _ = groupFindings.Add(groupFinding{
	Code:       health.MonitorDegraded,
	SharedCode: true,
	Severities: []health.Severity{health.Info},
	Wait:       finding.GracePeriod,
	Check:      checkWatcherDegraded,
	Advice:     "The group is not affected, but there are no findings about it. Check the watcher's connection and its ACLs.",
})

func checkWatcherDegraded(w watcher) []finding.Condition {
	if w.failure != "" {
		return one(finding.Condition{
			Cause:   w.failure,
			Message: fmt.Sprintf("The watcher cannot see all groups. The cause is %s.", w.failure),
		})
	}
	var conditions []finding.Condition
	for i := range w.groups {
		group := &w.groups[i]
		if group.State == "" {
			conditions = append(conditions, finding.Condition{
				Group:   group.Name,
				Cause:   group.Cause,
				Message: fmt.Sprintf("The watcher cannot describe the group. The cause is %s.", group.Cause),
			})
		}
	}
	return conditions
}

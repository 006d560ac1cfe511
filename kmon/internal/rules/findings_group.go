package rules

import (
	"cmp"
	"fmt"

	"example.com/kmon/internal/causes"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
	"example.com/kmon/lag"
)

var _ = groupFindings.Add(groupFinding{
	Code:       health.GroupStopped,
	Rank:       10,
	Severities: []health.Severity{health.Critical, health.Warning, health.Info},
	Wait:       finding.AlreadyWaited,
	Check:      checkStatus(lag.Stopped, causes.NoMembers, "Records are waiting, but no member is consuming them"),
	Unknown:    statusUnknown,
	Advice:     adviceOnStoppedGroup,
})

const adviceOnStoppedGroup = "Start the group's consumers or, if the group is retired, delete its offsets."

var _ = groupFindings.Add(groupFinding{
	Code:       health.GroupStalled,
	Rank:       20,
	Severities: []health.Severity{health.Critical},
	Wait:       finding.AlreadyWaited,
	Check:      checkStatus(lag.Stalled, causes.NotCommitting, "Records are waiting, but the member that owns them is not committing"),
	Unknown:    statusUnknown,
	Advice:     "Look at the member that owns the partitions. It may be stuck on one record, or failing to commit.",
})

var _ = groupFindings.Add(groupFinding{
	Code:       health.GroupFallingBehind,
	Rank:       30,
	Severities: []health.Severity{health.Warning},
	Wait:       finding.AlreadyWaited,
	Check:      checkStatus(lag.FallingBehind, causes.TooSlow, "The group keeps falling further behind"),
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

// A causeText is what a finding about a status says for one cause, where that is not the usual.
type causeText struct {
	what     string // the message's first sentence, without its full stop
	advice   string // empty for the definition's
	severity health.Severity
}

var textByCause = map[string]causeText{
	causes.MembersComeAndGo: {
		what:     "Records are waiting, and members come and go without committing them",
		advice:   "The consumer is probably crashing on the record at this offset. Read the log of its last run, and correct or skip that record.",
		severity: health.Critical,
	},
	causes.Unassigned: {
		what:     "Records are waiting in partitions that the group has assigned to none of its members",
		advice:   "If the topic has grown, the members have not noticed. Restart the group's leader, and check how often they refresh their metadata.",
		severity: health.Critical,
	},
	causes.Repeating: {
		what:     "The group keeps going back to the same records, and gets no further",
		severity: health.Critical,
	},
	causes.RecordsSkipped: {what: "Retention has deleted the records that were waiting, and the group has not resumed", severity: health.Critical},
	causes.LogEndFell:     {what: "The log has lost the records that were waiting, and the group has not resumed", severity: health.Critical},
	causes.CommitPastEnd:  {what: "The group has not resumed, and its commit now lies beyond the end of the log", severity: health.Critical},
	causes.TopicDropped: {
		what:     "The group is running, but its members have stopped subscribing to a topic in which records are waiting",
		advice:   "If that was not intended, check the last deployment. Otherwise delete the group's offsets in this topic.",
		severity: health.Warning,
	},
	causes.NotSubscribed: {
		what:     "The group is running, and has an old commit in a topic to which none of its members subscribes",
		advice:   "If the group no longer needs this topic, delete its offsets there.",
		severity: health.Info,
	},
}

// checkStatus returns a check that has a condition for each group and topic in which
// partitions have the status. defaultCause is used if the Watcher gives none, and what
// is the message's first sentence, unless the cause has one of its own.
func checkStatus(status lag.Status, defaultCause, what string) func(watcher) []finding.Condition {
	hasStatus := func(p *lag.Partition) bool { return p.Status == status && p.Cause != causes.BlockedByTransaction }
	describe := func(condition *finding.Condition, matched []*lag.Partition) {
		totals := totalLag(matched)
		condition.Cause = cmp.Or(matched[0].Cause, defaultCause)
		condition.Since = totals.since
		if status == lag.Stalled || status == lag.Stopped {
			condition.Offset = matched[0].Offset
		}
		text, hasOwnText := textByCause[condition.Cause]
		if !hasOwnText {
			text = causeText{what: what, severity: health.Critical}
		}
		condition.Severity = text.severity
		condition.Advice = text.advice
		condition.Message = fmt.Sprintf("%s%s. %s", text.what, describePlace(condition), totals.sentence())
	}
	return func(w watcher) []finding.Condition { return byGroupAndTopic(w.groupsWith[status], hasStatus, describe) }
}

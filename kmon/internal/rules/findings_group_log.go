package rules

import (
	"fmt"
	"slices"

	"example.com/kmon/internal/causes"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
	"example.com/kmon/lag"
)

var _ = groupFindings.Add(groupFinding{
	Code:       health.BlockedByTransaction,
	SharedCode: true,
	Rank:       50,
	Severities: []health.Severity{health.Warning},
	Wait:       finding.AlreadyWaited,
	Check:      checkGroupsBlocked,
	Unknown:    statusUnknown,
	Advice: "The groups are not at fault. Have the producer commit or abort its transaction. " +
		"kafka-transactions.sh describe-producers tells whose transaction begins at this offset.",
})

func checkGroupsBlocked(w watcher) []finding.Condition {
	isBlocked := func(p *lag.Partition) bool { return p.Status == lag.Stalled && p.Cause == causes.BlockedByTransaction }
	return byTopicOfAnyGroup(w.groupsWith[lag.Stalled], isBlocked, func(condition *finding.Condition, blocked []*lag.Partition, groups []string) {
		totals := totalLag(blocked)
		condition.Cause = causes.BlockedByTransaction
		condition.Since = totals.since
		condition.Offset = blocked[0].Offset
		condition.Message = fmt.Sprintf("An upstream transaction is still open, and holds back %d offsets from %s%s.%s",
			totals.held, describeGroups(groups), describePlace(condition), describeProducer(blocked[0].HeldBy))
	})
}

// describeProducer returns a sentence after a space, or "" if the producer is unknown.
func describeProducer(producer *lag.Producer) string {
	switch {
	case producer == nil:
		return ""
	case producer.TransactionalID == "":
		return fmt.Sprintf(" Its producer ID is %d.", producer.ID)
	default:
		return fmt.Sprintf(" Its transactional ID is %q, and its producer ID is %d.", producer.TransactionalID, producer.ID)
	}
}

var _ = groupFindings.Add(groupFinding{
	Code:       health.RecordsSkipped,
	SharedCode: true,
	Rank:       60,
	Severities: []health.Severity{health.Critical},
	Wait:       finding.Immediately,
	Check:      checkGroupSkipped,
	Unknown:    sampleMissing,
	Advice: "These records are lost unless their producer can send them again. Raise the topic's retention, and get the group going. " +
		"If it is retired, delete its offsets.",
})

func checkGroupSkipped(w watcher) []finding.Condition {
	return byGroupAndTopic(w.groupsWithEvents, hasSkipped, describeSkipped("the group had committed them"))
}

var _ = groupFindings.Add(groupFinding{
	Code:       health.LogTruncated,
	SharedCode: true,
	Rank:       70,
	Severities: []health.Severity{health.Critical},
	Wait:       finding.Immediately,
	Check:      checkLogEndFell,
	Unknown:    sampleMissing,
	Advice:     adviceOnTruncation,
})

func checkLogEndFell(w watcher) []finding.Condition {
	isFall := func(j lag.Jump) bool { return j.Cause == causes.LogEndFell }
	hasFallen := func(p *lag.Partition) bool { return slices.ContainsFunc(p.Jumps, isFall) }
	return byTopicOfAnyGroup(w.groupsWithEvents, hasFallen, func(condition *finding.Condition, fallen []*lag.Partition, groups []string) {
		first := fallen[0]
		jump := first.Jumps[slices.IndexFunc(first.Jumps, isFall)]
		condition.Cause = jump.Cause
		condition.Since = jump.Since
		condition.Offset = new(jump.To)
		condition.Message = fmt.Sprintf("The log has lost records%s. In partition %d its end went from offset %d to %d. It is read by %s.",
			describePlace(condition), first.Partition, jump.From, jump.To, describeGroups(groups))
	})
}

var _ = groupFindings.Add(groupFinding{
	Code:       health.PositionReset,
	SharedCode: true,
	Rank:       80,
	Severities: []health.Severity{health.Warning, health.Info},
	Wait:       finding.Immediately,
	Check:      checkCommitJumped,
	SymptomOf:  []health.Code{health.LogTruncated},
	Unknown:    sampleMissing,
	Advice:     "Records may be skipped, or handled again. If that is wrong, stop the consumers and set the group's offsets.",
})

func checkCommitJumped(w watcher) []finding.Condition {
	isOfCommit := func(j lag.Jump) bool { return j.Cause != causes.LogEndFell }
	hasJumped := func(p *lag.Partition) bool { return slices.ContainsFunc(p.Jumps, isOfCommit) }
	return byGroupAndTopic(w.groupsWithEvents, hasJumped, func(condition *finding.Condition, jumped []*lag.Partition) {
		first := jumped[0]
		jump := first.Jumps[slices.IndexFunc(first.Jumps, isOfCommit)]
		condition.Cause = jump.Cause
		condition.Since = jump.Since
		condition.Offset = new(min(jump.From, jump.To))
		condition.Link = finding.Unlinked
		if jump.Cause == causes.CommitPastEnd {
			condition.Link = finding.LinkByPlace
		}
		condition.Severity = health.Warning
		if jump.Cause == causes.CommitMoved {
			condition.Severity = health.Info
		}
		condition.Message = fmt.Sprintf("%s%s.", describeJump(jump), describePlace(condition))
	})
}

// describeJump returns a sentence without its full stop.
func describeJump(jump lag.Jump) string {
	switch jump.Cause {
	case causes.CommitPastEnd:
		return fmt.Sprintf("The group's commit is %d, but the log ended at %d, so a consumer must reset its position or skip records", jump.From, jump.To)
	case causes.TopicRecreated:
		return fmt.Sprintf("The topic was created anew, and the group's commit of %d is from the old one", jump.To)
	default:
		return fmt.Sprintf("The group's commit went from %d to %d while it had no member in sight, "+
			"as when offsets are reset by hand. The records between may not have been read", jump.From, jump.To)
	}
}

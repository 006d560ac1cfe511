package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"example.com/kmon/examples/internal/plural"
	"example.com/kmon/lag"
)

// The causes of docs/watcher.md that inspect tells apart.
const (
	causeTooEarly         = "too_early"
	causeNoCommit         = "no_commit"
	causeNoMembers        = "no_members"
	causeNoRecords        = "no_records"
	causeNotSubscribed    = "not_subscribed"
	causeNotConsumerGroup = "not_a_consumer_group"
)

const (
	// oldRecordAge is the Watcher's stall threshold.
	oldRecordAge = 5 * time.Minute
	// timestampProofTime is how long the Watcher waits for newer records to show that
	// timestamps are event times, before it holds an old one against a limit.
	timestampProofTime = 10 * time.Second
)

type partitionKey struct {
	group, topic string
	partition    int32
}

// A groupJudge finds the reasons of -check in the groups.
type groupJudge struct {
	firstOffsets map[partitionKey]int64 // the oldest offset that waited in the first sample
	watchedFor   time.Duration          // 0 until all of -watch has passed
}

func newGroupJudge(first []lag.Group) *groupJudge {
	j := &groupJudge{firstOffsets: map[partitionKey]int64{}}
	for _, g := range first {
		for _, p := range g.Partitions {
			if p.Offset != nil {
				j.firstOffsets[partitionKey{g.Name, p.Topic, p.Partition}] = *p.Offset
			}
		}
	}
	return j
}

func (j *groupJudge) reasons(groups []lag.Group) []reason {
	var reasons []reason
	for _, g := range groups {
		reasons = append(reasons, j.partitionReasons(g)...)
		isUnknownAsAWhole := g.State == "" || g.MembersCause != "" || len(g.Partitions) == 0
		if isUnknownAsAWhole && g.Cause != causeNotConsumerGroup {
			reasons = append(reasons, reason{Result: undecided, Code: cmp.Or(g.MembersCause, g.Cause), Group: g.Name, Message: "The group cannot be measured."})
		}
	}
	return reasons
}

// partitionReasons returns one reason for each result and code, about the partition that has waited longest.
func (j *groupJudge) partitionReasons(g lag.Group) []reason {
	if g.State == "" {
		return nil
	}
	partitions := slices.SortedStableFunc(slices.Values(g.Partitions), func(a, b lag.Partition) int { return cmp.Compare(waited(b), waited(a)) })
	var reasons []reason
	var others []int // for each reason, how many more partitions have it
	for _, p := range partitions {
		found := j.judge(g, p)
		if found.Result == healthy {
			continue
		}
		if i := slices.IndexFunc(reasons, func(r reason) bool { return r.Result == found.Result && r.Code == found.Code }); i >= 0 {
			others[i]++
			continue
		}
		found.Group = g.Name
		found.Message = fmt.Sprintf("In partition %d of %s, %s.", p.Partition, textCell(p.Topic, unknown), found.Message)
		reasons = append(reasons, found)
		others = append(others, 0)
	}
	for i, count := range others {
		if count > 0 {
			reasons[i].Message += " The same goes for " + plural.Count(count, "more partition") + "."
		}
	}
	return reasons
}

// judge returns a reason whose message is only a clause.
func (j *groupJudge) judge(g lag.Group, p lag.Partition) reason {
	wait := describeWait(p)
	hasLag := p.Lag != nil && *p.Lag > 0 && p.Cause != causeNoRecords
	isOld := waited(p) >= oldRecordAge
	// A stated limit takes the place of the rules that guess how long a record may wait.
	limitDecides := g.MaxTimeLag != nil && p.TimeLag != nil
	seemsOverLimit := limitDecides && *p.TimeLag > *g.MaxTimeLag
	waitsTooLong := seemsOverLimit || (isOld && !limitDecides)
	needsTimeLag := g.MaxTimeLag != nil || !j.hasMoved(g, p)
	stoodStill := j.watchedFor > 0 && !j.hasMoved(g, p)
	onlyWaits := p.Status == lag.Stopped || p.Cause == causeTooEarly
	switch {
	case p.Cause == causeNotSubscribed:
		return reason{Result: healthy}
	case p.Skipped > 0:
		return reason{Result: trouble, Code: "records_skipped", Message: "retention has deleted " + plural.Count(int(p.Skipped), "uncommitted offset")}
	case isKnownOverLimit(g, p):
		return overLimit(g, describeRecord(&p.Uncommitted.Offset)+" has waited "+durationCell(p.Uncommitted.Waited.Duration()))
	case p.NoCommit && p.Owner != "" && waitsTooLong:
		// The time lag then counts from the log's start, but a consumer may begin at its end.
		return reason{Result: undecided, Code: causeNoCommit, Message: wait + ", but with no commit the group may have begun after it", mayPass: true}
	case seemsOverLimit:
		return j.judgeTimestamp(g, p)
	case limitDecides && onlyWaits:
		return reason{Result: healthy}
	case p.Status != lag.OK && p.Status != lag.Unknown:
		message := wait + ", and the status is " + withCause(p.Status, p.Cause)
		// Consumers that assign themselves are no members, and show only by their commits.
		return reason{Result: trouble, Code: "group_" + string(p.Status), Message: message, mayPass: p.Cause == causeNoMembers}
	case p.Cause == causeTooEarly && isOld && stoodStill:
		return reason{Result: trouble, Code: "commit_not_moving", Message: wait + ", and the commit did not move in " + durationCell(j.watchedFor)}
	case p.Cause == causeTooEarly:
		return reason{Result: undecided, Code: causeTooEarly, Message: wait + ", and no commit was seen", mayPass: true}
	case p.Status == lag.Unknown:
		return reason{Result: undecided, Code: p.Cause, Message: "the status is unknown"}
	case hasLag && p.TimeLag == nil && needsTimeLag:
		return reason{Result: undecided, Code: "time_lag_unknown", Message: wait + ", which takes Read on the topic to learn", mayPass: true}
	case !hasLag && isHeld(p) && !j.hasMoved(g, p):
		return reason{Result: undecided, Code: "open_transaction", Message: "a transaction of unknown age holds the next records", mayPass: true}
	default:
		return reason{Result: healthy}
	}
}

// isKnownOverLimit is the rule of the finding time_lag_exceeded.
func isKnownOverLimit(g lag.Group, p lag.Partition) bool {
	return g.MaxTimeLag != nil && p.Uncommitted != nil && p.Uncommitted.Waited > *g.MaxTimeLag
}

// judgeTimestamp is for a record that only its timestamp puts over the limit. That may be an event time.
func (j *groupJudge) judgeTimestamp(g lag.Group, p lag.Partition) reason {
	wait := "by its timestamp " + describeWait(p)
	if j.watchedFor >= timestampProofTime {
		return reason{Result: undecided, Code: "time_lag_unknown", Message: wait + ", but the topic's timestamps may be event times"}
	}
	// If -watch is too short to check the timestamp, it is all that there is to go by.
	found := overLimit(g, wait)
	found.mayPass = true
	return found
}

func overLimit(g lag.Group, wait string) reason {
	return reason{Result: trouble, Code: "time_lag_exceeded", Message: wait + ", and -max-time-lag is " + g.MaxTimeLag.Duration().String()}
}

// hasMoved reports whether what waits now is newer than what waited in the first sample.
func (j *groupJudge) hasMoved(g lag.Group, p lag.Partition) bool {
	first, hadWaited := j.firstOffsets[partitionKey{g.Name, p.Topic, p.Partition}]
	return !hadWaited || p.Offset == nil || *p.Offset > first
}

func isHeld(p lag.Partition) bool { return p.Stages != nil && p.Stages.Held > 0 }

// waited is 0 if the time lag is unknown.
func waited(p lag.Partition) time.Duration {
	if p.TimeLag == nil {
		return 0
	}
	return p.TimeLag.Duration()
}

func describeWait(p lag.Partition) string {
	if p.TimeLag == nil {
		return describeRecord(p.Offset) + " has waited for an unknown time"
	}
	return describeRecord(p.Offset) + " has waited " + durationCell(waited(p))
}

func describeRecord(offset *int64) string {
	if offset == nil {
		return "the oldest record"
	}
	return fmt.Sprintf("the record at offset %d", *offset)
}

package lag

import (
	"time"

	"example.com/kmon/internal/causes"
)

// decideStatus applies the rules of docs/watcher.md, in order. It changes nothing.
func (p *watchedPartition) decideStatus(timeLag time.Duration) (status Status, cause string) {
	sample := &p.sample
	neverRead := (sample.ownership == noMembers && !p.owners.everOwned) || sample.ownership == notSubscribed
	backlogIsOld := timeLag >= minStallThreshold
	longGone := sample.ownership == noMembers && p.owners.ownerlessFor(sample.at) >= p.wait.threshold()
	looksAbandoned := backlogIsOld && (neverRead || longGone)
	abandoned := looksAbandoned && !p.seenWorking
	overdue := p.wait.unexcused(sample.at) >= p.wait.threshold()
	switch {
	case p.wait.isStuck() || p.isOvertaken():
		return p.stalledOrStopped(), p.stuckCause()
	case p.jumps.commitIsInvalid() && !overdue:
		return Unknown, causes.CommitPastEnd
	case p.blockedFor() >= minStallThreshold:
		return Stalled, causes.BlockedByTransaction
	case p.wait.since.IsZero():
		return OK, p.nothingWaitsCause()
	case p.recordToCommit().peekEmpty && sample.at.Sub(p.commits.roseAt) >= p.wait.usual():
		return Unknown, causes.EmptyFetch
	case overdue || abandoned:
		if search := p.recordToCommit(); !search.found && !search.peekFailed {
			return Unknown, causes.TooEarly // the peeks have not reached a record yet
		}
		return p.stalledOrStopped(), p.stuckCause()
	case !p.seenWorking && sample.ownership == notSubscribed:
		return Unknown, causes.NotSubscribed
	case !p.seenWorking && (neverRead || backlogIsOld):
		// Without a history, a group that is restarting or catching up looks the same.
		return Unknown, causes.TooEarly
	default:
		return p.workingStatus(timeLag)
	}
}

// workingStatus is for a partition in which records wait, but not for too long.
func (p *watchedPartition) workingStatus(timeLag time.Duration) (status Status, cause string) {
	sample := &p.sample
	waited := p.wait.length(sample.at)
	waitsItsTurn := p.waitsItsTurn()
	// A short turn ends the wait, but leaves the partition as far behind as it was.
	stillBehind := p.status == FallingBehind && p.leastAge(timeLag) > p.wait.usual()
	switch {
	case (waitsItsTurn || stillBehind) && sample.member.trend.Rising():
		return FallingBehind, ""
	case sample.commit != noCommit && sample.commit < p.commits.highest:
		return Rewound, ""
	case waitsItsTurn && waited >= maxStallThreshold:
		return Unknown, causes.Buffered
	case waitsItsTurn:
		return OK, causes.Buffered
	case sample.commit == noCommit:
		return OK, causes.NoCommit
	case p.isFallingBehind(timeLag):
		return FallingBehind, ""
	default:
		return OK, ""
	}
}

// nothingWaitsCause explains a lag above 0 where no record waits for a commit.
func (p *watchedPartition) nothingWaitsCause() string {
	switch {
	case p.sample.lag() == 0:
		return ""
	case p.hasNoRecordFrom(&p.oldestRecord):
		return causes.NoRecords
	default:
		return causes.NoCommit
	}
}

// stalledOrStopped returns the status of a partition whose commit has not moved for too
// long. A restart changes neither status, so that a crash loop has one finding throughout.
func (p *watchedPartition) stalledOrStopped() Status {
	now := p.sample.at
	ownerIsNew := p.status == Stopped && p.owners.ownedFor(now) < p.wait.threshold()
	if p.owners.ownerIsGone(now) || ownerIsNew || p.sample.ownership.topicIsUnwanted() {
		return Stopped
	}
	return Stalled
}

func (p *watchedPartition) stuckCause() string {
	sample := &p.sample
	search := p.recordToCommit()
	switch {
	case sample.ownership == notSubscribed:
		return causes.NotSubscribed
	case sample.ownership == topicDropped:
		return causes.TopicDropped
	case sample.commitIsPastEnd():
		return causes.CommitPastEnd
	case p.hasNoRecordFrom(search) && sample.startIsPastCommit():
		return causes.RecordsSkipped
	case p.hasNoRecordFrom(search):
		return causes.LogEndFell
	case p.ownersComeAndGo():
		return causes.MembersComeAndGo
	case !search.found && (search.peekFailed || search.peekEmpty):
		return causes.OffsetsOnly
	case sample.ownership == noMembers:
		return causes.NoMembers
	case sample.ownership == unassigned:
		return causes.Unassigned
	case sample.ownership == rebalancing:
		return causes.Rebalancing
	case sample.commit == noCommit:
		return causes.NoCommit
	case p.commits.isRepeating():
		return causes.Repeating
	default:
		return causes.NotCommitting
	}
}

// isFallingBehind needs more than a rising backlog, which has two other causes.
func (p *watchedPartition) isFallingBehind(timeLag time.Duration) bool {
	// A backlog that rises because commits have ceased is on its way to Stalled or Stopped.
	stillCommitting := p.wait.length(p.sample.at) < p.wait.usual() || p.status == FallingBehind
	if !p.trend.Rising() || !stillCommitting {
		return false
	}
	// A healthy backlog seems to rise while the samples drift against the commits, but
	// its oldest record is then no older than the last commit.
	return p.leastAge(timeLag) > p.wait.usual()
}

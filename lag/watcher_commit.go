package lag

import (
	"time"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/timing"
	"example.com/kmon/lag/internal/estimate"
)

const (
	// maxReplays is how often a group may go back without getting further than before, and
	// still have it count as progress that it reads the same records again.
	maxReplays = 2
	// selfAssignedAfter commits without an owner show consumers that assign themselves, since
	// a single one may be an operator's. It takes twice as many where members have been seen.
	selfAssignedAfter = 2
	// promptAfter short waits show that a group does not commit rarely.
	promptAfter = 3
)

// A commitHistory tells the moves of a commit that are progress from those that are not.
type commitHistory struct {
	floor   int64     // only a commit above this one is progress
	highest int64     // a commit below this one is a rewind
	rewinds uint8     // since highest last rose, up to maxReplays+1
	roseAt  time.Time // when the commit was last seen to pass the floor

	changedAt time.Time // when it was last seen to change in any way
	toldOwner int64     // the commit that tellOwnerOfCommit last had

	risesWithoutOwner uint8 // in a row, each within maxStallThreshold of the one before
	selfAssigned      bool
	shortWaits        uint8 // up to promptAfter
}

func (h *commitHistory) isRepeating() bool { return h.rewinds > maxReplays }

// keepWithin adjusts to a commit or a log that has been seen, without judging either.
func (h *commitHistory) keepWithin(sample *offsetSample) {
	h.floor = min(h.floor, sample.end)
	h.highest = min(h.highest, sample.end)
	if sample.commitIsPastEnd() {
		return
	}
	h.floor = max(h.floor, sample.commit)
	if sample.commit > h.highest {
		h.highest = sample.commit
		h.rewinds = 0
	}
}

// observeNewCommit is called when the commit differs from that of the previous sample.
func (p *watchedPartition) observeNewCommit(previous *offsetSample) {
	sample := &p.sample
	p.commits.changedAt = sample.at
	switch {
	case sample.commit == noCommit: // it has expired or was deleted
		p.commits = commitHistory{floor: noCommit}
		p.commitSpeed = estimate.Speed{}
		p.trend = estimate.Trend{}
	case sample.commitIsPastEnd():
	case sample.commit > p.commits.floor:
		p.observeProgress(previous)
	case sample.commit < previous.commit:
		p.observeRewind()
	}
}

func (p *watchedPartition) observeProgress(previous *offsetSample) {
	withoutOwner := !previous.ownership.mayBeOwned() && !p.sample.ownership.mayBeOwned()
	p.countRise(withoutOwner)
	p.learnWait(previous, withoutOwner)

	mayBeOperator := withoutOwner && !p.commits.selfAssigned
	skipsBacklog := p.owners.everAssigned && timing.Age(p.oldestWrittenAt, previous.at) >= p.wait.usual()
	if mayBeOperator && (p.wait.isStuck() || skipsBacklog) {
		p.noteMoveWithoutOwner(previous)
	} else {
		p.jumps.forget(causes.CommitMoved)
	}
	if !mayBeOperator || !p.wait.isStuck() {
		p.endWait()
	}
}

func (p *watchedPartition) countRise(withoutOwner bool) {
	commits := &p.commits
	if !withoutOwner || p.sample.at.Sub(commits.roseAt) > maxStallThreshold {
		commits.risesWithoutOwner = 0
	}
	commits.roseAt = p.sample.at
	needed := uint8(selfAssignedAfter)
	if p.owners.everAssigned {
		needed *= 2
	}
	if withoutOwner {
		commits.risesWithoutOwner = min(commits.risesWithoutOwner+1, needed)
	}
	commits.selfAssigned = withoutOwner && (commits.selfAssigned || commits.risesWithoutOwner == needed)
}

// learnWait takes the wait that a commit has ended for the group's habit, unless it was an outage.
func (p *watchedPartition) learnWait(previous *offsetSample, withoutOwner bool) {
	commits := &p.commits
	if p.wait.unexcused(previous.at) < normalCommitWait {
		commits.shortWaits = min(commits.shortWaits+1, promptAfter)
	}
	ownerWasAway := p.owners.changes > 0 || (withoutOwner && p.owners.everAssigned)
	// A consumer that has taken to committing rarely still commits all that it has read.
	ranIntoTheNextStall := commits.shortWaits == promptAfter && p.sample.commit < p.wait.readableEnd
	hasOtherExplanation := ownerWasAway || ranIntoTheNextStall
	wasOutage := p.wait.isStuck() && !commits.selfAssigned && hasOtherExplanation
	if !wasOutage {
		p.wait.learn(previous.at)
	}
}

// noteMoveWithoutOwner reports the commit of a group without members as having jumped. That is likely
// for a group that works through members, and only possible for any other.
func (p *watchedPartition) noteMoveWithoutOwner(previous *offsetSample) {
	jump := Jump{Cause: causes.CommitMoved, From: max(previous.commit, previous.start), To: p.sample.commit, Since: p.sample.at}
	if p.owners.everAssigned {
		jump.Cause = causes.CommitJumped
	}
	if !previous.commitIsPastEnd() && jump.To > max(jump.From, p.sample.start) {
		p.jumps.note(jump, p.sample.at)
	}
}

func (p *watchedPartition) observeRewind() {
	p.trend = estimate.Trend{}
	p.commits.rewinds = min(p.commits.rewinds+1, maxReplays+1)
	if p.commits.isRepeating() {
		return
	}
	p.commits.floor = p.sample.commit
	if !p.wait.isStuck() {
		p.endWait()
	}
}

// endWait is called when the group has committed, or has nothing to commit.
func (p *watchedPartition) endWait() {
	if p.status == Stopped {
		// The time without an owner must not count against the new one.
		p.trend = estimate.Trend{}
	}
	p.wait.end()
	p.owners.changes = 0
	p.seenWorking = true
}

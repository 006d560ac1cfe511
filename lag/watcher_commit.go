package lag

import (
	"time"

	"example.com/kmon/internal/causes"
	"example.com/kmon/lag/internal/estimate"
)

// maxReplays is how often a group may go back without getting further than before, and
// still have it count as progress that it reads the same records again.
const maxReplays = 2

// A commitHistory tells the moves of a commit that are progress from those that are not.
type commitHistory struct {
	floor   int64     // only a commit above this one is progress
	highest int64     // a commit below this one is a rewind
	rewinds uint8     // since highest last rose, up to maxReplays+1
	roseAt  time.Time // when the commit was last seen to pass the floor

	// roseWithoutOwner is whether the partition had no owner at roseAt. A single such move
	// may be an operator's. A second shows consumers that assign themselves.
	roseWithoutOwner bool
	selfAssigned     bool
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
	sample := &p.sample
	commits := &p.commits
	withoutOwner := !previous.ownership.mayBeOwned() && !sample.ownership.mayBeOwned()
	didSoLately := commits.roseWithoutOwner && sample.at.Sub(commits.roseAt) <= maxStallThreshold
	commits.selfAssigned = withoutOwner && (commits.selfAssigned || didSoLately)
	commits.roseWithoutOwner = withoutOwner
	commits.roseAt = sample.at
	p.wait.learn(previous.at)

	if p.wait.isStuck() && withoutOwner && !commits.selfAssigned {
		p.noteMoveWithoutOwner(previous)
		return
	}
	p.jumps.forget(causes.CommitMoved)
	p.tellOwnerOfProgress(previous)
	p.endWait()
}

// noteMoveWithoutOwner reports a stopped group's commit as having jumped. That is likely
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

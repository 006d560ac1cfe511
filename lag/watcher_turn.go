package lag

import (
	"time"

	"example.com/kmon/internal/timing"
	"example.com/kmon/lag/internal/estimate"
)

// A consumer fetches from several partitions at once, and may then work through them one
// after another. The commit of a partition that waits its turn stands still for as long as
// that takes. What tells it from a stuck one is the age of the records that the owner is
// committing elsewhere: if those are new, it has passed this partition over.

// turnsPerWait is how many times longer a partition may have waited than the records that
// its owner is working on. A record can miss one fetch and come last in the next, which
// makes two, and the rest allows for uneven traffic.
const turnsPerWait = 4

// A backlogWork is a commit of records that had waited for longer than is usual.
type backlogWork struct {
	at        time.Time // zero if there has been none
	writtenAt time.Time // of the oldest of those records
}

// noteWork keeps the oldest records among those that were committed at about the same time.
func (m *watchedMember) noteWork(work backlogWork) {
	if work.writtenAt.Before(m.work.writtenAt) || work.at.Sub(m.work.at) > time.Minute {
		m.work = work
	}
}

// tellOwnerOfCommit takes a sample that has only the coordinator's part yet. Every partition
// of the owner must know of its work before one is evaluated, whichever leader answers first.
func (p *watchedPartition) tellOwnerOfCommit(next *offsetSample, now time.Time) {
	hasRisen := next.commit > max(p.commits.floor, p.commits.toldOwner)
	p.commits.toldOwner = next.commit
	if !hasRisen || p.oldestWrittenAt.IsZero() || !p.sharesAConsumer(next.ownership) {
		return
	}
	waitedUntil := p.sample.at
	if next.commit <= p.sample.readableEnd() {
		waitedUntil = now // the owner has got no further than the records that were waiting then
	}
	if waitedUntil.Sub(p.oldestWrittenAt) >= p.wait.usual() {
		next.member.noteWork(backlogWork{at: now, writtenAt: p.oldestWrittenAt})
	}
}

// sharesAConsumer reports whether the consumer that reads the other partitions of the
// sample's member may read this one too. Consumers that assign themselves are no members.
func (p *watchedPartition) sharesAConsumer(o ownership) bool {
	mayAssignItself := o == noMembers && !p.owners.everAssigned
	return o == owned || o == ownerUnknown || mayAssignItself
}

// updateTurn excuses the wait so far if the owner is working off other partitions.
func (p *watchedPartition) updateTurn() {
	wait := &p.wait
	if p.owners.changedAt.After(wait.turnAt) {
		wait.restoreStuck()
	}
	work := p.sample.member.work
	isNewWork := !wait.since.IsZero() && work.at.After(timing.Latest(wait.since, wait.turnAt, wait.stuckAt))
	if !isNewWork || !p.sharesAConsumer(p.sample.ownership) {
		return
	}
	passedOver := work.at.Sub(wait.since) > turnsPerWait*work.at.Sub(work.writtenAt)
	if passedOver {
		return
	}
	if wait.isStuck() {
		p.noteResumedWork(work)
		if !p.ownerHasRecovered() {
			return
		}
		wait.clearStuck()
	}
	wait.turnAt = work.at
	p.seenWorking = true
	if p.waitsItsTurn() {
		// Its backlog is bound to rise until then. The owner's trend stands in for its own.
		p.trend = estimate.Trend{}
	}
}

// waitsItsTurn reports whether an unusually long wait has been excused.
func (p *watchedPartition) waitsItsTurn() bool {
	return !p.wait.turnAt.IsZero() && p.wait.length(p.sample.at) >= p.wait.usual()
}

// noteResumedWork follows the work of a consumer that has stood still as a whole. A backlog
// that came to the same owner after this partition was stuck says nothing of that.
func (p *watchedPartition) noteResumedWork(work backlogWork) {
	wait := &p.wait
	if work.at.Sub(wait.resumedTo) > wait.threshold() {
		wait.resumedAt = time.Time{}
	}
	if work.writtenAt.Before(wait.stuckAt) || p.owners.lastSince.After(wait.stuckAt) {
		wait.resumedAt = timing.Earliest(wait.resumedAt, work.at)
	}
	wait.resumedTo = work.at
}

// ownerHasRecovered reports whether a consumer that stood still has worked for longer than
// one that is about to crash again.
func (p *watchedPartition) ownerHasRecovered() bool {
	wait := &p.wait
	if wait.resumedAt.IsZero() || p.ownersComeAndGo() {
		return false
	}
	return wait.resumedTo.Sub(timing.Latest(wait.resumedAt, p.owners.lastSince)) >= normalCommitWait
}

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

// tellOwnerOfProgress is called when the commit has risen, before the wait is ended.
func (p *watchedPartition) tellOwnerOfProgress(previous *offsetSample) {
	if p.oldestWrittenAt.IsZero() || !p.sample.ownership.mayShareAConsumer() {
		return
	}
	if previous.at.Sub(p.oldestWrittenAt) >= p.wait.usual() {
		p.sample.member.noteWork(backlogWork{at: p.sample.at, writtenAt: p.oldestWrittenAt})
	}
}

// updateTurn excuses the wait so far if the owner is working off other partitions.
func (p *watchedPartition) updateTurn() {
	wait := &p.wait
	work := p.sample.member.work
	isNewWork := !wait.since.IsZero() && work.at.After(timing.Latest(wait.since, wait.turnAt, wait.stuckAt))
	if !isNewWork || !p.sample.ownership.mayShareAConsumer() {
		return
	}
	passedOver := work.at.Sub(wait.since) > turnsPerWait*work.at.Sub(work.writtenAt)
	if passedOver || p.owners.comeAndGo(p.sample.at, wait.threshold()) {
		return
	}
	if wait.isStuck() {
		// Records that are as old as this partition's show that the whole consumer stood
		// still, and not just this partition.
		if work.writtenAt.Sub(wait.since) <= normalCommitWait {
			wait.resumedAt = timing.Earliest(wait.resumedAt, work.at)
		}
		if !p.ownerHasRecovered(work.at) {
			return
		}
		wait.stuckAt = time.Time{}
		wait.resumedAt = time.Time{}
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

// ownerHasRecovered reports whether a consumer that stood still has worked for longer than
// one that is about to crash again.
func (p *watchedPartition) ownerHasRecovered(now time.Time) bool {
	if p.wait.resumedAt.IsZero() {
		return false
	}
	return now.Sub(timing.Latest(p.wait.resumedAt, p.owners.lastSince)) >= normalCommitWait
}

package lag

import (
	"time"

	"example.com/kmon/internal/causes"
)

// mayBeOverdue reports whether the oldest record could be older than its group's limit. A
// peek must then show that it is a record at all, and when it was written.
func (p *watchedPartition) mayBeOverdue() bool {
	if p.sample.maxTimeLag == 0 || p.sample.ownership == notSubscribed {
		return false
	}
	lastMissing, isBounded := p.timeline.Window(p.recordToCommit().next).LastMissing()
	return !isBounded || p.sample.at.Sub(lastMissing) > p.sample.maxTimeLag
}

// uncommitted returns nil if the group has no limit, or if no record is known to wait.
func (p *watchedPartition) uncommitted() *Uncommitted {
	sample := &p.sample
	if sample.maxTimeLag == 0 || sample.ownership == notSubscribed || sample.commitIsPastEnd() {
		return nil
	}
	if blockedFor := p.blockedFor(); blockedFor > 0 {
		return &Uncommitted{Offset: sample.stableEnd, Waited: Seconds(blockedFor.Seconds()), Cause: causes.BlockedByTransaction}
	}
	search := p.recordToCommit()
	// The offsets may be markers or aborted records that the peeks have yet to get past.
	unproven := p.mayBeOverdue() && !search.found && !search.peekFailed
	if p.hasNoRecordFrom(search) || unproven {
		return nil
	}
	waited := leastWait(p.timeline.Window(search.next), search.timestamp, timestampProofTime, sample.at)
	return &Uncommitted{Offset: search.next, Waited: Seconds(waited.Seconds()), Cause: p.waitCause(waited)}
}

func (p *watchedPartition) waitCause(waited time.Duration) string {
	cause := p.stuckCause()
	ownerWorks := p.waitsItsTurn() || isMovingOn(p.commits.roseAt, waited, p.wait.usual(), p.sample.at)
	if ownerWorks && (cause == causes.NotCommitting || cause == causes.OffsetsOnly) {
		return causes.TooSlow
	}
	return cause
}

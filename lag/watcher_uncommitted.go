package lag

import (
	"time"

	"example.com/kmon/internal/causes"
)

// hasLimit is false for a topic that the group does not read, which group_stopped reports.
func (p *watchedPartition) hasLimit() bool {
	return p.sample.maxTimeLag > 0 && !p.sample.ownership.topicIsUnwanted()
}

// timestampsOf forgets the topics that the group has lost, once they could outnumber the rest.
func (g *watchedGroup) timestampsOf(topic string) *topicTimestamps {
	if g.timestamps == nil || len(g.timestamps) > 2*len(g.partitions) {
		g.timestamps = map[string]*topicTimestamps{}
	}
	if g.timestamps[topic] == nil {
		g.timestamps[topic] = new(topicTimestamps)
	}
	return g.timestamps[topic]
}

// planClockCheck must be called once the timeline has the sample.
func (p *watchedPartition) planClockCheck() {
	if !p.hasLimit() {
		p.clockCheck = nil
		return
	}
	_, isBounded := p.timeline.Window(p.recordToCommit().next).LastMissing()
	switch {
	case isBounded:
		p.clockCheck = nil
	case p.clockCheck == nil:
		p.clockCheck = &recordSearch{from: p.sample.end, next: p.sample.end}
	default:
		p.clockCheck.startAt(max(p.clockCheck.from, p.sample.start))
	}
}

// checkTimestamp takes a search that a peek has just answered.
func (p *watchedPartition) checkTimestamp(search *recordSearch) {
	if p.hasLimit() {
		p.sample.timestamps.check(p.timeline.Window(search.next), search.timestamp)
	}
}

// mayBeOverdue reports whether the oldest record could be older than its group's limit. A
// peek must then show that it is a record at all, and when it was written.
func (p *watchedPartition) mayBeOverdue() bool {
	if !p.hasLimit() {
		return false
	}
	lastMissing, isBounded := p.timeline.Window(p.recordToCommit().next).LastMissing()
	return !isBounded || p.sample.at.Sub(lastMissing) > p.sample.maxTimeLag
}

// uncommitted returns nil if the group has no limit, or if no record is known to wait.
func (p *watchedPartition) uncommitted() *Uncommitted {
	sample := &p.sample
	if !p.hasLimit() || sample.commitIsPastEnd() {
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
	waited := sample.timestamps.leastWait(p.timeline.Window(search.next), search.timestamp, timestampProofTime, sample.at)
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

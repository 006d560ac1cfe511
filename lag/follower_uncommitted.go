package lag

import (
	"time"

	"example.com/kmon/internal/bridge/position"
	"example.com/kmon/internal/causes"
	"example.com/kmon/lag/internal/estimate"
)

// An oldestRecord follows the oldest record of a partition that is not committed. Only the
// partitions of a consumer with a limit of time lag have one.
type oldestRecord struct {
	// timeline reaches further back than the partition's own, which begins at the position. It
	// follows the high watermark, so that the time behind an open transaction counts.
	timeline   estimate.Timeline
	timestamps *topicTimestamps // shared with the topic's other partitions
	record     position.Record  // means nothing unless waits is set
	waits      bool
	// wasPolled is set once a poll has returned the record, even if the application goes back to it.
	wasPolled bool
	// movedAt is when the record took over from a lower one, or was first polled after a wait.
	// It is zero if neither has happened since nothing waited.
	movedAt time.Time
	// emptyTo is the log's end when nothing last waited, so offsets below it can only be markers.
	// While there is no position, it is the end as it was first seen.
	emptyTo int64
	// position is that of the last sample.
	position int64
}

// followOldest must be called once the partition has the sample's reading.
func (c *followedConsumer) followOldest(p *followedPartition, timestamps *topicTimestamps, now time.Time) {
	if p.At.IsZero() {
		return
	}
	if p.oldest == nil {
		p.oldest = &oldestRecord{timestamps: timestamps, position: position.Unknown, emptyTo: p.End}
	}
	o := p.oldest
	o.followPosition(p.Position, p.End)

	record, waits := c.findOldest(p)
	switch {
	case !waits:
		record.Offset = p.End
		o.emptyTo = p.End
		o.movedAt = time.Time{}
	case record.Offset < o.emptyTo:
		record.Offset = o.emptyTo
	}
	o.setRecord(record, waits, now)

	// Written is the timestamp of the record at the position, or else of the last before it.
	newest := p.Position
	if p.OfEarlier {
		newest--
	}
	o.timeline.ObserveForLimit(p.End+int64(p.Held), p.endKnownAt(), min(record.Offset, newest), c.maxTimeLag)
	timestamps.check(o.timeline.Window(newest), p.Written)
}

// followPosition keeps emptyTo true when the position is lost, is first known, or goes back.
func (o *oldestRecord) followPosition(current, end int64) {
	wasKnown := o.position != position.Unknown
	isKnown := current != position.Unknown
	wentBack := current < o.position
	switch {
	case wasKnown && !isKnown:
		o.emptyTo = end
	case isKnown && !wasKnown, wentBack:
		o.emptyTo = 0
	}
	o.position = current
}

func (o *oldestRecord) setRecord(record position.Record, waits bool, now time.Time) {
	isPolled := record.Offset < o.position
	isSame := record.Offset == o.record.Offset
	isFirstPoll := isSame && isPolled && !o.wasPolled
	hasMoved := record.Offset > o.record.Offset || isFirstPoll
	if waits && o.waits && hasMoved {
		o.movedAt = now
	}
	polledEarlier := isSame && o.wasPolled
	o.wasPolled = isPolled || polledEarlier
	o.record = record
	o.waits = waits
}

// findOldest needs no fresh bounds, since old ones are proof enough that a record exists.
func (c *followedConsumer) findOldest(p *followedPartition) (record position.Record, waits bool) {
	switch {
	case p.Uncommitted != nil && c.commitsToKafka():
		return *p.Uncommitted, true
	case p.Unfinished != nil:
		return position.Record{Offset: p.Unfinished.Offset, Written: p.Unfinished.Written}, true
	case p.Reread != nil:
		return position.Record{Offset: p.Reread.Offset}, true
	case p.Position == position.Unknown:
		// Nothing says where the consumer will start, but the records that have come since are for it.
		return position.Record{Offset: p.oldest.emptyTo}, p.oldest.emptyTo < p.End
	default:
		offset := max(p.oldestUnread(), p.noRecordsBefore())
		return position.Record{Offset: offset, Written: p.oldestUnreadTimestamp()}, offset < p.End
	}
}

// commitsToKafka is false for a member that sets its own offsets and has yet to commit any.
func (c *followedConsumer) commitsToKafka() bool {
	return c.habit.commits != position.NoCommits && (c.habit.reliesOnCommits() || !c.setsOwnOffsets)
}

// reportUncommitted returns nil if the consumer has no limit, or if no record is known to wait.
func (c *followedConsumer) reportUncommitted(p *followedPartition, now time.Time) *Uncommitted {
	o := p.oldest
	if o == nil {
		return nil
	}
	if !o.waits {
		return p.reportHeld(now)
	}
	proofTime := c.grace / 3 // which is timestampProofTime by default
	waited := o.timestamps.leastWait(o.timeline.Window(o.record.Offset), o.record.Written, proofTime, now)
	return &Uncommitted{Offset: o.record.Offset, Waited: Seconds(waited.Seconds()), Cause: c.waitCause(p, waited, now)}
}

// reportHeld counts only up to the last reading of the bounds, since the transaction may have ended.
func (p *followedPartition) reportHeld(now time.Time) *Uncommitted {
	if p.heldSince == 0 || !p.hasFreshBounds(now) {
		return nil
	}
	waited := max(p.At.Sub(p.heldSince.Time(now)), 0)
	return &Uncommitted{Offset: max(p.End, p.Position), Waited: Seconds(waited.Seconds()), Cause: causes.BlockedByTransaction}
}

// waitCause goes by the stage that the oldest record is in.
func (c *followedConsumer) waitCause(p *followedPartition, waited time.Duration, now time.Time) string {
	o := p.oldest
	usualPause := max(c.grace, 2*c.habit.interval, 2*c.habit.period)
	if isMovingOn(o.movedAt, waited, usualPause, now) {
		return causes.TooSlow
	}
	isPolled := o.record.Offset < p.Position
	switch {
	case p.isRepeating():
		return causes.Repeating
	case isPolled && p.Unfinished != nil && p.Unfinished.Finished <= o.record.Offset:
		return causes.RecordStuck
	case isPolled:
		return causes.NotCommitting
	}
	cause := p.stallCause(c.grace, now)
	switch {
	case cause != causes.Buffered:
		return cause
	case isMovingOn(c.workedAt(now), waited, usualPause, now):
		return causes.TooSlow
	default:
		return causes.NotPolling
	}
}

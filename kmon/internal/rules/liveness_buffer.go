package rules

import (
	"time"

	"example.com/kmon/hooks"
	"example.com/kmon/internal/bridge/detail"
	"example.com/kmon/internal/timing"
)

// maxProducedPerPolled is how many records an application is assumed to produce, at
// most, for each record that it has polled.
const maxProducedPerPolled = 10

// A backlog is the records that were in a produce buffer at one moment.
type backlog struct {
	at      time.Time
	records int64
	settled int64 // the client's SettledRecords at that moment
}

func backlogOf(c *hooks.Facts) backlog {
	return backlog{at: c.At, records: c.Sender.BufferedRecords, settled: detail.Of(c).SettledRecords}
}

// settledSince returns how many records have left the buffer since that moment.
func (b backlog) settledSince(c *hooks.Facts) int64 { return detail.Of(c).SettledRecords - b.settled }

// remains reports whether some of the records are still in the buffer.
func (b backlog) remains(c *hooks.Facts) bool {
	return c.Sender.BufferedRecords > 0 && b.settledSince(c) < b.records
}

// shrinks reports whether new records have replaced at most nine in ten of those that left.
func (b backlog) shrinks(c *hooks.Facts) bool {
	return 10*(b.records-c.Sender.BufferedRecords) >= b.settledSince(c)
}

// A followedBuffer is one client's produce buffer, as seen since a step began. The
// zero value is that of a client that did not exist then.
type followedBuffer struct {
	// initial was buffered when the step began. The step may wait for those very
	// records, as ProduceSync does, however many come after them.
	initial backlog
	// beganWithBacklog is set once those records have waited for long enough to count.
	beganWithBacklog bool
	// current is replaced when its records are gone, or when the buffer outgrows it.
	current backlog
	// last is the previous sample.
	last backlog
	// lowest is the least that the buffer has held since the step began.
	lowest backlog
	// shrinkingSince is when the buffer was at its highest, if it has been shrinking
	// from there for long enough to count. Otherwise it is zero.
	shrinkingSince time.Time

	// busyBefore is true for as long as a writer goes on that was already waiting for the
	// buffer before the step began. It may have nothing to do with the step, and may
	// never end.
	busyBefore bool
	// usualRecords is the most that this writer had buffered. More than twice that is
	// taken to be the work of another writer.
	usualRecords int64
}

// followBuffer takes the first sample, for a step that began no sooner than start. w
// is nil if the client has not been producing.
func followBuffer(c *hooks.Facts, w *writer, start time.Time, minAge time.Duration) *followedBuffer {
	b := &followedBuffer{initial: backlogOf(c), lowest: backlogOf(c)}
	if w != nil && w.waitedBefore(start, minAge) {
		b.busyBefore = true
		b.usualRecords = w.highestBefore(start)
	}
	return b
}

// update takes a sample. If the buffer has just drained further, it returns since when
// it has been draining, and otherwise zero. w is nil only if the buffer is empty.
func (b *followedBuffer) update(c *hooks.Facts, w *writer, step stepLimits) time.Time {
	sender := &c.Sender
	moved := b.last.settledSince(c) > 0 || sender.BufferedRecords < b.last.records
	previousLowest := b.lowest
	b.record(c, w, step.minAge)

	// A broker announces how long it will throttle, so a buffer that waits for that is not stuck.
	advancing := moved || detail.Of(c).ThrottledUntil.After(c.At)
	promiseBlocked := !sender.BlockedSince.IsZero()
	if !advancing || sender.BufferedRecords == 0 || promiseBlocked {
		return time.Time{}
	}
	if b.isOld(c, step) && b.current.shrinks(c) && b.shrinkingSince.IsZero() {
		b.shrinkingSince = b.current.at
	}

	since := b.updateInitialBacklog(c, previousLowest, step.minAge)
	mostAwaited := b.initial.records + b.usualRecords + maxProducedPerPolled*step.unfinishedRecords
	if b.busyBefore && b.initial.settledSince(c) > mostAwaited {
		// More records have left than the step can be waiting for. The rest are the other writer's.
		return since
	}
	return timing.Earliest(since, b.laterRecordsDrainingSince(c, w, step))
}

// isOld reports whether the current backlog has waited for long enough to count.
func (b *followedBuffer) isOld(c *hooks.Facts, step stepLimits) bool {
	return c.At.Sub(b.current.at) >= step.minAge
}

// updateInitialBacklog returns since when the backlog that the step began with has
// been draining, or zero.
func (b *followedBuffer) updateInitialBacklog(c *hooks.Facts, previousLowest backlog, minAge time.Duration) time.Time {
	var since time.Time
	if b.initial.remains(c) && c.At.Sub(b.initial.at) >= minAge {
		since = b.initial.at
		b.beganWithBacklog = true
	}
	// However slowly such a backlog shrinks, a Flush that waits for it does end.
	if b.beganWithBacklog && c.Sender.BufferedRecords < previousLowest.records {
		since = timing.Earliest(since, timing.Latest(previousLowest.at, c.At.Add(-minAge)))
	}
	return since
}

// laterRecordsDrainingSince returns since when the buffer would have held up a step
// that produces records of its own, or zero.
func (b *followedBuffer) laterRecordsDrainingSince(c *hooks.Facts, w *writer, step stepLimits) time.Time {
	since := b.shrinkingSince
	// A flush loop that began before a callback did is not that callback's.
	if !b.busyBefore || step.awaitsPoll {
		since = timing.Earliest(since, w.flushLoopSince(step.minAge, c.At))
	}
	isSlow := b.isOld(c, step) || len(c.Brokers.Throttled) > 0
	if isSlow && blocksProduce(&c.Sender) {
		since = timing.Earliest(since, c.Sender.FullSince)
	}
	return since
}

// record brings the backlogs up to date with a sample.
func (b *followedBuffer) record(c *hooks.Facts, w *writer, minAge time.Duration) {
	sender := &c.Sender
	b.last = backlogOf(c)
	if sender.BufferedRecords < b.lowest.records {
		b.lowest = b.last
	}
	if sender.BufferedRecords == 0 {
		b.initial.records = 0
	}
	if sender.BufferedRecords > 2*b.usualRecords || !w.waitedWithin(minAge, c.At) {
		b.busyBefore = false
	}

	grew := sender.BufferedRecords > b.current.records
	if grew || sender.BufferedRecords == 0 || !b.current.shrinks(c) {
		b.shrinkingSince = time.Time{}
	}
	if grew || !b.current.remains(c) {
		b.current = b.last
	}
}

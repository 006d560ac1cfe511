package rules

import (
	"time"

	"example.com/kmon/hooks"
)

// fanOut is how many records an application may produce for each that it has polled.
const fanOut = 10

// A backlog is the records that were in a buffer at one moment.
type backlog struct {
	at      time.Time
	records int64
	settled int64 // the client's count at that moment
}

func backlogOf(c *hooks.Facts) backlog {
	return backlog{at: c.At, records: c.Sender.BufferedRecords, settled: c.Sender.SettledRecords}
}

// remains reports whether some of the records are still in the buffer.
func (b backlog) remains(s *hooks.Sender) bool {
	return s.BufferedRecords > 0 && s.SettledRecords-b.settled < b.records
}

// shrinks reports whether new records have replaced at most nine in ten of
// those that left.
func (b backlog) shrinks(s *hooks.Sender) bool {
	return 10*(b.records-s.BufferedRecords) >= s.SettledRecords-b.settled
}

// A buffer is one client's, as seen since a step began.
type buffer struct {
	// inherited was there when the step began. The step may wait for those very
	// records, as ProduceSync does, however many come after them.
	inherited backlog
	// beganWithBacklog is set once those records have waited for long enough to count.
	beganWithBacklog bool
	// current is taken anew when it is gone, or the buffer outgrows it.
	current backlog
	last    backlog // at the last look
	// lowest is the least that the buffer has held since the step began.
	lowest backlog
	// shrinkingSince is when the buffer was at its highest, if it has been
	// shrinking from there for long enough to count.
	shrinkingSince time.Time

	// busyBefore is set while a writer goes on that kept waiting for the buffer before
	// the step began. It may have nothing to do with the step, and may never end.
	busyBefore bool
	// usual is the most that this writer had buffered. Over twice that is another's doing.
	usual int64
}

// inheritBuffer takes the first look, for a step that began no sooner than start.
func inheritBuffer(c *hooks.Facts, w *writer, start time.Time, minAge time.Duration) *buffer {
	b := &buffer{inherited: backlogOf(c), lowest: backlogOf(c)}
	if w != nil && w.waitedBefore(start, minAge) {
		b.busyBefore = true
		b.usual = w.highestBefore(start)
	}
	return b
}

// see returns since when the buffer has been draining, if it has just drained further.
func (b *buffer) see(c *hooks.Facts, w *writer, step waiter) (since time.Time) {
	s := &c.Sender
	minAge := step.minAge
	moved := s.SettledRecords > b.last.settled || s.BufferedRecords < b.last.records
	lowest := b.lowest
	b.follow(c, w, minAge)

	// The pause of a quota is announced, and a buffer that waits it out is on its way.
	advancing := moved || s.ThrottledUntil.After(c.At)
	if !advancing || s.BufferedRecords == 0 || !s.BlockedSince.IsZero() {
		return time.Time{}
	}
	old := c.At.Sub(b.current.at) >= minAge
	if old && b.current.shrinks(s) && b.shrinkingSince.IsZero() {
		b.shrinkingSince = b.current.at
	}

	if b.inherited.remains(s) && c.At.Sub(b.inherited.at) >= minAge {
		since = b.inherited.at
		b.beganWithBacklog = true
	}
	// However slowly such a backlog shrinks, a Flush that waits for it does end.
	if b.beganWithBacklog && s.BufferedRecords < lowest.records {
		since = earliest(since, latest(lowest.at, c.At.Add(-minAge)))
	}
	mostAwaited := b.inherited.records + b.usual + fanOut*step.inHand
	if b.busyBefore && s.SettledRecords-b.inherited.settled > mostAwaited {
		return since
	}
	since = earliest(since, b.shrinkingSince)
	// Turns that began before a callback did are not that callback's.
	if !b.busyBefore || step.awaitsPoll {
		since = earliest(since, w.takingTurnsFor(minAge, c.At))
	}
	if blocksProduce(s) && (old || len(c.Brokers.Throttled) > 0) {
		since = earliest(since, s.FullSince)
	}
	return since
}

func (b *buffer) follow(c *hooks.Facts, w *writer, minAge time.Duration) {
	s := &c.Sender
	b.last = backlogOf(c)
	if s.BufferedRecords < b.lowest.records {
		b.lowest = b.last
	}
	if s.BufferedRecords == 0 {
		b.inherited.records = 0
	}
	if s.BufferedRecords > 2*b.usual || !w.waitedWithin(minAge, c.At) {
		b.busyBefore = false
	}

	grew := s.BufferedRecords > b.current.records
	if grew || s.BufferedRecords == 0 || !b.current.shrinks(s) {
		b.shrinkingSince = time.Time{}
	}
	if grew || !b.current.remains(s) {
		b.current = b.last
	}
}

package rules

import (
	"time"

	"example.com/kmon/hooks"
)

// flushes follows the produce buffers that one step may be waiting for, and adds
// up the time in which one of them drained. Nothing shows a call of Flush, so a
// buffer counts only while it would keep one waiting. Traffic that merely flows
// beside a hung step does not: its records leave the buffer at once, or are
// replaced as they leave.
type flushes struct {
	// minAge is how long records must have waited to be a backlog.
	minAge  time.Duration
	buffers map[string]*buffer // by client

	// draining is that time, between the step's hungSince and countedTo.
	draining  time.Duration
	countedTo time.Time
	last      step
}

// newFlushes begins with the records that are buffered when the step does.
func newFlushes(s step, clients []hooks.Facts, minAge time.Duration) *flushes {
	f := &flushes{minAge: minAge, buffers: map[string]*buffer{}, last: s}
	for i := range clients {
		if c := &clients[i]; c.Sender.BufferedRecords > 0 {
			f.buffers[c.Name] = &buffer{inherited: backlogOf(c)}
		}
	}
	return f
}

// follows reports whether s is the step of the last look. Its start moves when
// the process is suspended.
func (f *flushes) follows(s step) bool {
	return f != nil && (s.finding.Since.Equal(f.last.finding.Since) || s.resumedAt.After(f.last.resumedAt))
}

func (f *flushes) see(s step, clients []hooks.Facts) {
	switch {
	case s.resumedAt.After(f.last.resumedAt):
		f.countedTo = s.at // the step's own clock has left that time out already
	case s.hungSince.After(f.last.hungSince):
		f.draining = max(f.draining-s.hungSince.Sub(f.last.hungSince), 0)
	}
	if s.hungSince.IsZero() {
		s.hungSince = latest(f.last.hungSince, s.finding.Since)
	}
	f.last = s

	var since time.Time
	for i := range clients {
		c := &clients[i]
		if f.buffers[c.Name] == nil && c.Sender.BufferedRecords > 0 {
			f.buffers[c.Name] = new(buffer)
		}
		if b := f.buffers[c.Name]; b != nil {
			since = earliest(since, b.see(c, f.minAge))
		}
	}
	if !since.IsZero() {
		f.draining += max(s.at.Sub(latest(since, f.countedTo, s.hungSince)), 0)
		f.countedTo = s.at
	}
}

func latest(first time.Time, others ...time.Time) time.Time {
	for _, t := range others {
		if t.After(first) {
			first = t
		}
	}
	return first
}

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
	// current is taken anew when it is gone, or the buffer outgrows it.
	current backlog
	last    backlog // at the last look
	// shrinkingSince is when the buffer was at its highest, if it has been
	// shrinking from there for long enough to count.
	shrinkingSince time.Time
}

// see returns since when the buffer has been draining, if it has just drained further.
func (b *buffer) see(c *hooks.Facts, minAge time.Duration) (since time.Time) {
	s := &c.Sender
	moved := s.SettledRecords > b.last.settled || s.BufferedRecords < b.last.records
	b.last = backlogOf(c)

	if !b.inherited.remains(s) {
		b.inherited = backlog{}
	}
	grew := s.BufferedRecords > b.current.records
	if grew || s.BufferedRecords == 0 || !b.current.shrinks(s) {
		b.shrinkingSince = time.Time{}
	}
	if grew || !b.current.remains(s) {
		b.current = backlogOf(c)
	}

	// The pause of a quota is announced, and a buffer that waits it out is on its way.
	advancing := moved || s.ThrottledUntil.After(c.At)
	if !advancing || s.BufferedRecords == 0 || !s.BlockedSince.IsZero() {
		return time.Time{}
	}
	old := c.At.Sub(b.current.at) >= minAge
	if old && b.current.shrinks(s) && b.shrinkingSince.IsZero() {
		b.shrinkingSince = b.current.at
	}
	since = b.shrinkingSince
	if c.At.Sub(b.inherited.at) >= minAge {
		since = earliest(since, b.inherited.at)
	}
	if blocksProduce(s) && (old || len(c.Brokers.Throttled) > 0) {
		since = earliest(since, s.FullSince)
	}
	return since
}

// blocksProduce reports whether a call of Produce waits for room. franz-go counts
// its record as buffered, which is the only way past a limit.
func blocksProduce(s *hooks.Sender) bool {
	overRecords := s.MaxBufferedRecords > 0 && s.BufferedRecords > s.MaxBufferedRecords
	overBytes := s.MaxBufferedBytes > 0 && s.BufferedBytes > s.MaxBufferedBytes
	return overRecords || overBytes
}

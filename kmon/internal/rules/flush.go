package rules

import (
	"time"

	"example.com/kmon/hooks"
)

// flushes follows the produce buffers that one step may be waiting for. Nothing
// shows a call of Flush, so a buffer counts only while it behaves as it would
// under one that is going to end. Traffic that merely flows beside a hung step
// does not: its records leave the buffer at once, or are replaced as they leave.
type flushes struct {
	// minAge is how long records must have waited to be a backlog.
	minAge  time.Duration
	buffers map[string]*buffer // by client
}

// newFlushes begins with the records that are buffered when the step does.
func newFlushes(clients []hooks.Facts, minAge time.Duration) *flushes {
	f := &flushes{minAge: minAge, buffers: map[string]*buffer{}}
	for i := range clients {
		if c := &clients[i]; c.Sender.BufferedRecords > 0 {
			f.buffers[c.Name] = &buffer{inherited: backlogOf(c)}
		}
	}
	return f
}

func (f *flushes) see(clients []hooks.Facts) {
	for i := range clients {
		c := &clients[i]
		b := f.buffers[c.Name]
		if b == nil && c.Sender.BufferedRecords > 0 {
			b = new(buffer)
			f.buffers[c.Name] = b
		}
		if b != nil {
			b.see(c, f.minAge)
		}
	}
}

// advancedAt returns when a buffer last drained, or the zero time.
func (f *flushes) advancedAt() (last time.Time) {
	for _, b := range f.buffers {
		if b.advancedAt.After(last) {
			last = b.advancedAt
		}
	}
	return last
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

// maxRefills is how often a buffer may fill up again and still count. franz-go
// runs up to three callbacks in one step that each may flush, while a producer
// that writes in bursts would otherwise excuse a hung step for ever.
const maxRefills = 2

// A buffer is one client's, as seen since a step began.
type buffer struct {
	// inherited was there when the step began. The step may wait for those very
	// records, as ProduceSync does, however many come after them.
	inherited backlog
	// current is taken anew when it is gone, or the buffer outgrows it.
	current backlog
	last    backlog // at the last look

	draining   bool // the buffer has counted as draining since it last filled up
	refills    int
	advancedAt time.Time
}

func (b *buffer) see(c *hooks.Facts, minAge time.Duration) {
	s := &c.Sender
	moved := s.SettledRecords > b.last.settled || s.BufferedRecords < b.last.records
	b.last = backlogOf(c)

	if !b.inherited.remains(s) {
		b.inherited = backlog{}
	}
	filled := s.BufferedRecords > b.current.records
	if b.draining && (filled || s.BufferedRecords == 0 || !b.current.shrinks(s)) {
		b.draining = false
		b.refills++
	}
	if filled || !b.current.remains(s) {
		b.current = backlogOf(c)
	}

	// The pause of a quota is announced, and a buffer that waits it out is on its way.
	advancing := moved || s.ThrottledUntil.After(c.At)
	if !advancing || s.BufferedRecords == 0 || !s.BlockedSince.IsZero() {
		return
	}
	if c.At.Sub(b.current.at) >= minAge && b.current.shrinks(s) && b.refills <= maxRefills {
		b.draining = true
	}
	if b.draining || b.inherited.records > 0 && c.At.Sub(b.inherited.at) >= minAge {
		b.advancedAt = c.At
	}
}

package rules

import (
	"time"

	"example.com/kmon/hooks"
)

// flushes follows the produce buffers that one step may be waiting for, and adds
// up the time in which one of them drained. Nothing shows a call of Flush, so a
// buffer counts only while it would keep one waiting. Traffic that merely flows
// beside a hung step does not: its records leave the buffer at once, or are
// replaced as they leave, or their writer was at it before the step began.
type flushes struct {
	waiter
	buffers map[string]*buffer // by client

	// draining is that time, between the step's hungSince and countedTo.
	draining  time.Duration
	countedTo time.Time
	last      step
}

// A waiter is what a buffer needs to know of a step.
type waiter struct {
	// minAge is how long records must have waited to be a backlog.
	minAge time.Duration
	// inHand is the most records that the step's client held in its first minAge.
	inHand int64
	// awaitsPoll is set while the step waits for the work on those records.
	awaitsPoll bool
}

// newFlushes begins with the records that are buffered when the step does.
func newFlushes(s step, clients []hooks.Facts, all writers, minAge time.Duration) *flushes {
	f := &flushes{waiter: waiter{minAge: minAge}, buffers: map[string]*buffer{}, last: s}
	for i := range clients {
		c := &clients[i]
		f.buffers[c.Name] = inheritBuffer(c, all[c.Name], s.earliestStart, minAge)
	}
	return f
}

// follows reports whether s is the step of the last look. Its start moves when
// the process is suspended.
func (f *flushes) follows(s step) bool {
	return f != nil && (s.finding.Since.Equal(f.last.finding.Since) || s.resumedAt.After(f.last.resumedAt))
}

func (f *flushes) see(s step, clients []hooks.Facts, all writers) {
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
	f.awaitsPoll = s.awaitsPoll
	if s.at.Sub(s.finding.Since) <= f.minAge {
		f.inHand = max(f.inHand, s.inHand)
	}

	var since time.Time
	for i := range clients {
		c := &clients[i]
		if f.buffers[c.Name] == nil {
			f.buffers[c.Name] = new(buffer)
		}
		since = earliest(since, f.buffers[c.Name].see(c, all[c.Name], f.waiter))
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

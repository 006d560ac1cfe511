package rules

import (
	"time"

	"example.com/kmon/hooks"
	"example.com/kmon/internal/timing"
)

// A drainTimer adds up the time in which one step may have been waiting for a produce
// buffer that was draining. That time does not count towards a hang.
//
// kmon cannot see a call of Flush, so a buffer counts only while it would keep such a
// call waiting. Traffic that merely flows beside a hung step does not count: its records
// leave the buffer at once, or are replaced as they leave, or come from a writer that
// was already busy before the step began.
type drainTimer struct {
	step    stepLimits
	buffers map[string]*followedBuffer // by client name

	// draining is the total, between the step's hungSince and countedTo.
	draining  time.Duration
	countedTo time.Time
	// last is the previous sample. After the first update its hungSince is never zero.
	last step
}

// stepLimits is what a followedBuffer needs to know about the step.
type stepLimits struct {
	// minAge is how long records must have waited in a buffer to count as a backlog.
	minAge time.Duration
	// unfinishedRecords is the most that the step's client had in the step's first minAge.
	unfinishedRecords int64
	// awaitsPoll is true while the step waits for the work on those records.
	awaitsPoll bool
}

// newDrainTimer starts from the records that are buffered when a step is first seen.
func newDrainTimer(s step, clients []hooks.Facts, all writers, minAge time.Duration) *drainTimer {
	t := &drainTimer{step: stepLimits{minAge: minAge}, buffers: map[string]*followedBuffer{}, last: s}
	for i := range clients {
		c := &clients[i]
		t.buffers[c.Name] = followBuffer(c, all[c.Name], s.earliestStart, minAge)
	}
	return t
}

// follows reports whether s is a later sample of the same step. A step's start moves
// when the process is suspended, so a different start then proves nothing.
func (t *drainTimer) follows(s step) bool {
	return s.since.Equal(t.last.since) || s.resumedAt.After(t.last.resumedAt)
}

func (t *drainTimer) update(s step, clients []hooks.Facts, all writers) {
	switch {
	case s.resumedAt.After(t.last.resumedAt):
		// The step's own times already leave the suspension out.
		t.countedTo = s.at
	case s.hungSince.After(t.last.hungSince):
		// The step has made progress, and the draining before that no longer matters.
		t.draining = max(t.draining-s.hungSince.Sub(t.last.hungSince), 0)
	}
	if s.hungSince.IsZero() {
		s.hungSince = timing.Latest(t.last.hungSince, s.since)
	}
	t.last = s
	t.step.awaitsPoll = s.awaitsPoll
	if s.at.Sub(s.since) <= t.step.minAge {
		t.step.unfinishedRecords = max(t.step.unfinishedRecords, s.unfinishedRecords)
	}

	drainingSince := t.updateBuffers(clients, all)
	if !drainingSince.IsZero() {
		uncountedSince := timing.Latest(drainingSince, t.countedTo, s.hungSince)
		t.draining += max(s.at.Sub(uncountedSince), 0)
		t.countedTo = s.at
	}
}

// updateBuffers returns the earliest time since which a buffer has been draining, or zero.
func (t *drainTimer) updateBuffers(clients []hooks.Facts, all writers) time.Time {
	var earliest time.Time
	for i := range clients {
		c := &clients[i]
		if t.buffers[c.Name] == nil {
			t.buffers[c.Name] = new(followedBuffer) // the client is newer than the step
		}
		drainingSince := t.buffers[c.Name].update(c, all[c.Name], t.step)
		earliest = timing.Earliest(earliest, drainingSince)
	}
	return earliest
}

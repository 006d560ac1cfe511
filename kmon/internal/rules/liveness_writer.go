package rules

import (
	"time"

	"example.com/kmon/hooks"
	"example.com/kmon/internal/bridge/detail"
)

const (
	// slowFor is how long a buffer counts as slow after records have waited in it.
	slowFor = 5 * time.Second
	// minSampleGap is the least time between two samples of a writer. A Report can cause
	// an evaluation at any moment, and any record outlasts two that are close together.
	minSampleGap = 900 * time.Millisecond
)

// A writer is the application's side of one client's produce buffer. It is followed at
// all times, so that a step can tell what began with it from what went on before.
//
// A writer waits for the buffer if Produce blocks, or if it is in lockstep with a slow
// broker: it adds records as soon as the earlier ones have left, and no sooner, as a
// loop around Flush or ProduceSync does.
type writer struct {
	// last is the previous sample.
	last backlog
	// highest is the largest backlog so far, and previousHighest was the largest before it.
	highest, previousHighest backlog
	// slowAt is when records last outlasted a sample, or waited for a throttle.
	slowAt time.Time
	// waitedAt is when the writer was last seen to wait for the buffer.
	waitedAt time.Time
	// blockedSince is since when Produce has been blocking, or zero.
	blockedSince time.Time
	// lockstepSince is since when the writer has been in lockstep, or zero.
	lockstepSince time.Time
	// refilledAt is when it last added records in lockstep, in a run of such refills
	// that began at refillsSince.
	refillsSince, refilledAt time.Time
}

// writers are by client name.
type writers map[string]*writer

// next returns the writers after another sample. It drops those that have no records
// and have not waited for the buffer within ttl.
func (all writers) next(clients []hooks.Facts, ttl time.Duration) writers {
	var next writers
	for i := range clients {
		c := &clients[i]
		w := all[c.Name]
		if c.Sender.BufferedRecords == 0 && !w.waitedWithin(ttl, c.At) {
			continue
		}
		if w == nil {
			w = &writer{last: backlog{at: c.At.Add(-minSampleGap), settled: detail.Of(c).SettledRecords}}
		}
		if c.At.Sub(w.last.at) >= minSampleGap {
			w.followLockstep(c, ttl)
			w.followBlocking(c)
		}
		if next == nil {
			next = writers{}
		}
		next[c.Name] = w
	}
	return next
}

func (w *writer) followLockstep(c *hooks.Facts, ttl time.Duration) {
	sender := &c.Sender
	remaining := max(w.last.records-w.last.settledSince(c), 0)
	added := sender.BufferedRecords > remaining
	if remaining > 0 || detail.Of(c).ThrottledUntil.After(w.last.at) {
		w.slowAt = c.At
	}
	w.last = backlogOf(c)
	if w.last.records > w.highest.records {
		w.previousHighest = w.highest
		w.highest = w.last
	}

	addedWithoutWaiting := added && remaining > 0
	if addedWithoutWaiting || sender.BufferedRecords == 0 || c.At.Sub(w.slowAt) > slowFor {
		w.lockstepSince = time.Time{}
		return
	}
	if added && w.waitedWithin(slowFor, c.At) {
		if c.At.Sub(w.refilledAt) > ttl {
			w.refillsSince = c.At
		}
		w.refilledAt = c.At
	}
	w.waitedAt = c.At
	if w.lockstepSince.IsZero() {
		w.lockstepSince = c.At
	}
}

func (w *writer) followBlocking(c *hooks.Facts) {
	sender := &c.Sender
	if sender.FullSince.IsZero() {
		w.blockedSince = time.Time{}
	}
	if blocksProduce(sender) {
		w.blockedSince = sender.FullSince
		w.waitedAt = c.At
	}
}

// waitedWithin reports whether the writer has waited for the buffer in the last d. It
// is false for a nil writer.
func (w *writer) waitedWithin(d time.Duration, now time.Time) bool {
	return w != nil && now.Sub(w.waitedAt) <= d
}

// waitedBefore reports whether the writer's present waiting began before start. A single
// backlog that is younger than minAge is no sign of that.
func (w *writer) waitedBefore(start time.Time, minAge time.Duration) bool {
	blocked := !w.blockedSince.IsZero() && w.blockedSince.Before(start)
	refilled := w.refillsSince.Before(start) && start.Sub(w.refilledAt) <= minAge
	longInLockstep := !w.lockstepSince.IsZero() && start.Sub(w.lockstepSince) >= minAge
	return blocked || refilled || longInLockstep
}

// highestBefore returns the largest backlog before a step's start. That leaves out what
// the step itself has added by the time that it is first seen.
func (w *writer) highestBefore(start time.Time) int64 {
	if w.highest.at.Before(start) {
		return w.highest.records
	}
	return w.previousHighest.records
}

// flushLoopSince returns since when the writer has been in lockstep, if that is at least
// minAge and it has refilled the buffer in that time. Otherwise it returns zero.
func (w *writer) flushLoopSince(minAge time.Duration, now time.Time) time.Time {
	if !w.refilledAt.After(w.lockstepSince) || now.Sub(w.lockstepSince) < minAge {
		return time.Time{}
	}
	return w.lockstepSince
}

// blocksProduce reports whether a call of Produce is waiting for room in the buffer.
// franz-go counts the waiting record as buffered, which is the only way past a limit.
func blocksProduce(s *hooks.Sender) bool {
	overRecords := s.MaxBufferedRecords > 0 && s.BufferedRecords > s.MaxBufferedRecords
	overBytes := s.MaxBufferedBytes > 0 && s.BufferedBytes > s.MaxBufferedBytes
	return overRecords || overBytes
}

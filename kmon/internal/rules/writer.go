package rules

import (
	"time"

	"example.com/kmon/hooks"
)

const (
	// slowFor is how long a buffer counts as slow after records have waited in it.
	slowFor = 5 * time.Second
	// lookGap is the least time between two looks at a writer. A Report can bring
	// one at any moment, and any record outlasts two that are close together.
	lookGap = 900 * time.Millisecond
)

// A writer is the application's side of one client's produce buffer. It is followed
// at all times, so that a step can tell what began with it from what went on before.
//
// It waits for the buffer if Produce blocks, or if it takes turns with a slow broker:
// it adds records as soon as those before them have left, and no sooner, as a loop
// around Flush or ProduceSync does.
type writer struct {
	last backlog
	// highest is the largest backlog so far, and nextHighest was the largest before it.
	highest, nextHighest backlog
	slowAt               time.Time // records last outlasted a look, or waited for a quota
	waitedAt             time.Time
	// blockedSince is since when Produce has been blocking, or zero.
	blockedSince time.Time
	// turnsSince is since when it has been taking turns, or zero.
	turnsSince time.Time
	// refilledAt is when it last added records in its turn, in a run of such
	// times that began at refillsSince.
	refillsSince, refilledAt time.Time
}

// writers are by client.
type writers map[string]*writer

// next returns the writers after another look. It leaves out those that have no
// records and have not waited for as long as memory.
func (all writers) next(clients []hooks.Facts, memory time.Duration) (next writers) {
	for i := range clients {
		c := &clients[i]
		w := all[c.Name]
		if c.Sender.BufferedRecords == 0 && !w.waitedWithin(memory, c.At) {
			continue
		}
		if w == nil {
			w = &writer{last: backlog{at: c.At.Add(-lookGap), settled: c.Sender.SettledRecords}}
		}
		if c.At.Sub(w.last.at) >= lookGap {
			w.followTurns(c, memory)
			w.followBlocks(c)
		}
		if next == nil {
			next = writers{}
		}
		next[c.Name] = w
	}
	return next
}

func (w *writer) followTurns(c *hooks.Facts, memory time.Duration) {
	s := &c.Sender
	remaining := max(w.last.records-(s.SettledRecords-w.last.settled), 0)
	added := s.BufferedRecords > remaining
	if remaining > 0 || s.ThrottledUntil.After(w.last.at) {
		w.slowAt = c.At
	}
	w.last = backlogOf(c)
	if w.last.records > w.highest.records {
		w.highest, w.nextHighest = w.last, w.highest
	}

	outOfTurn := added && remaining > 0
	if outOfTurn || s.BufferedRecords == 0 || c.At.Sub(w.slowAt) > slowFor {
		w.turnsSince = time.Time{}
		return
	}
	if added && w.waitedWithin(slowFor, c.At) {
		if c.At.Sub(w.refilledAt) > memory {
			w.refillsSince = c.At
		}
		w.refilledAt = c.At
	}
	w.waitedAt = c.At
	if w.turnsSince.IsZero() {
		w.turnsSince = c.At
	}
}

func (w *writer) followBlocks(c *hooks.Facts) {
	s := &c.Sender
	if s.FullSince.IsZero() {
		w.blockedSince = time.Time{}
	}
	if blocksProduce(s) {
		w.blockedSince = s.FullSince
		w.waitedAt = c.At
	}
}

// waitedWithin is false for a nil writer.
func (w *writer) waitedWithin(d time.Duration, now time.Time) bool {
	return w != nil && now.Sub(w.waitedAt) <= d
}

// waitedBefore reports whether the writer's present waiting began before start.
// One backlog that is younger than minAge is no sign of that.
func (w *writer) waitedBefore(start time.Time, minAge time.Duration) bool {
	blocked := !w.blockedSince.IsZero() && w.blockedSince.Before(start)
	refilled := w.refillsSince.Before(start) && start.Sub(w.refilledAt) <= minAge
	inLongTurn := !w.turnsSince.IsZero() && start.Sub(w.turnsSince) >= minAge
	return blocked || refilled || inLongTurn
}

// highestBefore leaves out what a step has added by the time of its first look.
func (w *writer) highestBefore(start time.Time) int64 {
	if w.highest.at.Before(start) {
		return w.highest.records
	}
	return w.nextHighest.records
}

// takingTurnsFor returns since when the writer has taken one turn after another,
// if that is at least d.
func (w *writer) takingTurnsFor(d time.Duration, now time.Time) time.Time {
	if !w.refilledAt.After(w.turnsSince) || now.Sub(w.turnsSince) < d {
		return time.Time{}
	}
	return w.turnsSince
}

// blocksProduce reports whether a call of Produce waits for room. franz-go counts
// its record as buffered, which is the only way past a limit.
func blocksProduce(s *hooks.Sender) bool {
	overRecords := s.MaxBufferedRecords > 0 && s.BufferedRecords > s.MaxBufferedRecords
	overBytes := s.MaxBufferedBytes > 0 && s.BufferedBytes > s.MaxBufferedBytes
	return overRecords || overBytes
}

package rules

import (
	"fmt"
	"time"

	"example.com/kmon/hooks"
	"example.com/kmon/internal/timing"
	"example.com/kmon/kmon/internal/finding"
)

// stuckThreshold is the usual Probe.FailsAfter.
func stuckThreshold(t finding.Thresholds) time.Duration { return t.Stuck }

// liveness decides whether restarting the process would help. A finding needs only a
// lack of progress, but a restart needs proof of a hang.
//
// The definitions say which findings can fail the probe, and which faults in Kafka
// excuse them. What is left to rule out here is that the application is waiting for a
// produce buffer that is slowly draining.
type liveness struct {
	grace time.Duration

	// drainTimers has an entry for each hang of the last evaluation.
	drainTimers map[finding.Key]*drainTimer
	writers     writers
}

// failure returns why the process should be restarted, or "". It must be called at
// every evaluation, since it follows the clients' buffers over time.
func (l *liveness) failure(clients []hooks.Facts, hangs []finding.Hang[*client]) string {
	l.followBuffers(clients, hangs)
	for _, hang := range hangs {
		if !hang.Reported || hang.Excused || hang.HungSince.IsZero() {
			continue
		}
		f := hang.Finding
		hungFor := hang.Input.age(hang.HungSince) - l.drainTimers[finding.KeyOf(f)].draining
		if hungFor >= hang.FailsAfter {
			return fmt.Sprintf("%s in client %q for %v", f.Code, f.Client, hang.Input.age(f.Since).Round(time.Second))
		}
	}
	return ""
}

// followBuffers follows every client's produce buffer for each hang, since a callback
// often flushes a client other than its own.
func (l *liveness) followBuffers(clients []hooks.Facts, hangs []finding.Hang[*client]) {
	l.writers = l.writers.next(clients, l.grace)
	timers := map[finding.Key]*drainTimer{}
	for _, hang := range hangs {
		key := finding.KeyOf(hang.Finding)
		step := stepOf(hang)
		timer := l.drainTimers[key]
		if timer == nil || !timer.follows(step) {
			timer = newDrainTimer(step, clients, l.writers, min(l.grace, hang.FailsAfter/2))
		}
		timer.update(step, clients, l.writers)
		timers[key] = timer
	}
	l.drainTimers = timers
}

// A step is one sample of a piece of the application's work that has not ended: a
// callback, a promise, or the processing of a poll.
type step struct {
	// at and resumedAt are those of its client's facts.
	at, resumedAt time.Time
	// since is when the step was first seen to be under way.
	since time.Time
	// earliestStart is at or before since. A member's step may have begun just after
	// one heartbeat, and show only at the next.
	earliestStart time.Time
	// hungSince is since when its client has shown no progress. It is zero while that
	// proves nothing.
	hungSince time.Time
	// unfinishedRecords is at most how many polled records its client has yet to finish.
	unfinishedRecords int64
	// awaitsPoll is true if the step waits for the work on those records.
	awaitsPoll bool
}

func stepOf(hang finding.Hang[*client]) step {
	c := hang.Input
	s := step{
		at:            c.At,
		resumedAt:     c.ResumedAt,
		since:         hang.Finding.Since,
		earliestStart: hang.Finding.Since,
		hungSince:     hang.HungSince,
		awaitsPoll:    hang.AwaitsPoll,
	}
	if c.Member != nil {
		s.earliestStart = timing.Earliest(s.since, c.Member.AcceptedAt)
	}
	s.unfinishedRecords = c.details().RecordsInHand
	return s
}

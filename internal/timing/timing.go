// Package timing holds the default thresholds, and the small pieces of
// bookkeeping about time that several packages need. It never reads the clock.
package timing

import (
	"math"
	"time"
)

const (
	// DefaultGrace is the grace period: how long a fault must last to be reported.
	DefaultGrace = 30 * time.Second
	// DefaultStuck is the stuck threshold: how long work may make no progress
	// before it counts as hung.
	DefaultStuck = 5 * time.Minute

	// Forever is the longest duration.
	Forever = time.Duration(math.MaxInt64)
)

// SamplePeriod returns how often clients are sampled and evaluated: a tenth of the
// grace period, from 10 ms to 1 s.
func SamplePeriod(grace time.Duration) time.Duration {
	return min(max(grace/10, 10*time.Millisecond), time.Second)
}

// Latest returns the latest of the times, or the zero time if there are none.
func Latest(times ...time.Time) (latest time.Time) {
	for _, t := range times {
		if t.After(latest) {
			latest = t
		}
	}
	return latest
}

// Earliest returns the earlier of two times. A zero time stands for "never", so
// the result is zero only if both are.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() {
		return b
	}
	if b.IsZero() || !b.Before(a) {
		return a
	}
	return b
}

// HoldSince keeps *since at the time when a condition became true, and at zero
// while it is false. It is called each time that the condition is looked at.
func HoldSince(since *time.Time, holds bool, now time.Time) {
	if !holds {
		*since = time.Time{}
	} else if since.IsZero() {
		*since = now
	}
}

// Age returns the time from since to now, or 0 if since is zero.
func Age(since, now time.Time) time.Duration {
	if since.IsZero() {
		return 0
	}
	return now.Sub(since)
}

// Postponed returns t moved on by d, but not past now. A zero time stays zero.
func Postponed(t time.Time, d time.Duration, now time.Time) time.Time {
	if t.IsZero() {
		return t
	}
	return Earliest(t.Add(d), now)
}

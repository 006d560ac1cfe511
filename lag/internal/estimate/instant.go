package estimate

import "time"

// An Instant is a time that is only compared with other Instants. It takes a third
// of the memory of a time.Time, which matters because each partition's history
// holds many. The zero Instant stands for the zero time. All others are positive, so
// the later of two is always the greater.
type Instant time.Duration

// origin is what Instants count from. It has a monotonic clock reading, so Instants
// ignore steps of the wall clock.
var origin = time.Now()

// atOrigin is the Instant of origin. It leaves room for a test's virtual time, which lies decades before.
const atOrigin = Instant(100 * 365 * 24 * time.Hour)

// InstantOf converts a time.
func InstantOf(t time.Time) Instant {
	if t.IsZero() {
		return 0
	}
	return atOrigin.Add(t.Sub(origin))
}

// Time converts i back, given any time to count from.
func (i Instant) Time(now time.Time) time.Time {
	if i == 0 {
		return time.Time{}
	}
	return now.Add(i.Sub(InstantOf(now)))
}

// Postponed returns i moved on by d, but not past now. The zero Instant stays zero.
func (i Instant) Postponed(d time.Duration, now Instant) Instant {
	if i == 0 {
		return 0
	}
	return min(i.Add(d), now)
}

// Hold keeps i at the time when a condition became true, and at zero while it is false.
func (i *Instant) Hold(holds bool, now time.Time) {
	if !holds {
		*i = 0
	} else if *i == 0 {
		*i = InstantOf(now)
	}
}

// Add returns the Instant that is d later.
func (i Instant) Add(d time.Duration) Instant { return i + Instant(d) }

// Sub returns the time from earlier to i.
func (i Instant) Sub(earlier Instant) time.Duration { return time.Duration(i - earlier) }

// A point is the value of an offset or a backlog at one time.
type point struct {
	value int64
	at    Instant // zero if the point is not set
}

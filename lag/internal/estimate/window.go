package estimate

import "time"

// A Window is the time within which a record was written: after the last reading
// of the log end that did not include it, and before the first that did.
type Window struct {
	before    observedEnd
	after     observedEnd
	hasBefore bool // false if the record is older than the Timeline
	hasAfter  bool // false if the record has not been seen to exist
}

// AtMost reports whether both of the window's bounds are known, and at most d apart.
func (w Window) AtMost(d time.Duration) bool {
	return w.hasBefore && w.hasAfter && w.after.firstSeen-w.before.lastSeen <= d.Milliseconds()
}

// FirstSeen returns when the record was first seen to exist, if it has been.
func (w Window) FirstSeen() (at time.Time, seen bool) {
	if !w.hasAfter {
		return time.Time{}, false
	}
	return time.UnixMilli(w.after.firstSeen), true
}

// LastMissing returns when the record was last seen not to exist, if it has been.
func (w Window) LastMissing() (at time.Time, seen bool) {
	if !w.hasBefore {
		return time.Time{}, false
	}
	return time.UnixMilli(w.before.lastSeen), true
}

// linger allows for a record being stamped before its producer sends it.
const linger = time.Second

// Admits reports whether a timestamp can be the time at which the record was written.
func (w Window) Admits(timestamp time.Time) bool {
	if timestamp.IsZero() || !w.hasAfter || timestamp.UnixMilli() > w.after.firstSeen {
		return false
	}
	return !w.hasBefore || timestamp.Add(linger).UnixMilli() >= w.before.lastSeen
}

// LimitError returns the time nearest to written that is within tolerance of both
// of the window's bounds, and so of the true time. The window must be
// [Window.AtMost] twice the tolerance.
func (w Window) LimitError(written time.Time, tolerance time.Duration) time.Time {
	earliest := w.after.firstSeen - tolerance.Milliseconds()
	latest := w.before.lastSeen + tolerance.Milliseconds()
	return time.UnixMilli(min(max(written.UnixMilli(), earliest), latest))
}

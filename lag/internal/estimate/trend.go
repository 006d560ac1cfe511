package estimate

import "time"

// TrendSpan is the usual span for [Trend.Observe]. A rise must last for three
// spans, so it takes 5 min to show.
const TrendSpan = 100 * time.Second

// A Trend tells whether a backlog keeps growing. Fetches, commits and sampling
// all make a healthy backlog a sawtooth, whose peaks say little. So a Trend cuts
// time into spans, and compares only the lowest backlog of each.
type Trend struct {
	spanBegan   Instant // of the span under way; zero before the first reading
	low         point   // the lowest backlog of the span under way
	previousLow point   // that of the span before; not set during the first span
	riseBegan   Instant // the time of the last low that was not above the one before it
	rises       int32   // how many finished spans in a row had a higher low than the one before
	longEnough  bool    // whether riseBegan was at least three spans before the last reading
}

// Observe takes the backlog at a time. Readings should be less than a span apart.
// A reading that comes more than three spans after the present span began starts
// the Trend again, since the backlog may have drained in between.
func (t *Trend) Observe(backlog int64, at time.Time, span time.Duration) {
	now := point{value: backlog, at: InstantOf(at)}
	spanAge := now.at.Sub(t.spanBegan)
	switch {
	case t.spanBegan == 0 || spanAge > 3*span:
		*t = Trend{spanBegan: now.at, low: now}
	case spanAge >= span:
		t.beginSpan(now)
	case backlog <= t.low.value:
		t.low = now
	}
	t.longEnough = now.at.Sub(t.riseBegan) >= 3*span
}

// beginSpan finishes the span under way, and begins the next with its first reading.
func (t *Trend) beginSpan(first point) {
	if t.previousLow.at != 0 && t.low.value > t.previousLow.value {
		t.rises++
	} else {
		t.rises = 0
		t.riseBegan = t.low.at
	}
	t.spanBegan = first.at
	t.previousLow = t.low
	t.low = first
}

// Rising reports whether the lows have risen for three spans: in the last two that
// are finished, and so far in the present one.
func (t *Trend) Rising() bool {
	stillRising := t.low.value > t.previousLow.value
	return t.rises >= 2 && t.longEnough && stillRising
}

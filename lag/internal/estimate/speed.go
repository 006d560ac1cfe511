package estimate

import "time"

// speedSpan is how often a Speed moves the start of its window forward.
const speedSpan = time.Minute

// A Speed is how fast an offset has moved over the last one to two minutes.
type Speed struct {
	windowStart point // the speed is measured from here to latest
	nextStart   point // replaces windowStart once it is speedSpan old
	latest      point
}

// Observe takes the offset at a time. An offset that goes back, as after a seek,
// starts the measurement again, so a speed is never negative.
func (s *Speed) Observe(offset int64, at time.Time) {
	now := point{value: offset, at: InstantOf(at)}
	switch {
	case s.windowStart.at == 0, offset < s.latest.value:
		s.windowStart = now
		s.nextStart = now
	case now.at.Sub(s.nextStart.at) >= speedSpan:
		s.windowStart = s.nextStart
		s.nextStart = now
	}
	s.latest = now
}

// PerSecond returns the speed in offsets per second. It is unknown until the
// readings cover a second.
func (s *Speed) PerSecond() (speed float64, known bool) {
	window := s.latest.at.Sub(s.windowStart.at)
	if window < time.Second {
		return 0, false
	}
	return float64(s.latest.value-s.windowStart.value) / window.Seconds(), true
}

package lag

import (
	"time"

	"example.com/kmon/lag/internal/estimate"
)

// pauses tells the two uses of a pause apart. A partition that is paused for back-pressure
// is still being worked on, and its growing lag matters. One that is set aside is not.
type pauses struct {
	pausedAt estimate.Instant // the last sample that found it paused
	since    estimate.Instant // the first of those in a row; zero while it is not paused
	// workedAt is when it last made progress during or just after a pause. It is zero once
	// the partition has gone without a pause for the grace period.
	workedAt estimate.Instant
	gap      time.Duration // between the last two such times
	// uncountedLag is by how much the lag has changed while the partition was set aside.
	uncountedLag int64
}

// observe takes a sample, with whether the partition has made progress since the last.
func (s *pauses) observe(paused, worked bool, grace time.Duration, now time.Time) {
	instant := estimate.InstantOf(now)
	switch {
	case instant.Sub(s.pausedAt) > grace:
		s.workedAt = 0
		s.gap = 0
	case worked:
		if s.workedAt != 0 {
			s.gap = instant.Sub(s.workedAt)
		}
		s.workedAt = instant
	}
	s.since.Hold(paused, now)
	if paused {
		s.pausedAt = instant
	}
}

// hasLasted may be asked of nil.
func (s *pauses) hasLasted(d time.Duration, now estimate.Instant) bool {
	return s != nil && s.since != 0 && now.Sub(s.since) >= d
}

// isSetAside reports whether the partition is paused, and not just until a worker has caught up.
func (p *followedPartition) isSetAside(t thresholds, now estimate.Instant) bool {
	if !p.Paused {
		return false
	}
	s := p.pauses
	// A loop that falls behind gets more with each poll, and so its pauses grow.
	const leeway = 4
	expected := s.gap
	if s.gap > 0 && s.workedAt == p.movedAt {
		expected = max(expected, p.inHand.timeForLastPoll())
	}
	return s.workedAt == 0 || now.Sub(s.workedAt) >= max(t.grace, leeway*expected)
}

// countedChange takes a change of the lag, and returns what to add to the consumer's
// trend. What is held back comes later, or a loop that pauses would only ever seem to gain.
func (p *followedPartition) countedChange(change int64, t thresholds, now estimate.Instant) int64 {
	s := p.pauses
	if s == nil {
		return change
	}
	s.uncountedLag += change
	if p.isSetAside(t, now) {
		return 0
	}
	change = s.uncountedLag
	s.uncountedLag = 0
	return change
}

package lag

import (
	"time"

	"example.com/kmon/lag/internal/estimate"
)

// pauses tells the two uses of a pause apart. A partition that is paused for back-pressure
// is still being worked on, and its growing lag matters. One that is set aside is not.
type pauses struct {
	workedAt estimate.Instant // when it last made progress during or just after a pause
	gap      time.Duration    // between the last two such times; 0 if they were far apart
	// uncountedLag is by how much the lag has changed while the partition was set aside.
	uncountedLag int64
}

func (s *pauses) worked(stuck time.Duration, now estimate.Instant) {
	s.gap = now.Sub(s.workedAt)
	if s.workedAt == 0 || s.gap > stuck {
		s.gap = 0
	}
	s.workedAt = now
}

// isSetAside reports whether the partition is paused, and not just until a worker has caught up.
func (p *followedPartition) isSetAside(t thresholds, now estimate.Instant) bool {
	if !p.Paused {
		return false
	}
	s := p.pauses
	return s.workedAt == 0 || now.Sub(s.workedAt) >= max(t.grace, min(2*s.gap, t.stuck))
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

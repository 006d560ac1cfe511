package lag

import (
	"time"

	"example.com/kmon/internal/bridge/position"
)

// skipMemory is how long skipped offsets stay in the report.
const skipMemory = 5 * time.Minute

// skips follows the offsets that retention took before they were fetched.
type skips struct {
	to     int64 // offsets before it are accounted for
	recent *loss // nil if there was none within skipMemory
}

type loss struct {
	count       int64
	since, last time.Time
}

// see returns how many more were skipped between two readings. It counts each
// once, whether a fetch ran into the loss or the side client saw it coming.
func (s *skips) see(before, r *position.Reading, now time.Time) (skipped int64) {
	// What retention took from behind the position is no loss to a later seek.
	s.to = max(s.to, min(before.Position, before.Start))
	onWire := r.Skipped
	if r.Tenure == before.Tenure {
		onWire -= before.Skipped
	}
	if onWire > 0 && r.SkippedTo > s.to {
		skipped = min(onWire, r.SkippedTo-s.to)
		s.to = r.SkippedTo
	}
	if safe := max(r.ArrivedTo, r.Position, s.to); r.Position != position.Unknown && r.Start > safe {
		skipped = skipped + r.Start - safe
		s.to = r.Start
	}

	if s.recent != nil && now.Sub(s.recent.last) > skipMemory {
		s.recent = nil
	}
	if skipped > 0 {
		if s.recent == nil {
			s.recent = &loss{since: now}
		}
		s.recent.count, s.recent.last = s.recent.count+skipped, now
	}
	return skipped
}

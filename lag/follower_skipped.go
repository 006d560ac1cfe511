package lag

import (
	"time"

	"example.com/kmon/internal/bridge/position"
)

// skippedOffsets counts the offsets that retention deleted before they were fetched.
type skippedOffsets struct {
	countedTo int64       // no offset before this one can be counted again; it never falls
	recent    *recentLoss // nil if nothing was skipped within skippedTTL
}

// observe returns how many more offsets were skipped between two readings. A loss can
// show twice: when the log start is seen to pass the position, and when the client's
// next fetch resets its offset. It is counted once. From the earlier position up to
// noRecordsBefore, the log is known to have had nothing that a poll would return.
func (s *skippedOffsets) observe(before, after *position.Reading, noRecordsBefore int64, now time.Time) (skipped int64) {
	// Offsets that were deleted behind the position are no loss, even after a seek back.
	s.countedTo = max(s.countedTo, min(before.Position, before.Start), min(noRecordsBefore, after.Start))

	byFetches := after.Skipped.OrZero()
	if after.Serial == before.Serial {
		byFetches.Count -= before.Skipped.OrZero().Count
	}
	if byFetches.Count > 0 && byFetches.To > s.countedTo {
		skipped = min(byFetches.Count, byFetches.To-s.countedTo)
		s.countedTo = byFetches.To
	}

	// Records in the client's buffer will be delivered even if the log has lost them.
	firstAtRisk := max(after.ArrivedTo, after.Position, s.countedTo)
	// A commit points at the marker that ends the last transaction, and no record is lost with that.
	mayBeMarker := after.AtCommit && after.Start == after.Position+1
	if after.Position != position.Unknown && after.Start > firstAtRisk && !mayBeMarker {
		skipped += after.Start - firstAtRisk
		s.countedTo = after.Start
	}

	s.updateRecent(skipped, now)
	return skipped
}

func (s *skippedOffsets) updateRecent(skipped int64, now time.Time) {
	if s.recent != nil && now.Sub(s.recent.last) > skippedTTL {
		s.recent = nil
	}
	if skipped > 0 {
		s.recent = s.recent.add(skipped, now)
	}
}

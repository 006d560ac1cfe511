package lag

import (
	"math"
	"time"

	"example.com/kmon/internal/bridge/position"
	"example.com/kmon/lag/internal/estimate"
)

// A floor is the history of the offset below which a partition's work is done. A rise is
// a mark or a commit that passes all earlier ones.
type floor struct {
	// waitingSince is when the floor took its value, or polls first returned records above
	// it. It is zero while no polled record is unfinished.
	waitingSince estimate.Instant
	roseAt       estimate.Instant // zero before the first rise

	// The offsets from checkpoint on were polled after checkpointAt.
	checkpoint   int64
	checkpointAt estimate.Instant

	rhythmSeconds float32 // the longest recent wait for a rise

	// overdue stays set until the floor moves, so that a finding does not come and go
	// with the evidence for it.
	overdue    bool
	wasOverdue bool   // the wait before this one
	step       uint16 // the offsets that the last rise finished, as far as they fit
}

// A rise describes the rises that one sample has found. The zero value is none.
type rise struct {
	offsets int64         // that were finished
	wait    time.Duration // the longest of those that ended, leaving out the overdue ones
	partial bool          // records that were polled before the last sample are still unfinished
	// polledAfter is a time after which some record was polled that is now finished.
	polledAfter estimate.Instant
}

func (r *rise) add(other rise) {
	r.offsets += other.offsets
	r.wait = max(r.wait, other.wait)
	r.partial = r.partial || other.partial
	r.polledAfter = max(r.polledAfter, other.polledAfter)
}

// observe takes two readings in a row.
func (f *floor) observe(before, after *position.Reading, now estimate.Instant) rise {
	var r rise
	if after.Finished > before.Finished {
		r = f.rose(before, after, now)
	}
	unfinished := after.Floor < after.Position
	if after.Floor != before.Floor || !unfinished {
		f.waitingSince = 0
		f.overdue = false
	}
	if unfinished && f.waitingSince == 0 {
		f.waitingSince = now
	}
	noCheckpoint := f.checkpointAt == 0 || after.Position < f.checkpoint
	if r.polledAfter != 0 || !unfinished || noCheckpoint {
		f.checkpoint = after.Position
		f.checkpointAt = now
	}
	return r
}

// heldByJob reports whether a tracked record is what keeps the floor from rising. That time says
// nothing of how the application commits, and must not count against it once the record is finished.
func heldByJob(r *position.Reading, stuck time.Duration, now time.Time) bool {
	record := r.Unfinished
	return record != nil && (r.Floor >= record.Finished || now.Sub(record.Since) >= stuck)
}

// restartWait takes a sample in which the floor could not have risen.
func (f *floor) restartWait(now estimate.Instant) {
	if f.waitingSince != 0 {
		f.waitingSince = now
	}
	f.overdue = false
}

func (f *floor) rose(before, after *position.Reading, now estimate.Instant) rise {
	r := rise{offsets: max(after.Finished-before.Floor, 1), partial: after.Floor < before.Position}
	var wait time.Duration
	if f.waitingSince != 0 {
		wait = now.Sub(f.waitingSince)
	}
	if !f.overdue { // one partition's incident says nothing of how the others commit
		r.wait = wait
	}
	if after.Finished > f.checkpoint {
		r.polledAfter = f.checkpointAt
	}
	if !f.overdue || f.wasOverdue { // two in a row are a rhythm, and no incident
		f.rhythmSeconds = float32(recentMax(f.rhythm(), wait).Seconds())
	}
	f.wasOverdue = f.overdue
	f.step = uint16(min(r.offsets, math.MaxUint16))
	f.roseAt = now
	return r
}

func (f *floor) rhythm() time.Duration { return Seconds(f.rhythmSeconds).Duration() }

// stoppedPartWay reports whether the application had begun on the records that now wait.
func (f *floor) stoppedPartWay() bool { return f.roseAt == f.waitingSince }

func (f *floor) discountSuspension(suspended time.Duration, now estimate.Instant) {
	f.waitingSince = f.waitingSince.Postponed(suspended, now)
	f.roseAt = f.roseAt.Postponed(suspended, now)
	f.checkpointAt = f.checkpointAt.Postponed(suspended, now)
}

// recentMax lets an old peak fade by a tenth with each new value. It counts values and not
// time, so a consumer that commits often forgets an outlier soon, and one that commits
// seldom remembers its long waits.
func recentMax[T ~int64](peak, value T) T { return max(peak-peak/10, value) }

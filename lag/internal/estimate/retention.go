package estimate

import (
	"time"
	"unsafe"
)

const (
	keptAdvances = 4
	// advanceSlack allows for an advance being seen only at the next reading.
	advanceSlack = 10 * time.Second
)

// A Retention follows the log start offset, to tell when retention will delete
// records that a consumer has not read. A broker deletes whole segments, so the
// log start advances in steps that are minutes or days apart.
type Retention struct {
	start int64 // the log start at the last reading, if hasStart
	// advances[:count] are the latest advances, oldest first. It is nil until the
	// first, which many partitions never see.
	advances *[keptAdvances]advance
	count    uint8
	hasStart bool
}

// An advance is a reading at which the log start had moved forward.
type advance struct {
	start    int64
	position int64
	at       Instant
}

// Observe takes the log start and the consumer's position at a time.
func (r *Retention) Observe(start, position int64, at time.Time) {
	if r.hasStart && start > r.start {
		r.add(advance{start: start, position: position, at: InstantOf(at)})
	}
	r.start = start
	r.hasStart = true
}

func (r *Retention) add(a advance) {
	if r.advances == nil {
		r.advances = new([keptAdvances]advance)
	}
	if r.count == keptAdvances {
		copy(r.advances[:], r.advances[1:])
		r.count--
	}
	r.advances[r.count] = a
	r.count++
}

// OvertakenIn estimates in how many seconds from at the log start will reach the
// position. It needs two advances, since a single one may be a DeleteRecords
// request. There is no estimate if the position moves at least as fast as the log
// start, or if the log start has stood still for twice its usual time.
func (r *Retention) OvertakenIn(position int64, at time.Time) (seconds float64, expected bool) {
	if r.count < 2 {
		return 0, false
	}
	first := r.advances[0]
	last := r.advances[r.count-1]
	now := InstantOf(at)
	span := last.at.Sub(first.at)
	sinceLast := now.Sub(last.at)
	overdueAfter := 2*span/time.Duration(r.count-1) + advanceSlack
	if span <= 0 || sinceLast > overdueAfter {
		return 0, false
	}

	startSpeed := float64(last.start-first.start) / span.Seconds()
	positionSpeed := float64(position-first.position) / now.Sub(first.at).Seconds()
	if startSpeed <= positionSpeed {
		return 0, false
	}
	// Records go on expiring between two deletions, and the next will take them all.
	lead := float64(position-last.start) - startSpeed*sinceLast.Seconds()
	return max(lead, 0) / (startSpeed - positionSpeed), true
}

// HeapBytes returns the memory that r holds beyond its own size.
func (r *Retention) HeapBytes() int {
	if r.advances == nil {
		return 0
	}
	return int(unsafe.Sizeof(*r.advances))
}

package hooks

import (
	"sync/atomic"
	"time"
)

// polls is the state of the application's side of consuming. A poll has a hook
// for its start but none for its end. The application is known to be outside
// one when the count stands still although records are buffered.
type polls struct {
	count atomic.Int64

	seen         int64
	at           time.Time
	buffered     int64
	overdueSince time.Time
	workingSince time.Time // like overdueSince, whatever progress is made
	longestWork  time.Duration
	marks        int64 // the sum of the marked offsets, when last sampled
	// marksUnseenUntil is how long the latest poll may still be marking records of
	// partitions that the member has given up.
	marksUnseenUntil time.Time
}

func (p *polls) look(buffered int64, now time.Time) {
	if count := p.count.Load(); count != p.seen {
		p.seen = count
		p.at = now
		p.workingSince = time.Time{}
		p.marksUnseenUntil = time.Time{}
		p.progressed()
	}
	p.buffered = buffered
	holdSince(&p.overdueSince, buffered > 0, now)
	holdSince(&p.workingSince, buffered > 0 && p.seen > 0, now)
	if !p.workingSince.IsZero() {
		p.longestWork = max(p.longestWork, now.Sub(p.workingSince))
	}
}

func (p *polls) overdueFor(d time.Duration, now time.Time) bool {
	return !p.overdueSince.IsZero() && now.Sub(p.overdueSince) >= d
}

// progressed notes a sign that the application is at work.
func (p *polls) progressed() { p.overdueSince = time.Time{} }

// postpone keeps a time in which the process did not run from counting against it.
func (p *polls) postpone(suspended time.Duration) {
	if !p.overdueSince.IsZero() {
		p.overdueSince = p.overdueSince.Add(suspended)
	}
	if !p.workingSince.IsZero() {
		p.workingSince = p.workingSince.Add(suspended)
	}
}

// seeMarks looks for progress within one long poll's records.
func (p *polls) seeMarks(marked offsets) {
	var sum int64
	for _, partitions := range marked {
		for _, mark := range partitions {
			sum += mark.Offset
		}
	}
	if sum != p.marks && sum != 0 {
		p.progressed()
	}
	p.marks = sum
}

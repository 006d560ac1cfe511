package hooks

import (
	"math"
	"sync/atomic"
	"time"
)

// promises counts the promises that have begun. It is all that is known of
// single records, since a hook for accepted ones would cost too much.
//
// It also tells whether the records that were buffered at the last sample have
// all finished since. A record's timestamp, which franz-go sets on accepting
// it, says on which side of that sample it lies. One set by the application can
// mislead, so the answer is only ever used together with other evidence.
type promises struct {
	cutoff     atomic.Int64 // Unix nanoseconds
	old, young atomic.Int64

	buffered, oldBefore int64 // at the last sample
}

func (p *promises) begin(timestamp time.Time) {
	if timestamp.UnixNano() > p.cutoff.Load() {
		p.young.Add(1)
	} else {
		p.old.Add(1)
	}
}

func (p *promises) begun() int64 { return p.old.Load() + p.young.Load() }

// sample reports whether a record has stayed buffered since the last call.
func (p *promises) sample(buffered func() int64) (leftBehind bool) {
	old := p.old.Load()
	leftBehind = old-p.oldBefore < p.buffered
	// Until the new cutoff is set, every record counts as an old one.
	p.cutoff.Store(math.MaxInt64)
	p.oldBefore = p.old.Load()
	p.buffered = buffered()
	p.cutoff.Store(time.Now().UnixNano())
	return leftBehind && p.buffered > 0
}

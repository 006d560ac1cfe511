package hooks

import (
	"math"
	"sync/atomic"
	"time"
)

// An atomic add for each record would be half of kmon's cost to a producer of large
// batches, so of those only the records at every stride'th offset are counted.
// That holds only while promises come fast: a few slow ones would look like one
// that is blocked.
const (
	largeBatch = 256 // records
	stride     = 4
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
	striding   atomic.Bool

	buffered, oldBefore int64 // at the last sample
	begunBefore         int64
	fast                bool // as many as a large batch has were counted in the last period
}

func (p *promises) begin(timestamp, offset int64) {
	switch {
	case timestamp <= p.cutoff.Load():
		p.old.Add(1)
	case offset%stride <= 0 || !p.striding.Load(): // an unknown offset is negative
		p.young.Add(1)
	}
}

// expect returns by how much the promises of some settled batches will at least
// raise the count. Unless promises are moving, it has each one counted.
func (p *promises) expect(records, batches int64, moving bool) int64 {
	striding := moving && p.fast && records >= largeBatch*batches
	if striding != p.striding.Load() {
		p.striding.Store(striding)
	}
	if striding {
		return (records - (stride-1)*batches) / stride
	}
	return records
}

// checkPace is called once a period, and has each promise counted unless they come fast.
func (p *promises) checkPace() {
	begun := p.begun()
	p.fast = begun-p.begunBefore >= largeBatch
	p.begunBefore = begun
	if !p.fast {
		p.striding.Store(false)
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

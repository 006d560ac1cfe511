package producer

import (
	"math"
	"sync/atomic"
	"time"
)

// An atomic add for each record would be half of kmon's cost to a producer of large
// batches, so of those only one record in every stride offsets is counted. That
// holds only while promises come fast, because a few slow ones would look like
// one that is blocked.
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
	cutoff   atomic.Int64 // the last sample, in Unix nanoseconds
	old      atomic.Int64 // promises of records from before the cutoff; each is counted
	young    atomic.Int64 // the others
	striding atomic.Bool  // only some of the young ones are counted

	buffered    int64 // records at the last sample
	oldBefore   int64 // old at the last sample
	begunBefore int64 // the count at the last checkPace
	fast        bool  // at least largeBatch were counted in the last period
}

// PromiseBegan takes a record whose promise is about to run. It needs no lock,
// and costs an atomic add at most.
func (p *Producer) PromiseBegan(timestampNanos, offset int64) {
	switch promises := &p.promises; {
	case timestampNanos <= promises.cutoff.Load():
		promises.old.Add(1)
	case offset%stride <= 0 || !promises.striding.Load(): // an unknown offset is negative
		promises.young.Add(1)
	}
}

func (p *promises) begun() int64 { return p.old.Load() + p.young.Load() }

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

// sample reports whether a record has stayed buffered since the last call.
func (p *promises) sample(count func() (int64, time.Time)) bool {
	leftBehind := p.old.Load()-p.oldBefore < p.buffered
	// Until the new cutoff is set, every record counts as an old one.
	p.cutoff.Store(math.MaxInt64)
	p.oldBefore = p.old.Load()
	buffered, countedAt := count()
	p.buffered = buffered
	p.cutoff.Store(countedAt.UnixNano())
	return leftBehind && buffered > 0
}

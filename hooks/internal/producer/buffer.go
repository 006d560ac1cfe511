package producer

import (
	"time"

	"example.com/kmon/internal/timing"
)

// fullShare is the share of a limit above which the buffer counts as full.
const fullShare = 0.9

// A Buffer is franz-go's produce buffer. A *kgo.Client is one.
type Buffer interface {
	BufferedProduceRecords() int64
	BufferedProduceBytes() int64
}

// buffer is what the samples have shown of the produce buffer and the promises.
type buffer struct {
	records int64
	bytes   int64
	// drains counts the samples that found it empty. Whatever a partition waited
	// for before the last of them has ended, one way or another.
	drains int

	// Each of these is zero unless it holds at the last sample.
	busySince    time.Time // it has not been empty
	fullSince    time.Time
	backlogSince time.Time // each Tick has found records from the one before

	promises        int64     // that had begun
	promiseAt       time.Time // the sample at which that last rose
	promiseReturned bool      // the last promise is known to have returned
}

// BufferSampled reads the buffer. It is cheap, so that a snapshot can be exact at any moment.
func (p *Producer) BufferSampled(source Buffer, now time.Time) {
	b := &p.buffer
	// The promises are read first, since an empty buffer proves only that the earlier ones have returned.
	if begun := p.promises.begun(); begun != b.promises {
		if !p.network.Gaps.SeesProduce() {
			p.settledRecords += begun - b.promises
		}
		b.promises = begun
		b.promiseAt = now
		b.promiseReturned = false
	}
	b.records = source.BufferedProduceRecords()
	b.bytes = source.BufferedProduceBytes()
	if b.records == 0 {
		b.drains++
		b.promiseReturned = true
		b.backlogSince = time.Time{}
		p.expected = 0
	}
	full := nearLimit(b.records, p.config.MaxBufferedRecords) || nearLimit(b.bytes, p.config.MaxBufferedBytes)
	timing.HoldSince(&b.busySince, b.records > 0, now)
	timing.HoldSince(&b.fullSince, full, now)
}

func nearLimit(used, limit int64) bool { return limit > 0 && float64(used) > fullShare*float64(limit) }

// stillSince returns since when the buffer has held records and none has moved.
func (p *Producer) stillSince() time.Time {
	return timing.Latest(p.buffer.busySince, p.buffer.promiseAt, p.settledAt)
}

// promisesBehind reports whether settled records are waiting for their promises to begin.
func (p *Producer) promisesBehind() bool { return p.buffer.promises < p.expected }

// lastPromiseMayRun reports whether a promise has begun that is not known to have returned.
func (p *Producer) lastPromiseMayRun() bool {
	return p.buffer.promises > 0 && !p.buffer.promiseReturned
}

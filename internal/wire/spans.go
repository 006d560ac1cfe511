package wire

import (
	"encoding/binary"
	"sort"
)

// This file tells how many of a partition's records lie within some offsets. A broker
// sends whole batches, of which the client may have asked for or acquired only a part.

// maxSpans is per partition and ShareFetch answer. Further batches widen the last span.
const maxSpans = 4096

// A span is a run of offsets and the number of records in it. That is less than
// its length if compaction has removed some.
type span struct {
	first, last int64
	records     int64
}

func (s span) isFull() bool { return s.records == s.last-s.first+1 }

// within returns the number of records from first to last. Headers do not say which
// records compaction has removed, so it takes those that remain to be evenly spread.
func (s span) within(first, last int64) int64 {
	offsets := min(last, s.last) - max(first, s.first) + 1
	length := s.last - s.first + 1
	switch {
	case offsets <= 0:
		return 0
	case offsets >= length:
		return s.records
	default:
		return int64(float64(s.records)*float64(offsets)/float64(length) + 0.5)
	}
}

// RecordsFrom returns how many of the Records are at or after the offset that a Fetch asked
// for. It is not exact if that lies within a compacted batch or a legacy message.
func (b *Batches) RecordsFrom(offset int64) (records int64, exact bool) {
	atMost := max(b.Last.Offset+1-offset, 0)
	if len(b.Marks) == 0 {
		return min(b.Records, atMost), b.Records == 0
	}
	skipped := offset - b.Marks[0].Offset
	if skipped <= 0 {
		return b.Records, true
	}
	exact = b.compactedFirst.records == 0
	if !exact {
		skipped = b.compactedFirst.within(b.compactedFirst.first, offset-1)
	}
	return min(max(b.Records-skipped, 0), atMost), exact
}

// shareBatch reads one batch of a ShareFetch answer and notes where its records
// are, since the ranges that the member has acquired come only after the batches.
func shareBatch(w *walker, c *cursor) step {
	b := &w.current.Batches
	before := b.Records
	w.recordsLeft -= b.nextBatch(c, w.recordsLeft, &w.aborted)
	if b.Records > before {
		first := int64(binary.BigEndian.Uint64(c.buf))
		w.addSpan(span{first: first, last: b.Last.Offset, records: b.Records - before})
	}
	if w.recordsLeft > 0 {
		return shareBatch
	}
	return shareFetchAnswerRanges
}

func (w *walker) addSpan(s span) {
	if len(w.spans) > 0 {
		previous := &w.spans[len(w.spans)-1]
		continues := previous.last+1 == s.first && previous.isFull() && s.isFull()
		if continues || len(w.spans) == maxSpans {
			previous.last = s.last
			previous.records += s.records
			return
		}
	}
	w.spans = append(w.spans, s)
}

// acquired returns the number of records in an acquired range, which may also cover markers and gaps.
func (w *walker) acquired(first, last int64) (records int64) {
	start := sort.Search(len(w.spans), func(i int) bool { return w.spans[i].last >= first })
	for _, s := range w.spans[start:] {
		if s.first > last {
			break
		}
		records += s.within(first, last)
	}
	return records
}

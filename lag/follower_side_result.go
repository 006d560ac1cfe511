package lag

import (
	"time"

	"example.com/kmon/internal/bridge/position"
	"example.com/kmon/internal/wire"
)

// A sideResult is what the side client has learned about one partition.
type sideResult struct {
	sideBounds
	peek peekResult
}

// sideBounds are a log's bounds, from the side client's last ListOffsets that succeeded.
type sideBounds struct {
	start int64
	end   int64 // the last stable offset under read_committed, else the high watermark
	held  uint32
	at    time.Time // when the broker answered; zero if it never has
	// cause says why the last attempt failed. It is cleared by a success, and when the
	// partition no longer needs the side client.
	cause string
}

func (b *sideBounds) copyTo(r *position.Reading) {
	r.Start = b.start
	r.End = b.end
	r.Held = b.held
	r.At = b.at
}

// A peekResult is what the batch headers at an offset showed. Either a record was
// found, or noRecordsBefore is set. The zero value says nothing.
type peekResult struct {
	offset int64
	millis int64 // the timestamp of the record that was found; not positive if it has none
	found  bool
	// noRecordsBefore ends a range, from offset on, that holds nothing that a poll would
	// return, such as transaction markers and aborted records.
	noRecordsBefore int64
}

func newPeekResult(offset int64, batches *wire.Batches) peekResult {
	if batches.Records > 0 && batches.Last.Offset >= offset {
		return peekResult{offset: offset, millis: batches.MillisAt(offset), found: true}
	}
	return peekResult{offset: offset, noRecordsBefore: batches.Next}
}

// sideResultOrZero returns a copy, for reading.
func (p *followedPartition) sideResultOrZero() sideResult {
	if p.sideResult == nil {
		return sideResult{}
	}
	return *p.sideResult
}

// ensureSideResult returns the partition's own sideResult, for writing.
func (p *followedPartition) ensureSideResult() *sideResult {
	if p.sideResult == nil {
		p.sideResult = new(sideResult)
	}
	return p.sideResult
}

// needsPeek returns the oldest unread offset, and whether the side client must fetch
// the batch there to learn how long its record has waited, or whether it holds a
// record at all.
func (p *followedPartition) needsPeek() (offset int64, needed bool) {
	result := p.sideResultOrZero()
	offset = max(p.Position, result.start)
	hasBacklog := p.Position != position.Unknown && offset < result.end
	peek := result.peek
	alreadyPeeked := peek.offset == offset && (peek.found || peek.noRecordsBefore >= result.end)
	return offset, hasBacklog && !p.hasFetchedTimestamp(offset) && !alreadyPeeked
}

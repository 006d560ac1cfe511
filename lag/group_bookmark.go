package lag

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/kmon/internal/side"
)

const (
	// A peek starts small, since one header is usually enough, and grows for a
	// partition whose batches do not fit or hold no records.
	firstPeekBytes, mostPeekBytes = 8 << 10, 2 << 20
	// deniedPause spares the broker's audit log.
	deniedPause = 5 * time.Minute
)

// A bookmark is the search for the first record from some offset on. It passes
// over transaction markers, aborted records and what compaction has removed.
type bookmark struct {
	from      int64     // where the search began
	next      int64     // nothing before it is left to read
	timestamp time.Time // of the record at next
	found     bool      // whether there is one
	failed    bool      // whether the last peek did
	bytes     int32     // how much to ask for; 0 at first
	retryAt   time.Time // no reading before it is peeked for
}

// moveTo keeps what is known, if it holds from the new offset too.
func (b *bookmark) moveTo(offset int64) {
	if offset < b.from || offset > b.next {
		b.next = offset
		b.found = false
		b.timestamp = time.Time{}
	}
	b.from = offset
}

// open reports whether a peek could tell more.
func (b *bookmark) open(r reading) bool {
	return !b.found && b.next < r.stable && !r.at.Before(b.retryAt)
}

// take notes the answer to a peek at next. The whole answer had sent bytes.
func (b *bookmark) take(asked side.Span, got side.Peeked, sent int, r reading) {
	b.failed = got.Cause != ""
	switch {
	case got.Cause == kerr.TopicAuthorizationFailed.Message:
		b.retryAt = r.at.Add(deniedPause)
	case b.failed:
		b.retryAt = r.at.Add(1)
	case got.Records > 0 && got.Last.Offset >= b.next:
		if len(got.Marks) > 0 {
			b.next = max(b.next, got.Marks[0].Offset)
		}
		b.found = true
		b.timestamp = got.TimeAt(b.next)
		if got.Count > 8 {
			b.bytes = max(asked.Bytes/4, firstPeekBytes)
		}
	case sent == 0:
		// A broker always sends the first batch that it finds, so none is left.
		b.next = max(b.next, r.stable)
	default:
		b.next = max(b.next, got.Next)
		if crowdedOut := got.Count == 0 && sent+int(asked.Bytes) > side.PeekBytes; !crowdedOut && b.next < r.stable {
			b.bytes = min(4*asked.Bytes, mostPeekBytes)
		}
	}
}

package lag

import (
	"cmp"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/kmon/internal/side"
)

const (
	// A peek starts small, since one batch header is usually enough. Its size grows by
	// peekGrowth for a partition whose batches do not fit or hold no records, and shrinks
	// again when more than plentyOfBatches come.
	minPeekBytes    = 8 << 10
	maxPeekBytes    = 2 << 20
	peekGrowth      = 4
	plentyOfBatches = 8

	// deniedPeekBackoff keeps denied peeks from filling the broker's authorizer log.
	deniedPeekBackoff = 5 * time.Minute
)

// A recordSearch looks for the first record that a consumer would be given, from some
// offset on. It passes over transaction markers, aborted records and the gaps that
// compaction leaves. A search may take several peeks, over several cycles.
type recordSearch struct {
	from       int64     // where the search begins
	next       int64     // at least from; there is no record from from up to here
	timestamp  time.Time // of the record at next; zero unless found
	found      bool      // whether there is known to be a record at next
	peekFailed bool      // whether the last peek failed
	peekEmpty  bool      // whether the last peek brought neither a batch nor an error
	peekBytes  int32     // how much the next peek asks for; 0 stands for minPeekBytes
	retryAt    time.Time // no peek is made for a sample taken before this
}

// startAt moves the beginning of the search. It keeps what has been found if that
// holds from the new offset too.
func (s *recordSearch) startAt(offset int64) {
	if offset < s.from || offset > s.next {
		s.next = offset
		s.found = false
		s.peekEmpty = false
		s.timestamp = time.Time{}
	}
	s.from = offset
}

// canPeek reports whether a peek is allowed for this sample, and could tell more.
func (s *recordSearch) canPeek(sample *offsetSample) bool {
	return !s.found && s.next < sample.readableEnd() && !sample.at.Before(s.retryAt)
}

func (s *recordSearch) nextSpan() side.Span {
	return side.Span{Offset: s.next, Bytes: cmp.Or(s.peekBytes, minPeekBytes)}
}

// recordPeek takes the answer to a peek at s.next. responseBytes is the size of the
// batches in the whole Fetch response, over all of its partitions.
func (s *recordSearch) recordPeek(asked side.Span, answer side.PeekResult, responseBytes int, sample *offsetSample) {
	s.peekFailed = answer.Cause != ""
	s.peekEmpty = !s.peekFailed && answer.Sent == 0
	switch {
	case answer.Cause == kerr.TopicAuthorizationFailed.Message:
		s.retryAt = sample.at.Add(deniedPeekBackoff)
	case s.peekFailed || responseBytes == 0:
		// An empty answer proves nothing. A broker gives one when it throttles a client, and
		// when a read from remote storage is slow.
		s.retryAt = sample.at.Add(time.Nanosecond) // that is, with the next sample
	case answer.Records > 0 && answer.Last.Offset >= s.next:
		if len(answer.Marks) > 0 {
			s.next = max(s.next, answer.Marks[0].Offset)
		}
		s.found = true
		s.timestamp = answer.TimeAt(s.next)
		if answer.Count > plentyOfBatches {
			s.peekBytes = max(asked.Bytes/peekGrowth, minPeekBytes)
		}
	default:
		s.next = max(s.next, answer.Next)
		// If other partitions filled the response, asking for more would not have helped.
		responseWasFull := answer.Count == 0 && responseBytes+int(asked.Bytes) > side.PeekBytes
		if !responseWasFull && s.next < sample.readableEnd() {
			s.peekBytes = min(peekGrowth*asked.Bytes, maxPeekBytes)
		}
	}
}

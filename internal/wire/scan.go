package wire

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Scan sums up the batch headers of a partition that kmsg has decoded. It
// reports false if they are malformed.
func Scan(p *kmsg.FetchResponseTopicPartition) (b Batches, ok bool) {
	var aborted abortedTxns
	for _, txn := range p.AbortedTransactions {
		aborted.add(abortedTxn{txn.ProducerID, txn.FirstOffset})
	}
	for rest := p.RecordBatches; len(rest) > 0; {
		var c cursor
		c.start(rest)
		size := b.nextBatch(&c, len(rest), &aborted)
		if !c.ok() {
			return Batches{}, false
		}
		rest = rest[size:]
	}
	return b, true
}

// TimeAt estimates the timestamp of the first record at or after offset. It is
// zero if the batches hold no such record, or no timestamps.
func (s *Stamps) TimeAt(offset int64) time.Time {
	if millis := s.MillisAt(offset); millis > 0 {
		return time.UnixMilli(millis)
	}
	return time.Time{}
}

// MillisAt is like TimeAt, in Unix milliseconds. It is 0 or negative where TimeAt is the zero time.
func (s *Stamps) MillisAt(offset int64) int64 {
	if len(s.Marks) == 0 || offset > s.Last.Offset {
		return 0
	}
	before := s.Marks[0]
	after := s.Last
	for _, m := range s.Marks {
		if m.Offset > offset {
			after = m
			break
		}
		before = m
	}
	if before.Millis <= 0 || offset <= before.Offset || after.Millis <= before.Millis {
		return before.Millis
	}
	return before.Millis + int64(float64(after.Millis-before.Millis)*float64(offset-before.Offset)/float64(after.Offset-before.Offset))
}

package producer

import (
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/kmon/hooks/internal/topology"
	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/wire"
)

// A partition is the state of producing to one partition.
type partition struct {
	// pendingSince is when the oldest unacknowledged batch was first sent, or zero.
	// It counts only while drains equals the buffer's.
	pendingSince time.Time
	drains       int
	newest       int64 // the timestamp of that batch's newest record, in Unix milliseconds
	broker       int32 // to which the last batch was sent

	cause    string // the last error that franz-go retries; empty after a success
	failedAt time.Time
	ackedAt  time.Time

	inFlight int // batches
	// behindFailure counts the batches in flight behind one that failed. franz-go
	// ignores their answers and sends them again. It is at most inFlight.
	behindFailure int
	answer        int16 // the broker's code, only while an answer is matched to its request
	// answerOffset goes with answer. It is the batch's first offset or, after an error,
	// the log's start. It is negative if the broker has not told.
	answerOffset int64
	// ackedEnd is the offset after the last acknowledged record, or 0 if that is not known.
	ackedEnd int64
	// nextSequence is the sequence number after the last acknowledged batch.
	nextSequence int32
}

// unanswered is the code of a partition that the broker's answer leaves out.
const unanswered = math.MinInt16

// partition returns nil for a partition that cannot be followed.
func (state *topic) partition(t *topology.Topic, index int32) *partition {
	if known := state.partitions.Get(index); known != nil {
		return known
	}
	return state.addPartition(t, index)
}

func (state *topic) addPartition(t *topology.Topic, index int32) *partition {
	if !t.Has(index) {
		return nil
	}
	added := new(partition)
	state.partitions.Set(t, index, added)
	return added
}

// awaitsAck reports whether a partition, which may be nil, has a batch that was sent and not settled.
func (p *Producer) awaitsAck(part *partition) bool {
	return part != nil && !part.pendingSince.IsZero() && part.drains == p.buffer.drains
}

func (part *partition) noteAnswer(answered *wire.Partition) {
	part.answer = answered.Err
	part.answerOffset = answered.Offset
	if answered.Err != 0 {
		part.answerOffset = answered.LogStart
	}
}

// settle applies the broker's answer to the oldest batch in flight. It reports
// whether that is final, so that the batch's promises will run.
func (part *partition) settle(batch *wire.Batches, now time.Time) (code int16, final bool) {
	code = part.answer
	part.answer = unanswered
	part.inFlight = max(part.inFlight-1, 0)
	switch {
	case part.behindFailure > 0:
		part.behindFailure--
		return code, false
	case code == 0 || code == kerr.DuplicateSequenceNumber.Code:
		part.acknowledged(now)
		part.nextSequence = (batch.LastSequence + int32(batch.Records)) & math.MaxInt32
		part.ackedEnd = 0
		if code == 0 && part.answerOffset >= 0 {
			part.ackedEnd = part.answerOffset + batch.Records
		}
		return 0, true
	case code == unanswered:
		part.willRetry(causes.NoResponse, now)
		return code, false
	case isRetried(code):
		part.willRetry(causes.OfCode(code), now)
		return code, false
	default:
		part.pendingSince = time.Time{}
		part.behindFailure = part.inFlight
		return code, true
	}
}

func (part *partition) acknowledged(now time.Time) {
	part.cause = ""
	part.ackedAt = now
	part.pendingSince = time.Time{}
	if part.inFlight > 0 {
		part.pendingSince = now
		part.newest = now.UnixMilli()
	}
}

func (part *partition) willRetry(cause string, now time.Time) {
	part.cause = cause
	part.failedAt = now
	part.behindFailure = part.inFlight
}

// isRetried reports whether franz-go may send a batch again after this error. If
// it gives up instead, the failed promises say so.
func isRetried(code int16) bool {
	switch err := kerr.TypedErrorForCode(code); err {
	case kerr.CorruptMessage:
		return false
	case kerr.ConcurrentTransactions, kerr.OutOfOrderSequenceNumber, kerr.UnknownProducerID,
		kerr.InvalidProducerIDMapping, kerr.InvalidProducerEpoch:
		return true
	default:
		return err.Retriable
	}
}

package producer

import (
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/kmon/hooks/internal/failure"
	"example.com/kmon/hooks/internal/topology"
	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/wire"
)

const (
	// truncationTTL is how long a loss is reported after the producer last learned of it.
	truncationTTL = 5 * time.Minute
	// writeLag is how long after a batch has failed the next one may still be written,
	// because franz-go had queued it before it handled the failure.
	writeLag = 5 * time.Second
)

// A truncation is a partition whose broker has lost records that it had acknowledged.
type truncation struct {
	cause       string
	first, last time.Time // when the producer learned of a loss
	offset      int64     // of the last record that was acknowledged before the first loss; -1 if not known
}

type topicPartition struct {
	topic string
	index int32
}

// A refusedBatch is enough of a batch to recognize it when it is sent again.
type refusedBatch struct {
	at      time.Time
	records int64
	bytes   int64
	newest  int64 // its last timestamp
}

// batchRefused takes an error for a batch that is not known to be behind a failed one.
func (p *Producer) batchRefused(r *wire.Request, t *topology.Topic, sent *wire.Partition, part *partition, now time.Time) {
	if part.answer == unanswered {
		return
	}
	if part.answer == kerr.OutOfOrderSequenceNumber.Code && part.followsRefusal(&sent.Batches, r.At) {
		return
	}
	if part.provesLoss() {
		p.truncated(topicPartition{topic: t.Name, index: sent.Index}, part, now)
	}
	part.refused = &refusedBatch{at: now, records: sent.Batches.Records, bytes: sent.Batches.Bytes, newest: sent.Batches.Last.Millis}
	if p.config.Transactional {
		p.transactions.outcomes.refused(r, part.answer, now)
	}
}

// followsRefusal reports whether a batch may have been queued behind one that was refused,
// although it was written only afterwards. It is then out of order with nothing lost.
func (part *partition) followsRefusal(batch *wire.Batches, sentAt time.Time) bool {
	refused := part.refused
	if refused == nil || part.ackedAt.After(refused.at) || sentAt.Sub(refused.at) > writeLag {
		return false
	}
	isRetry := batch.Records == refused.records && batch.Bytes == refused.bytes && batch.Last.Millis == refused.newest
	return !isRetry
}

// provesLoss reports whether the broker's answer means that it has lost acknowledged records.
//
// franz-go also assumes a loss after UNKNOWN_PRODUCER_ID, INVALID_PRODUCER_ID_MAPPING and
// INVALID_PRODUCER_EPOCH. Retention, expiry and fencing cause those with nothing lost.
func (part *partition) provesLoss() bool {
	// A broker may forget a producer once retention has removed all of its records.
	expired := part.ackedEnd > 0 && part.answerOffset >= part.ackedEnd
	return part.answer == kerr.OutOfOrderSequenceNumber.Code && !part.ackedAt.IsZero() && !expired
}

func (p *Producer) truncated(tp topicPartition, part *partition, now time.Time) {
	if p.truncations == nil {
		p.truncations = map[topicPartition]truncation{}
	}
	loss, known := p.truncations[tp]
	if !known {
		loss.first = now
		loss.offset = part.ackedEnd - 1
	}
	loss.cause = causes.OfCode(part.answer)
	loss.last = now
	p.truncations[tp] = loss
}

func (p *Producer) forgetOldTruncations(now time.Time) {
	maps.DeleteFunc(p.truncations, func(_ topicPartition, loss truncation) bool { return now.Sub(loss.last) >= truncationTTL })
}

// truncatedTopics names no broker, since the one that answers is seldom the one that lost the records.
func (p *Producer) truncatedTopics() []failure.Failure {
	var topics failure.Set
	for tp, loss := range p.truncations {
		topics.Add(tp.topic, tp.index, wire.NoBroker, loss.cause, loss.first)
	}
	list := topics.Sorted()
	for i := range list {
		first := p.truncations[topicPartition{topic: list[i].Topic, index: list[i].Partitions[0]}]
		if first.offset >= 0 {
			list[i].Offset = &first.offset
		}
	}
	return list
}

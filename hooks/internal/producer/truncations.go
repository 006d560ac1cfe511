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

// truncationTTL is how long a loss is reported after the producer last learned of it.
const truncationTTL = 5 * time.Minute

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

// batchRefused takes an error for a batch that is not known to be behind a failed one.
func (p *Producer) batchRefused(r *wire.Request, t *topology.Topic, sent *wire.Partition, part *partition, now time.Time) {
	if part.answer == unanswered {
		return
	}
	// A batch can be written after an earlier one has failed or gone unanswered, if franz-go had
	// queued it by then. It is rightly out of order, and franz-go ignores the answer.
	sequence := sent.Batches.LastSequence
	if part.answer == kerr.OutOfOrderSequenceNumber.Code && sequence > part.nextSequence {
		return
	}
	if sequence == part.nextSequence && part.provesLoss() {
		p.truncated(topicPartition{topic: t.Name, index: sent.Index}, part, now)
	}
	if p.config.Transactional {
		p.transactions.outcomes.refused(r, part.answer, now)
	}
}

// provesLoss reports whether the broker's answer to the next batch in sequence means that it has lost acknowledged records.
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

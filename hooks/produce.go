package hooks

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/wire"
)

// An outbound is the state of producing to one partition.
type outbound struct {
	// since is when the oldest unacknowledged batch was first sent. It counts
	// only while era is the sender's.
	since  time.Time
	era    int
	newest int64 // timestamp of that batch's newest record
	broker int32

	cause    string // the last Kafka error, until a success
	failedAt time.Time
	ackedAt  time.Time

	inFlight int
	// doomed counts batches in flight behind one that failed. franz-go ignores
	// their answers and sends them again.
	doomed int
	answer int16 // scratch, while an answer is matched to its request
}

// unanswered marks a partition that the broker's answer leaves out.
const unanswered = -1 << 15

type sentCounts struct {
	series                  *metrics.Series
	records, bytes, batches *metrics.Count
	acknowledged            int64 // by this client; a Count may be shared
}

func (c *client) sentCounts(t *topic) *sentCounts {
	if t.sent == nil {
		meter := c.tracker.meter
		series := c.series.With(metrics.KeyTopic.String(t.name))
		t.sent = &sentCounts{
			series:  series.With(metrics.KeySystem.String("kafka"), metrics.KeyOperation.String("send")),
			bytes:   meter.Count(metrics.ProduceBytes, series),
			batches: meter.Count(metrics.ProduceBatches, series),
		}
		t.sent.records = meter.Count(metrics.SentMessages, t.sent.series)
	}
	return t.sent
}

// outbound returns nil for a partition that cannot be followed.
func (t *topic) outbound(index int32) *outbound {
	p := t.find(index)
	if p == nil {
		return nil
	}
	if p.out == nil {
		p.out = new(outbound)
	}
	return p.out
}

func (c *client) produceSent(r *wire.Request) {
	s := &c.sender
	s.inFlight++
	if c.settings.Transactional {
		c.txn.open = true
	}
	for i := range r.Topics {
		t := c.topics.resolve(&r.Topics[i], r.At)
		if !t.produced {
			t.produced = true
		}
		for j := range r.Topics[i].Partitions {
			w := &r.Topics[i].Partitions[j]
			out := t.outbound(w.Index)
			if out == nil {
				continue
			}
			if !s.waits(out) {
				out.since = r.At
				out.era = s.era
				out.newest = w.Batches.Last.Millis
				out.cause = ""
			}
			out.broker = r.Broker
			out.answer = unanswered
			out.inFlight++
		}
	}
}

func (c *client) produceAnswered(r *wire.Request, a *wire.Answer) {
	// A broker answers in an order of its own.
	for i := range a.Topics {
		t := c.topics.resolve(&a.Topics[i], a.At)
		for j := range a.Topics[i].Partitions {
			w := &a.Topics[i].Partitions[j]
			if out := t.outbound(w.Index); out != nil {
				out.answer = w.Err
			}
		}
	}

	var settled wire.Batches
	for i := range r.Topics {
		t := c.topics.resolve(&r.Topics[i], a.At)
		var acked wire.Batches
		for j := range r.Topics[i].Partitions {
			w := &r.Topics[i].Partitions[j]
			code := int16(0)
			final := true
			if out := t.outbound(w.Index); out != nil {
				if r.NoAcks {
					out.answer = 0
				}
				code, final = out.settle(a.At)
			} else if a.ErrorCode() != 0 {
				continue
			}
			switch {
			case !final:
				continue
			case code == 0:
				if w.Batches.Records == 1 && w.Batches.Bytes > t.largestRecord {
					t.largestRecord = w.Batches.Bytes
				}
				acked.Records += w.Batches.Records
				acked.Bytes += w.Batches.Bytes
				acked.Count += w.Batches.Count
			default:
				refused := c.sentCounts(t).series.With(metrics.KeyError.String(causes.OfCode(code)))
				c.count(metrics.SentMessages, refused, w.Batches.Records)
			}
			settled.Records += w.Batches.Records
			settled.Count += w.Batches.Count
		}
		if acked.Count > 0 {
			counts := c.sentCounts(t)
			c.traffic.produced.Add(acked.Count, acked.Records, acked.Bytes, a.At)
			counts.acknowledged += acked.Records
			counts.records.Add(acked.Records)
			counts.bytes.Add(acked.Bytes)
			counts.batches.Add(acked.Count)
		}
	}
	c.sender.inFlight--
	if settled.Records > 0 {
		c.sender.settled(settled.Records, settled.Count, a.At)
	}
}

// settle applies the broker's answer to the oldest batch in flight. It reports
// whether that is final, so that the batch's promises will run.
func (o *outbound) settle(now time.Time) (code int16, final bool) {
	code = o.answer
	o.answer = unanswered
	o.inFlight = max(o.inFlight-1, 0)
	switch {
	case o.doomed > 0:
		o.doomed--
		return code, false
	case code == 0 || code == kerr.DuplicateSequenceNumber.Code:
		o.cause = ""
		o.ackedAt = now
		o.since = (time.Time{})
		if o.inFlight > 0 {
			o.since = now
			o.newest = now.UnixMilli()
		}
		return 0, true
	case code == unanswered:
		o.cause = causes.NoResponse
		o.failedAt = now
		o.doomed = o.inFlight
		return code, false
	case retried(code):
		o.cause = causes.OfCode(code)
		o.failedAt = now
		o.doomed = o.inFlight
		return code, false
	default:
		o.since = time.Time{}
		o.doomed = o.inFlight
		return code, true
	}
}

// retried reports whether franz-go may send a batch again after this error. If
// it gives up instead, the failed promises say so.
func retried(code int16) bool {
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

func (c *client) produceAbandoned(r *wire.Request) {
	c.sender.inFlight--
	for i := range r.Topics {
		t := c.topics.resolve(&r.Topics[i], r.At)
		for j := range r.Topics[i].Partitions {
			if out := t.outbound(r.Topics[i].Partitions[j].Index); out != nil {
				out.inFlight = max(out.inFlight-1, 0)
				out.doomed = min(out.doomed, out.inFlight)
			}
		}
	}
}

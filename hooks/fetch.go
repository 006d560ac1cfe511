package hooks

import (
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/wire"
)

type fetchCounts struct {
	consumed, records, bytes, batches *metrics.Count
	age                               *metrics.Timer
}

func (c *client) fetchCounts(t *topic) *fetchCounts {
	if t.fetched == nil {
		meter := c.tracker.meter
		series := c.consumer.With(metrics.KeyTopic.String(t.name))
		t.fetched = &fetchCounts{
			consumed: meter.Count(metrics.ConsumedMessages, series.With(metrics.KeySystem.String("kafka"), metrics.KeyOperation.String("poll"))),
			records:  meter.Count(metrics.FetchRecords, series),
			bytes:    meter.Count(metrics.FetchBytes, series),
			batches:  meter.Count(metrics.FetchBatches, series),
			age:      meter.Timer(metrics.RecordAge, c.consumer.With(metrics.KeyTopic.String(c.tracker.topicLabel(t.name)))),
		}
	}
	return t.fetched
}

// fetchSent counts deliveries: franz-go asks a broker again only when the
// application has taken all that the broker gave.
func (c *client) fetchSent(r *wire.Request) {
	b := c.broker(r.Broker)
	if r.FullFetch {
		b.session++
	}
	for i := range r.Topics {
		w := &r.Topics[i]
		t := c.topics.resolve(w, r.At)
		var delivered int64
		for j := range w.Partitions {
			in := c.inbound(t, w.Partitions[j].Index)
			switch {
			case in == nil:
			case !w.Forgotten:
				in.noteHandover(w.Partitions[j].FetchOffset)
				delivered += in.deliver(w.Partitions[j].FetchOffset)
				in.catchUpOnAnswers()
				in.broker = b
				in.session = b.session
				in.answers = b.answers
				in.undelivered = 0
				in.fetchedAt = r.At
			case in.broker == b: // paused, failing, moved or revoked
				in.catchUp()
				in.session = 0
			}
		}
		if !w.Forgotten {
			c.fetchCounts(t).consumed.Add(delivered)
		}
	}
	b.fetching++
	b.askedAt = r.At
	b.holding = false
}

func (c *client) fetchEnded(r *wire.Request) *broker {
	b := c.broker(r.Broker)
	b.fetching = max(b.fetching-1, 0)
	return b
}

func (c *client) fetchAnswered(r *wire.Request, a *wire.Answer) {
	b := c.fetchEnded(r)
	if a.Err != 0 {
		if !sessionError(a.Err) {
			b.fetches.fail(causes.OfCode(a.Err), r.At, a.At, recent)
		}
		return
	}
	var records, bytes, largest int64
	for i := range a.Topics {
		w := &a.Topics[i]
		t := c.topics.resolve(w, a.At)
		var arrived wire.Batches
		var acquired int64
		oldest := int64(math.MaxInt64) // Unix milliseconds
		for j := range w.Partitions {
			p := &w.Partitions[j]
			arrived.Records += p.Batches.Records
			arrived.Bytes += p.Batches.Bytes
			arrived.Count += p.Batches.Count
			acquired += p.Acquired
			largest = max(largest, p.Batches.Bytes)
			if in := c.inbound(t, p.Index); in != nil {
				c.arrivals++
				in.broker = b
				in.arrival = c.arrivals
				in.answered(p, r.ReadCommitted, a.At)
				if millis := p.Batches.MillisAt(in.position); millis > 0 {
					oldest = min(oldest, millis)
				}
			}
		}
		if arrived.Count > 0 {
			counts := c.fetchCounts(t)
			records += arrived.Records
			bytes += arrived.Bytes
			counts.records.Add(arrived.Records)
			counts.bytes.Add(arrived.Bytes)
			counts.batches.Add(arrived.Count)
			counts.consumed.Add(min(acquired, arrived.Records)) // a share group has no position
			b.holding = b.holding || arrived.Records > 0
			if oldest != math.MaxInt64 {
				c.record(counts.age, a.At.Sub(time.UnixMilli(oldest)))
			}
		}
	}
	if records > 0 {
		// The batch that would not have fitted may be as large as all before it.
		c.traffic.fetched.Add(1, records, bytes, a.At)
		if largest > int64(c.settings.MaxPartitionBytes/2) {
			c.traffic.fullFetches++
		}
	}
	b.fetches = streak{}
	if !a.Throttled || len(a.Topics) > 0 { // a throttled broker answers with nothing
		b.answers++
		b.fetchedAt = a.At
	}
}

// sessionError reports whether the broker only asks for a new fetch session.
func sessionError(code int16) bool {
	switch kerr.TypedErrorForCode(code) {
	case kerr.FetchSessionIDNotFound, kerr.InvalidFetchSessionEpoch, kerr.FetchSessionTopicIDError,
		kerr.ShareSessionNotFound, kerr.InvalidShareSessionEpoch:
		return true
	}
	return false
}

// offsetsListed takes where a partition will start, or the error that keeps it
// from being fetched at all.
func (c *client) offsetsListed(r *wire.Request, m *kmsg.ListOffsetsResponse, now time.Time) {
	for _, w := range m.Topics {
		t := c.topics.lookup(w.Topic, topicID{})
		if t == nil || !c.subscribes(t) {
			continue
		}
		for _, p := range w.Partitions {
			switch in := c.inbound(t, p.Partition); {
			case in == nil:
			case p.ErrorCode != 0:
				in.fail(p.ErrorCode, r.At, now)
			case in.broker == nil && in.committed < 0 && p.Offset >= 0:
				in.position = p.Offset
				in.errors = nil
			}
		}
	}
}

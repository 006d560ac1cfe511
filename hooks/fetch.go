package hooks

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/wire"
)

// An inbound is the state of fetching one partition.
type inbound struct {
	broker  *broker // last asked; nil before the first Fetch
	session int     // of that broker; 0 once the partition has left it
	answers int     // of that broker, when the partition was last asked for or failed
	errors  streak

	// Records below position have been handed to the application. Those that
	// have arrived and may not have been number undelivered, and end at arrivedTo.
	position    int64
	undelivered int64
	arrivedTo   int64

	committed int64 // negative if there is no commit, or none is known
}

type fetchCounts struct {
	consumed, records, bytes, batches *metrics.Count
}

func (c *client) fetchCounts(t *topic) *fetchCounts {
	if t.fetched == nil {
		meter, series := c.tracker.meter, c.consumer.With(metrics.KeyTopic.String(t.name))
		t.fetched = &fetchCounts{
			consumed: meter.Count(metrics.ConsumedMessages, series.With(metrics.KeySystem.String("kafka"), metrics.KeyOperation.String("poll"))),
			records:  meter.Count(metrics.FetchRecords, series),
			bytes:    meter.Count(metrics.FetchBytes, series),
			batches:  meter.Count(metrics.FetchBatches, series),
		}
	}
	return t.fetched
}

// inbound returns nil for a partition that cannot be followed.
func (t *topic) inbound(index int32) *inbound {
	p := t.find(index)
	if p == nil {
		return nil
	}
	if p.in == nil {
		p.in = &inbound{position: -1, committed: -1}
	}
	return p.in
}

// inSession reports whether each Fetch to its broker covers the partition. In a
// fetch session both sides leave out the partitions that have not changed.
func (in *inbound) inSession() bool { return in.session != 0 && in.session == in.broker.session }

// covered reports whether the broker's last answer speaks for the partition.
func (in *inbound) covered() bool { return in.inSession() && in.broker.answers > in.answers }

// failures returns the partition's streak, which a later answer that left the
// partition out has ended.
func (in *inbound) failures() *streak {
	if in.errors.open() && in.covered() {
		in.errors = streak{}
	}
	return &in.errors
}

// deliver moves the position up to offset, and returns how many records that
// handed over. Offsets have gaps, so it is at most the number that arrived.
func (in *inbound) deliver(offset int64) int64 {
	n := min(max(offset-in.position, 0), in.undelivered)
	in.position, in.undelivered = offset, in.undelivered-n
	return n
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
			in := t.inbound(w.Partitions[j].Index)
			switch {
			case in == nil:
			case !w.Forgotten:
				delivered += in.deliver(w.Partitions[j].FetchOffset)
				in.failures()
				in.broker, in.session, in.answers, in.undelivered = b, b.session, b.answers, 0
			case in.broker == b: // paused, failing, moved or revoked
				in.failures()
				in.session = 0
			}
		}
		if !w.Forgotten {
			c.fetchCounts(t).consumed.Add(delivered)
		}
	}
}

func (c *client) fetchAnswered(r *wire.Request, a *wire.Answer) {
	b := c.broker(r.Broker)
	if a.Err != 0 {
		if !sessionError(a.Err) {
			b.fetches.fail(causes.OfCode(a.Err), r.At, a.At, recent)
		}
		return
	}
	for i := range a.Topics {
		w := &a.Topics[i]
		t := c.topics.resolve(w, a.At)
		var arrived wire.Batches
		var acquired int64
		for j := range w.Partitions {
			p := &w.Partitions[j]
			arrived.Records += p.Batches.Records
			arrived.Bytes += p.Batches.Bytes
			arrived.Count += p.Batches.Count
			acquired += p.Acquired
			if in := t.inbound(p.Index); in != nil {
				in.broker = b
				in.answered(p, a.At)
			}
		}
		if arrived.Count > 0 {
			counts := c.fetchCounts(t)
			counts.records.Add(arrived.Records)
			counts.bytes.Add(arrived.Bytes)
			counts.batches.Add(arrived.Count)
			counts.consumed.Add(min(acquired, arrived.Records)) // a share group has no position
		}
	}
	b.fetches = streak{}
	if !a.Throttled || len(a.Topics) > 0 { // a throttled broker answers with nothing
		b.answers++
		b.fetchedAt = a.At
	}
}

func (in *inbound) answered(p *wire.Partition, now time.Time) {
	if p.Err != 0 {
		in.failures().fail(causes.OfCode(p.Err), now, now, recent)
		in.answers = in.broker.answers + 1
		return
	}
	in.errors = streak{}
	in.undelivered, in.arrivedTo = p.Batches.Records, p.Batches.Next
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

// offsetsListed takes the errors that keep a partition from being fetched at all.
func (c *client) offsetsListed(r *wire.Request, m *kmsg.ListOffsetsResponse, now time.Time) {
	for _, w := range m.Topics {
		t := c.topics.lookup(w.Topic, topicID{})
		if t == nil || !c.subscribes(t) {
			continue
		}
		for _, p := range w.Partitions {
			if p.ErrorCode == 0 {
				continue
			}
			if in := t.inbound(p.Partition); in != nil {
				in.failures().fail(causes.OfCode(p.ErrorCode), r.At, now, recent)
			}
		}
	}
}

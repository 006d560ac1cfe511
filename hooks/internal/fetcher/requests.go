package fetcher

import (
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/hooks/internal/topology"
	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/wire"
)

// FetchSent takes a Fetch request. It moves the positions, since franz-go asks a
// broker again only when the application has taken all that the broker gave.
func (f *Fetcher) FetchSent(r *wire.Request) {
	b := f.broker(r.Broker)
	f.askedAgain(b)
	if r.FullFetch {
		b.session++
	}
	for i := range r.Topics {
		if r.Topics[i].Forgotten {
			f.leaveSession(&r.Topics[i], b, r.At)
		} else {
			f.topicAsked(&r.Topics[i], b, r.At)
		}
	}
	b.inFlight++
	b.askedAt = r.At
	b.hasBuffered = false
}

func (f *Fetcher) topicAsked(asked *wire.Topic, b *broker, now time.Time) {
	t := f.topology.Resolve(asked, now)
	state := f.topics.GetOrAdd(t)
	for i := range asked.Partitions {
		p := f.findOrAdd(t, state, asked.Partitions[i].Index)
		if p == nil {
			continue
		}
		offset := asked.Partitions[i].Offset
		if p.rereads != nil {
			p.rereads.asked(offset)
		}
		f.checkTally(state, p, b, offset)
		p.updateProgress(offset)
		p.position = offset
		p.catchUpOnAnswers()
		p.broker = b
		p.session = b.session
		p.answers = b.answers
		p.undelivered = 0
		p.fetchedAt = now
	}
	f.recorderOf(t, state) // its series begin at 0
}

// leaveSession takes partitions that are paused, failing, moved or revoked.
func (f *Fetcher) leaveSession(forgotten *wire.Topic, b *broker, now time.Time) {
	t := f.topology.Resolve(forgotten, now)
	state := f.topics.GetOrAdd(t)
	for i := range forgotten.Partitions {
		p := f.findOrAdd(t, state, forgotten.Partitions[i].Index)
		if p != nil && p.broker == b {
			p.catchUp()
			p.session = 0
		}
	}
}

// FetchAbandoned takes a Fetch request whose answer will not be seen.
func (f *Fetcher) FetchAbandoned(r *wire.Request) { f.fetchEnded(r) }

func (f *Fetcher) fetchEnded(r *wire.Request) *broker {
	b := f.broker(r.Broker)
	b.inFlight = max(b.inFlight-1, 0)
	return b
}

// An arrival sums up the records in one answer.
type arrival struct {
	batches int64
	records int64
	bytes   int64
	largest int64 // the bytes of the largest partition
}

// FetchAnswered takes the answer to a Fetch or a ShareFetch request.
func (f *Fetcher) FetchAnswered(r *wire.Request, a *wire.Answer) {
	b := f.fetchEnded(r)
	if a.Err != 0 {
		// Even an error that only asks for a new fetch session is a failure if no good answer follows.
		b.fail(causes.OfCode(a.Err), r.At, a.At)
		return
	}
	f.closeAnswer(b)
	var total arrival
	for i := range a.Topics {
		f.topicAnswered(&a.Topics[i], b, r, &total, a.At)
	}
	if total.records > 0 {
		f.awaitDecoding(b, total.batches, r.Key == kmsg.ShareFetch)
		b.hasBuffered = true
		f.everFetched = true
		f.progress.RecordsArrived(a.At)
		f.recorder.RecordsArrived(total.records, total.bytes, total.largest, a.At)
	}
	b.failures.Reset()
	if !a.Throttled || len(a.Topics) > 0 { // a throttled broker answers with nothing
		b.answers++
		b.answeredAt = a.At
	}
}

// topicAnswered takes one topic of an answer, and adds its records to total.
func (f *Fetcher) topicAnswered(answered *wire.Topic, b *broker, r *wire.Request, total *arrival, now time.Time) {
	const noTimestamp = math.MaxInt64
	t := f.topology.Resolve(answered, now)
	state := f.topics.GetOrAdd(t)
	var batches, records, bytes int64
	var oldestMillis int64 = noTimestamp
	for i := range answered.Partitions {
		a := &answered.Partitions[i]
		batches += a.Batches.Count
		bytes += a.Batches.Bytes
		total.largest = max(total.largest, a.Batches.Bytes)
		p := f.findOrAdd(t, state, a.Index)
		arrived, exact := f.recordsIn(a, p, r.Key == kmsg.ShareFetch)
		if arrived > 0 {
			records += arrived
			b.answer.add(portion{topic: state, partition: p, index: a.Index, left: arrived, estimated: !exact})
		}
		if p == nil {
			continue
		}
		f.checkTally(state, p, b, p.position) // a Fetch within a session leaves out an offset that has not moved
		f.arrivals++
		p.broker = b
		p.arrival = f.arrivals
		if a.Err != 0 {
			p.refused(a.Err, now)
			continue
		}
		if p.origin != confirmed || p.doubt != nil {
			f.explainPosition(t, p, a, now)
		}
		if a.Batches.Count > 0 && p.position < p.arrivedTo {
			f.reread(p, now)
		}
		p.answered(a, arrived, r.ReadCommitted, now)
		if f.config.KeepsTimestamps && a.Batches.Records > 0 {
			p.keepTimestamps(&a.Batches.Stamps)
		}
		if f.hasListener() && a.Batches.Count > 0 {
			f.listener.Arrived(t.Key, a.Index, p.arrivedFrom, p.arrivedTo)
		}
		if millis := a.Batches.MillisAt(p.position); millis > 0 {
			oldestMillis = min(oldestMillis, millis)
		}
	}
	if batches == 0 {
		return
	}
	total.batches += batches
	total.records += records
	total.bytes += bytes
	recorder := f.recorderOf(t, state)
	recorder.Arrived(batches, records, bytes)
	if oldestMillis != noTimestamp {
		recorder.OldestArrived(now.Sub(time.UnixMilli(oldestMillis)))
	}
}

// RequestFailed takes any request that got no answer.
func (f *Fetcher) RequestFailed(broker int32, key kmsg.Key, cause string, sentAt, now time.Time) {
	if key != kmsg.Fetch && key != kmsg.ShareFetch {
		return
	}
	if key == kmsg.ShareFetch && cause == causes.NoResponse && f.network.ConnectedSlowlyFor(broker, sentAt) {
		// Connecting used up the margin of the deadline, which ended a long poll before it was due.
		return
	}
	b := f.broker(broker)
	b.fail(cause, sentAt, now)
	if cause == causes.ResponseTooLarge {
		b.tooLargeAt = now
	}
}

// OffsetsListed takes where a partition will start, or the error that keeps it
// from being fetched at all.
func (f *Fetcher) OffsetsListed(answer *kmsg.ListOffsetsResponse, sentAt, now time.Time) {
	for _, listed := range answer.Topics {
		t := f.topology.Lookup(listed.Topic, topology.ID{})
		if t == nil || !f.topology.Subscription.MayInclude(t) {
			continue
		}
		state := f.topics.GetOrAdd(t)
		for _, a := range listed.Partitions {
			p := f.findOrAdd(t, state, a.Partition)
			switch {
			case p == nil:
			case a.ErrorCode != 0:
				p.fail(a.ErrorCode, sentAt, now)
			case p.broker == nil && p.committed < 0 && a.Offset >= 0:
				p.position = a.Offset
				p.errors = nil
			case p.doubt != nil:
				p.doubt.offsetsListed = true
			}
		}
	}
}

package fetcher

import (
	"slices"

	"example.com/kmon/internal/wire"
)

// This file feeds the ledger, checks it against the offsets that the client asks for, and reports its counts.

// A tally is what has been counted of a partition's last answer that had records.
type tally struct {
	records int64
	polled  int64
	// session is that of the partition's broker when the answer came. It is 0 once the tally has been checked.
	session int
	// doubtedIn is the number of the last poll that was doubted to have taken some of the records.
	doubtedIn int
}

// checkTally takes the offset at which the partition is next fetched from b. That shows what polls have
// returned, unless the application has moved it. franz-go starts a new fetch session after each such move.
func (f *Fetcher) checkTally(t *topic, p *partition, b *broker, offset int64) {
	session := p.tally.session
	if session == 0 {
		return
	}
	p.tally.session = 0
	if p.broker != b || session != b.session {
		hasMoved := offset < p.arrivedFrom || offset >= p.arrivedFrom+p.tally.polled
		if hasMoved && p.tally.doubtedIn == f.ledger.polls {
			f.ledger.doubted.clear() // the poll has returned
		}
		return
	}
	polled := p.tally.records
	if offset <= p.arrived.Last.Offset {
		polled = min(p.tally.polled, max(offset-p.arrivedFrom, 0)) // a pause has dropped the rest
	}
	t.polled += polled - p.tally.polled
}

// recordsIn returns how many of a partition's records in an answer are for the application. p may be nil.
func (f *Fetcher) recordsIn(a *wire.Partition, p *partition, isShare bool) (records int64, exact bool) {
	if isShare {
		return min(a.Acquired, a.Batches.Records), true
	}
	records = a.Batches.Records
	exact = true
	if p != nil {
		records, exact = a.Batches.RecordsFrom(p.position)
	}
	if f.config.KeepsMarkers {
		records += a.Batches.Markers
	}
	return records, exact
}

// askedAgain takes a request to a broker, which franz-go sends only once the last answer
// has left the buffer. If the fetch session goes on, it was polls that took it.
func (f *Fetcher) askedAgain(b *broker, sessionGoesOn bool) {
	l := &f.ledger
	f.reconcile()
	if sessionGoesOn {
		if l.moveToFront(&b.answer) {
			f.reconcile()
		}
		l.drained(&b.answer)
	} else if b.answer.state == missing && len(l.doubted.credits) > 0 {
		l.doubted.restarted = true
	}
	f.closeAnswer(b)
}

func (f *Fetcher) closeAnswer(b *broker) {
	if b.answer.state == decoding {
		f.decoding.Add(-1)
	}
	f.ledger.close(&b.answer)
}

// ShareFetchSent takes a ShareFetch request. A share member's buffer is discarded only when it leaves.
func (f *Fetcher) ShareFetchSent(r *wire.Request) { f.askedAgain(f.broker(r.Broker), true) }

// awaitDecoding takes an answer that has records, whose portions have been added.
func (f *Fetcher) awaitDecoding(b *broker, batches int64, isShare bool) {
	b.answer.state = decoding
	b.answer.undecoded.Store(batches)
	f.decoding.Add(1)
	if !b.gaveRecords {
		b.gaveRecords = true
		f.listSources()
	}
	if isShare && !f.config.SeesShareRecords {
		f.decoded(b, false)
	}
}

func (f *Fetcher) listSources() {
	var sources []*broker
	for _, b := range f.brokers.All() {
		if b.gaveRecords {
			sources = append(sources, b)
		}
	}
	f.sources.Store(&sources)
}

func (f *Fetcher) allSources() []*broker {
	if sources := f.sources.Load(); sources != nil {
		return *sources
	}
	return nil
}

// BatchRead takes a batch that franz-go has decoded, and reports whether it was the last
// of its answer. AnswerDecoded must then be called. It needs no lock.
func (f *Fetcher) BatchRead(broker int32) (wasLast bool) {
	for _, b := range f.allSources() {
		if b.id == broker {
			return b.answer.undecoded.Add(-1) == 0
		}
	}
	return false
}

// AnswerDecoded takes a Fetch answer that franz-go is about to buffer, and whether
// the member may be about to give up partitions.
func (f *Fetcher) AnswerDecoded(broker int32, revokeDue bool) {
	if b := f.brokers.Get(broker); b != nil && b.answer.state == decoding {
		f.decoded(b, revokeDue)
	}
}

// AwaitsShareRecord reports whether ShareRecordDecoded needs to be called. It needs no lock.
func (f *Fetcher) AwaitsShareRecord() bool { return f.decoding.Load() > 0 }

// ShareRecordDecoded takes a record of a ShareFetch answer that franz-go is about to buffer.
func (f *Fetcher) ShareRecordDecoded(topic string, index int32) {
	holdsIt := func(p portion) bool { return p.index == index && p.topic.key == topic }
	for _, b := range f.allSources() {
		if b.answer.state == decoding && slices.ContainsFunc(b.answer.portions, holdsIt) {
			f.decoded(b, false)
		}
	}
}

func (f *Fetcher) decoded(b *broker, revokeDue bool) {
	f.decoding.Add(-1)
	f.reconcile()
	f.ledger.offer(revokeDue)
	f.ledger.enqueue(&b.answer)
}

// reconcile brings the ledger up to the present, and returns how many records are buffered.
func (f *Fetcher) reconcile() (buffered int64) {
	l := &f.ledger
	buffered = l.client.BufferedFetchRecords()
	if buffered > l.total() {
		f.findLateAnswers(buffered)
	}
	l.reconcile(buffered)
	return buffered
}

// findLateAnswers queues the answers that were looked for too early, and have reached the buffer after all.
func (f *Fetcher) findLateAnswers(buffered int64) {
	for _, b := range f.allSources() {
		a := &b.answer
		if a.state == missing && !a.seen && buffered > f.ledger.total() {
			a.restore()
			f.ledger.requeue(a)
		}
	}
}

// CountBuffer accounts for the polls so far. It is for moments after which the buffer may be discarded.
func (f *Fetcher) CountBuffer() { f.reconcile() }

// ReportPolled tells each topic's recorder of the records that polls have returned since the last call.
// If a count has been corrected downwards, nothing is reported until it has caught up.
func (f *Fetcher) ReportPolled() {
	f.reconcile()
	for _, t := range f.topics.All() {
		polled := t.polled - f.ledger.doubted.withheld(t)
		if polled > t.reported {
			t.recorder.Delivered(polled - t.reported)
			t.reported = polled
		}
	}
}

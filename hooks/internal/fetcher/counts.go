package fetcher

import (
	"slices"

	"example.com/kmon/internal/wire"
)

// This file feeds the ledger and reports its counts.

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

// askedAgain takes a request to a broker, which franz-go sends only once the last answer has left the buffer.
func (f *Fetcher) askedAgain(b *broker) {
	l := &f.ledger
	l.hasLeft(&b.answer)
	f.closeAnswer(b)
	b.answer.run = l.client.Run()
	b.askedAfter = l.serials.Load()
}

func (f *Fetcher) closeAnswer(b *broker) {
	if b.answer.state == decoding {
		f.decoding.Add(-1)
	}
	f.ledger.close(&b.answer)
}

// ShareFetchSent takes a ShareFetch request.
func (f *Fetcher) ShareFetchSent(r *wire.Request) { f.askedAgain(f.broker(r.Broker)) }

// awaitDecoding takes an answer that has records, whose portions have been added.
func (f *Fetcher) awaitDecoding(b *broker, batches int64, isShare bool) {
	b.answer.state = decoding
	b.answer.batches.arrived.Store(batches)
	f.decoding.Add(1)
	if !b.gaveRecords {
		b.gaveRecords = true
		f.listSources()
	}
	if isShare && !f.config.SeesShareRecords {
		f.decoded(b, false)
		f.Entering(b.id)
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
	a := f.answerOf(broker)
	return a != nil && a.batches.decoded()
}

func (f *Fetcher) answerOf(broker int32) *answer {
	for _, b := range f.allSources() {
		if b.id == broker {
			return &b.answer
		}
	}
	return nil
}

// AnswerDecoded takes a Fetch answer that franz-go is about to buffer, and whether
// the member may be about to give up partitions. Entering must then be called.
func (f *Fetcher) AnswerDecoded(broker int32, revokeDue bool) {
	if b := f.brokers.Get(broker); b != nil && b.answer.state == decoding {
		f.decoded(b, revokeDue)
	}
}

// AwaitsShareRecord reports whether ShareRecordDecoded needs to be called. It needs no lock.
func (f *Fetcher) AwaitsShareRecord() bool { return f.decoding.Load() > 0 }

// ShareRecordDecoded takes a record of a ShareFetch answer that franz-go is about to buffer.
// If it is the answer's first, Entering must then be called for the broker.
func (f *Fetcher) ShareRecordDecoded(topic string, index int32) (broker int32, isFirst bool) {
	holdsIt := func(p portion) bool { return p.index == index && p.topic.key == topic }
	for _, b := range f.allSources() {
		if b.answer.state == decoding && slices.ContainsFunc(b.answer.portions, holdsIt) {
			f.decoded(b, false)
			return b.id, true
		}
	}
	return 0, false
}

func (f *Fetcher) decoded(b *broker, revokeDue bool) {
	l := &f.ledger
	b.answer.mayBeLate = l.mayMissPoll(b.askedAfter)
	isBehindAnother := l.total() > 0 || len(l.entering) > 0
	if revokeDue && isBehindAnother {
		b.answer.mayBeLate = true // the discard can follow the poll before anything shows what that took
	}
	if b.answer.run != NoRun && l.client.Run() == NoRun {
		f.closeAnswer(b) // the client is closing, and waits for this answer only to discard it
		return
	}
	f.decoding.Add(-1)
	l.offer(revokeDue || b.answer.run != l.client.Run())
	l.expect(&b.answer)
}

// Entering takes a decoded answer at the last moment before franz-go buffers it. The caller must not hold
// its lock: releasing that can put the goroutine aside, while a poll looks for the answer in vain.
func (f *Fetcher) Entering(broker int32) {
	if a := f.answerOf(broker); a != nil {
		a.serial.Store(f.ledger.serials.Add(1))
	}
}

// CountBuffer accounts for the polls so far. It is for moments after which the buffer may be discarded.
func (f *Fetcher) CountBuffer() { f.ledger.reconcileIfClear() }

// ReportPolled tells each topic's recorder of the records that polls have returned since the last call.
// If a count has been corrected downwards, nothing is reported until it has caught up.
func (f *Fetcher) ReportPolled() {
	f.ledger.reconcile()
	for _, t := range f.topics.All() {
		polled := t.polled - f.ledger.doubted.withheld(t)
		if polled > t.reported {
			t.recorder.Delivered(polled - t.reported)
			t.reported = polled
		}
	}
}

package producer

import (
	"time"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/wire"
)

// ProduceSent takes a Produce request.
func (p *Producer) ProduceSent(r *wire.Request) {
	p.inFlight++
	if p.config.Transactional {
		p.transactions.outcomes.opened(r.At)
	}
	for i := range r.Topics {
		t := p.topology.Resolve(&r.Topics[i], r.At)
		state := p.topics.GetOrAdd(t)
		if !state.produced { // writing only once lets the cores share its cache line
			state.produced = true
		}
		for j := range r.Topics[i].Partitions {
			sent := &r.Topics[i].Partitions[j]
			part := state.partition(t, sent.Index)
			if part == nil {
				continue
			}
			if !p.awaitsAck(part) {
				part.pendingSince = r.At
				part.drains = p.buffer.drains
				part.newest = sent.Batches.Last.Millis
				part.cause = ""
			}
			part.broker = r.Broker
			part.answer = unanswered
			part.inFlight++
		}
	}
}

// A batchCount is a number of batches, with their records.
type batchCount struct {
	batches int64
	records int64
	bytes   int64
}

func (c *batchCount) add(b *wire.Batches) {
	c.batches += b.Count
	c.records += b.Records
	c.bytes += b.Bytes
}

// ProduceAnswered takes the answer to a Produce request.
func (p *Producer) ProduceAnswered(r *wire.Request, a *wire.Answer) {
	// A broker answers in an order of its own, so each code is first put beside its partition.
	for i := range a.Topics {
		t := p.topology.Resolve(&a.Topics[i], a.At)
		state := p.topics.GetOrAdd(t)
		for j := range a.Topics[i].Partitions {
			answered := &a.Topics[i].Partitions[j]
			if part := state.partition(t, answered.Index); part != nil {
				part.noteAnswer(answered)
			}
		}
	}

	var settled batchCount
	for i := range r.Topics {
		p.settleTopic(r, &r.Topics[i], a, &settled)
	}
	p.inFlight--
	if settled.records > 0 {
		p.settled(settled, a.At)
	}
}

// settleTopic applies an answer to one topic of its request, and adds the
// batches whose promises will now run to settled.
func (p *Producer) settleTopic(r *wire.Request, sent *wire.Topic, a *wire.Answer, settled *batchCount) {
	t := p.topology.Resolve(sent, a.At)
	state := p.topics.GetOrAdd(t)
	var acked batchCount
	for i := range sent.Partitions {
		batches := &sent.Partitions[i].Batches
		var code int16
		var final bool
		if part := state.partition(t, sent.Partitions[i].Index); part != nil {
			if r.NoAcks {
				part.answer = 0
			}
			if part.answer != 0 && part.behindFailure == 0 {
				p.batchRefused(r, t, &sent.Partitions[i], part, a.At)
			}
			code, final = part.settle(batches, a.At)
		} else {
			final = a.ErrorCode() == 0 // its own code cannot be told from the others
		}
		if !final {
			continue
		}
		settled.add(batches)
		if code != 0 {
			p.recorderOf(t, state).Refused(causes.OfCode(code), batches.Records)
			continue
		}
		acked.add(batches)
		if batches.Records == 1 && batches.Bytes > state.largestRecord {
			state.largestRecord = batches.Bytes
		}
	}
	if acked.batches > 0 {
		state.acknowledged += acked.records
		p.recorderOf(t, state).Acknowledged(acked.batches, acked.records, acked.bytes, a.At)
	}
}

// settled notes how far the count of promises must now rise.
func (p *Producer) settled(count batchCount, now time.Time) {
	begun := p.promises.begun()
	moving := begun != p.expectedFrom || begun >= p.expected
	if moving {
		p.expectedFrom = begun
		p.expectedAt = now
	}
	p.expected = begun + p.promises.expect(count.records, count.batches, moving)
	p.settledRecords += count.records
	p.settledAt = now
}

// ProduceAbandoned takes a Produce request whose answer will not be seen.
func (p *Producer) ProduceAbandoned(r *wire.Request) {
	p.inFlight--
	for i := range r.Topics {
		t := p.topology.Resolve(&r.Topics[i], r.At)
		state := p.topics.GetOrAdd(t)
		for j := range r.Topics[i].Partitions {
			if part := state.partition(t, r.Topics[i].Partitions[j].Index); part != nil {
				part.inFlight = max(part.inFlight-1, 0)
				part.behindFailure = min(part.behindFailure, part.inFlight)
			}
		}
	}
}

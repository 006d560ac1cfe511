//go:build synctests

package kmon_test

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/test/workload"
)

// A historyProducer is the application in a history's producing pod. Only its loop uses it, until that stops.
type historyProducer struct {
	*history
	client *kgo.Client
	random *rand.Rand
	loop   *workload.Loop
	// commitDue is nil unless a long transaction is open.
	commitDue <-chan time.Time
}

func (h *history) startProducer() *pod {
	p := h.newPod("producer")
	opts := map[string][]kgo.Opt{
		"transactional": {kgo.TransactionalID("ledger")},
		"acks=0":        {kgo.RequiredAcks(kgo.NoAck()), kgo.DisableIdempotentWrite()},
		"linger":        {kgo.ProducerLinger(h.linger)},
	}[h.producing]
	if h.transactions > 0 {
		opts = append(opts, kgo.TransactionTimeout(2*longestTransaction))
	}
	p.connect(append(opts, workload.Manual()))
	app := &historyProducer{history: h, client: p.client, random: rand.New(rand.NewPCG(h.rand.Uint64(), 0))}
	app.loop = workload.Repeat(h.t, 0, func(ctx context.Context, _ *workload.Loop) {
		select {
		case <-ctx.Done():
		case n := <-h.bursts:
			app.send(n, kgo.TryCommit)
			app.end(kgo.TryCommit)
		case <-app.commitDue:
			app.end(kgo.TryCommit)
			h.longTransactions.Add(1)
		case <-time.After(h.pace):
			p.running.Pass()
			if !h.idle.Load() {
				app.sendFew()
			}
		}
	})
	p.app = app
	return p
}

// Stop commits a long transaction, as an application does when it shuts down.
func (p *historyProducer) Stop() {
	p.loop.Stop()
	if p.commitDue != nil {
		p.end(kgo.TryCommit)
	}
}

func (p *historyProducer) sendFew() {
	n := 1 + p.random.IntN(3)
	if p.transactions > 0 {
		p.send(n, kgo.TryCommit)
		return
	}
	end := kgo.TransactionEndTry(p.random.IntN(10) > 0)
	p.send(n, end)
	p.end(end)
}

// send produces n records. If the producer has transactions, they go into one that will have this end.
func (p *historyProducer) send(n int, end kgo.TransactionEndTry) {
	transactional := p.producing == "transactional"
	if transactional && p.commitDue == nil {
		p.check(p.client.BeginTransaction())
		if p.transactions > 0 {
			p.commitDue = time.After(p.transactions)
		}
	}
	for range n {
		p.client.Produce(p.t.Context(), workload.Record(orders, p.random.Int32N(6)), func(_ *kgo.Record, err error) {
			if err == nil && (!transactional || end == kgo.TryCommit) {
				p.delivered.Add(1)
			}
		})
	}
}

// end does nothing unless the producer has transactions.
func (p *historyProducer) end(end kgo.TransactionEndTry) {
	if p.producing == "transactional" {
		p.check(p.client.Flush(p.t.Context()))
		p.check(p.client.EndTransaction(p.t.Context(), end))
		p.commitDue = nil
	}
}

func (p *historyProducer) check(err error) {
	if err != nil && p.t.Context().Err() == nil {
		p.alarms.add("the history is not healthy: " + err.Error())
	}
}

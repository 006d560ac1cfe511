//go:build synctests

package kmon_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/assign"
	"example.com/kmon/internal/task"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon"
)

// A pod is a process with one client.
type pod struct {
	*process
	name    string
	client  *kgo.Client
	app     *workload.Loop
	abandon func()

	polling *workload.Gate
	// longPoll makes the next poll of a backlog unbounded, and is cleared when its work is done.
	longPoll atomic.Bool
	// longestFlush is that of the revoke callback.
	longestFlush atomic.Int64
}

func (p *pod) stop() {
	p.app.Stop()
	p.client.CloseAllowingRebalance()
	p.unwatch()
}

func (h *history) newPod(role string, opts ...kmon.Option) *pod {
	h.started++
	p := &pod{name: fmt.Sprint(role, h.started), polling: workload.NewGate(h.t)}
	h.events.add("  " + p.name + " starts")
	warn := func(finding string) {
		if !h.warningsAllowed.Load() {
			h.alarms.add(finding)
		}
	}
	fail := func(probe string) { h.alarms.add(p.name + " " + probe) }
	p.process = startProcess(h.t, h.Cluster, 10*time.Second, warn, fail, opts...)
	return p
}

func (p *pod) connect(opts []kgo.Opt) {
	ctx, abandon := context.WithCancel(p.t.Context())
	p.abandon = abandon
	p.client = p.newClient(append(opts, kgo.ClientID(p.name), kgo.WithContext(ctx))...)
	p.t.Cleanup(p.stop)
}

func (h *history) startConsumer(slot int) *pod {
	group, instance := kgo.ConsumerGroup(billing), kgo.InstanceID(fmt.Sprint("slot", slot))
	opts := map[string][]kgo.Opt{
		"sticky":         {group},
		"range":          {group, kgo.Balancers(kgo.RangeBalancer())},
		"fair":           {group, kgo.Balancers(assign.Fair())},
		"KIP-848":        {group, kgo.ServerSideBalancer()},
		"static":         {group, instance},
		"static KIP-848": {group, instance, kgo.ServerSideBalancer()},
		"share":          {kgo.ShareGroup(billing)},
		"direct":         {kgo.ConsumeStartOffset(kgo.NewOffset().AtEnd())},
	}[h.consuming]
	opts = append(opts, kgo.ConsumeTopics(orders), kgo.FetchMaxWait(h.fetchWait))
	opts = append(opts, kgo.ProducerBatchMaxBytes(1024), kgo.DisableIdempotentWrite()) // one invoice at a time
	commits := h.commits()
	var monitoring []kmon.Option
	if commits {
		opts = append(opts, kgo.HeartbeatInterval(h.seconds(3, 12)))
	}
	if commits && h.marks {
		opts = append(opts, kgo.AutoCommitMarks())
		monitoring = append(monitoring, kmon.WithMaxPollInterval(stuck))
	}
	if commits && h.blocks {
		opts = append(opts, kgo.BlockRebalanceOnPoll())
	}
	if h.isolated && h.consuming != "share" {
		opts = append(opts, kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	}
	p := h.newPod("consumer", monitoring...)
	if commits && h.flushes {
		opts = append(opts, kgo.OnPartitionsRevoked(func(ctx context.Context, cl *kgo.Client, _ map[string][]int32) { h.revoke(ctx, p, cl) }))
	}
	p.connect(opts)
	p.app = workload.Repeat(h.t, time.Millisecond, func(ctx context.Context, _ *workload.Loop) { h.poll(ctx, p) })
	return p
}

// revoke ignores errors, which an evicted or closing member gets.
func (h *history) revoke(ctx context.Context, p *pod, cl *kgo.Client) {
	start := time.Now()
	_ = cl.Flush(ctx)
	p.longestFlush.Store(max(p.longestFlush.Load(), int64(time.Since(start))))
	task.Sleep(ctx, time.Second)
	if h.marks {
		_ = cl.CommitMarkedOffsets(ctx)
	} else {
		_ = cl.CommitUncommittedOffsets(ctx)
	}
}

func (h *history) poll(ctx context.Context, p *pod) {
	const bound = 500
	p.polling.Pass()
	limit := bound
	if p.longPoll.Load() {
		limit = 0
	}
	records := p.client.PollRecords(ctx, limit).Records()
	h.mu.Lock()
	for _, r := range records {
		if r.Topic == orders {
			h.polled[[2]int64{int64(r.Partition), r.Offset}] = true
		}
	}
	h.mu.Unlock()
	if len(records) > bound {
		for _, r := range records {
			task.Sleep(ctx, longStep/time.Duration(len(records)))
			p.client.MarkCommitRecords(r)
		}
		p.longPoll.Store(false)
	}
	task.Sleep(ctx, h.work)
	p.running.Pass()
	p.client.MarkCommitRecords(records...)
	p.client.AllowRebalance()
}

func (h *history) startProducer() *pod {
	p := h.newPod("producer")
	p.connect(append(map[string][]kgo.Opt{
		"transactional": {kgo.TransactionalID("ledger")},
		"acks=0":        {kgo.RequiredAcks(kgo.NoAck()), kgo.DisableIdempotentWrite()},
		"linger":        {kgo.ProducerLinger(h.linger)},
	}[h.producing], workload.Manual()))
	random := rand.New(rand.NewPCG(h.rand.Uint64(), 0))
	p.app = workload.Repeat(h.t, 0, func(ctx context.Context, _ *workload.Loop) {
		select {
		case <-ctx.Done():
		case n := <-h.bursts:
			h.send(p.client, random, n, kgo.TryCommit)
		case <-time.After(h.pace):
			p.running.Pass()
			if !h.idle.Load() {
				h.send(p.client, random, 1+random.IntN(3), random.IntN(10) > 0)
			}
		}
	})
	return p
}

// send produces n records, in a transaction with this end if the producer has them.
func (h *history) send(cl *kgo.Client, random *rand.Rand, n int, end kgo.TransactionEndTry) {
	ctx, transactional := h.t.Context(), h.producing == "transactional"
	var err error
	if transactional {
		err = cl.BeginTransaction()
	}
	for range n {
		cl.Produce(ctx, workload.Record(orders, random.Int32N(6)), func(_ *kgo.Record, err error) {
			if err == nil && (!transactional || end == kgo.TryCommit) {
				h.delivered.Add(1)
			}
		})
	}
	if transactional {
		err = errors.Join(err, cl.Flush(ctx), cl.EndTransaction(ctx, end))
	}
	if err != nil && ctx.Err() == nil {
		h.alarms.add("the history is not healthy: " + err.Error())
	}
}

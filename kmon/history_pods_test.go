//go:build synctests

package kmon_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/otel/metric/noop"

	"example.com/kmon/assign"
	"example.com/kmon/internal/task"
	"example.com/kmon/internal/test/loops"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon"
	"example.com/kmon/lag"
)

// pollBound is the most records that a poll takes, unless it is meant to be long.
const pollBound = 500

// A pod is a process with one client.
type pod struct {
	*process
	name    string
	client  *kgo.Client
	app     interface{ Stop() }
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
	p.client = p.newClient(p.identify(opts)...)
	p.t.Cleanup(p.stop)
}

// identify adds the pod's name, and the context that abandon cancels.
func (p *pod) identify(opts []kgo.Opt) []kgo.Opt {
	ctx, abandon := context.WithCancel(p.t.Context())
	p.abandon = abandon
	return append(opts, kgo.ClientID(p.name), kgo.WithContext(ctx))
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
	if !h.transacts() {
		opts = append(opts, kgo.ProducerBatchMaxBytes(1024), kgo.DisableIdempotentWrite()) // one invoice at a time
	}
	commits := h.commits()
	var monitoring []kmon.Option
	if commits {
		opts = append(opts, kgo.HeartbeatInterval(h.seconds(3, 12)))
	}
	if commits && h.marks {
		monitoring = append(monitoring, kmon.WithMaxPollInterval(stuck))
	}
	if h.isolated && h.consuming != "share" {
		opts = append(opts, kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	}
	p := h.newPod("consumer", monitoring...)
	if !h.ownLoop() {
		h.startStyledLoop(p, opts)
		return p
	}
	if commits && h.marks {
		opts = append(opts, kgo.AutoCommitMarks())
	}
	if commits && h.blocks {
		opts = append(opts, kgo.BlockRebalanceOnPoll())
	}
	if commits && h.flushes {
		opts = append(opts, kgo.OnPartitionsRevoked(func(ctx context.Context, cl *kgo.Client, _ map[string][]int32) { h.revoke(ctx, p, cl) }))
	}
	p.connect(opts)
	p.app = workload.Repeat(h.t, time.Millisecond, func(ctx context.Context, _ *workload.Loop) { h.poll(ctx, p) })
	return p
}

// flush begins a revoke callback.
func (p *pod) flush(ctx context.Context, cl *kgo.Client) {
	start := time.Now()
	_ = cl.Flush(ctx)
	p.longestFlush.Store(max(p.longestFlush.Load(), int64(time.Since(start))))
	task.Sleep(ctx, time.Second)
}

// revoke ignores errors, which an evicted or closing member gets.
func (h *history) revoke(ctx context.Context, p *pod, cl *kgo.Client) {
	p.flush(ctx, cl)
	if h.marks {
		_ = cl.CommitMarkedOffsets(ctx)
	} else {
		_ = cl.CommitUncommittedOffsets(ctx)
	}
}

// pollLimit waits until the pod may poll, and returns the most records that it may take.
func (p *pod) pollLimit() int {
	p.polling.Pass()
	if p.longPoll.Load() {
		return 0
	}
	return pollBound
}

func (h *history) notePolled(records []*kgo.Record) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, r := range records {
		if r.Topic == orders {
			h.polled[[2]int64{int64(r.Partition), r.Offset}] = true
		}
	}
}

func (h *history) poll(ctx context.Context, p *pod) {
	records := p.client.PollRecords(ctx, p.pollLimit()).Records()
	h.notePolled(records)
	if len(records) > pollBound {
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

// startWatcher also judges the group from outside, if it commits to Kafka at a usual pace.
func (h *history) startWatcher() {
	if !h.grouped() || h.style.Commits == loops.Elsewhere || h.style.CommitEvery > 0 {
		return
	}
	h.watcher = h.newPod("watcher")
	watcher, err := lag.NewWatcher(h.ClientOptions(), lag.WithMeterProvider(noop.NewMeterProvider()))
	require.NoError(h.t, err)
	h.t.Cleanup(watcher.Close)
	h.watcher.monitor.AttachWatcher(watcher)
}

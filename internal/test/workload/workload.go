// Package workload stands in for an application in kmon's own tests: it produces,
// polls and blocks in callbacks. It also decides which long simulations run.
package workload

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/task"
)

// A Loop runs in the background until it is stopped or the test ends.
type Loop struct {
	// Done counts the records that were acknowledged or polled.
	Done atomic.Int64
	// Failed counts the records whose promise got an error.
	Failed atomic.Int64

	cancel context.CancelFunc
	wg     sync.WaitGroup
}

// Stop ends the loop and waits for it.
func (l *Loop) Stop() {
	l.cancel()
	l.wg.Wait()
}

// Repeat calls step again and again, with a pause after each call.
func Repeat(t testing.TB, pause time.Duration, step func(context.Context, *Loop)) *Loop {
	ctx, cancel := context.WithCancel(t.Context())
	l := &Loop{cancel: cancel}
	l.wg.Go(func() {
		for ctx.Err() == nil {
			step(ctx, l)
			task.Sleep(ctx, pause)
		}
	})
	t.Cleanup(l.Stop)
	return l
}

// Manual is the option that lets Produce and Send choose partitions.
func Manual() kgo.Opt { return kgo.RecordPartitioner(kgo.ManualPartitioner()) }

// Produce sends a record to each of a topic's partitions, again and again, at the given interval.
func Produce(t testing.TB, cl *kgo.Client, topic string, partitions int32, every time.Duration) *Loop {
	return Repeat(t, every, func(_ context.Context, l *Loop) {
		for p := range partitions {
			cl.TryProduce(context.Background(), Record(topic, p), func(_ *kgo.Record, err error) {
				if err != nil {
					l.Failed.Add(1)
				} else {
					l.Done.Add(1)
				}
			})
		}
	})
}

// Record returns a small record for a partition.
func Record(topic string, partition int32) *kgo.Record {
	return &kgo.Record{Topic: topic, Partition: partition, Value: []byte("payload")}
}

// Send produces n records to a partition and waits for them.
func Send(t testing.TB, cl *kgo.Client, topic string, partition int32, n int) {
	t.Helper()
	records := make([]*kgo.Record, n)
	for i := range records {
		records[i] = Record(topic, partition)
	}
	if err := cl.ProduceSync(t.Context(), records...).FirstErr(); err != nil {
		t.Fatalf("producing to %s/%d: %v", topic, partition, err)
	}
}

// Poll keeps polling, and takes records as fast as they come.
func Poll(t testing.TB, cl *kgo.Client) *Loop { return PollSlowly(t, cl, -1, time.Millisecond) }

// PollSlowly keeps polling at most n records, or all if n is -1, and sleeps for work after each poll.
func PollSlowly(t testing.TB, cl *kgo.Client, n int, work time.Duration) *Loop {
	return Repeat(t, work, func(ctx context.Context, l *Loop) {
		fetches := cl.PollRecords(ctx, n)
		l.Done.Add(int64(fetches.NumRecords()))
		cl.AllowRebalance()
		if fetches.IsClientClosed() {
			<-ctx.Done()
		}
	})
}

// A Gate makes a callback block for as long as a test keeps the gate shut.
type Gate struct {
	// Held counts the calls that have found the gate shut.
	Held atomic.Int64

	ctx  context.Context
	shut atomic.Pointer[chan struct{}] // nil while open; Open closes the channel
}

// NewGate returns an open gate, which also opens when the test ends.
func NewGate(t testing.TB) *Gate { return &Gate{ctx: t.Context()} }

// Shut makes Pass block.
func (g *Gate) Shut() { g.shut.CompareAndSwap(nil, new(make(chan struct{}))) }

// Open releases the calls that are blocked in Pass.
func (g *Gate) Open() {
	if opened := g.shut.Swap(nil); opened != nil {
		close(*opened)
	}
}

// Pass returns once the gate is open.
func (g *Gate) Pass() {
	if opened := g.shut.Load(); opened != nil {
		g.Held.Add(1)
		select {
		case <-*opened:
		case <-g.ctx.Done():
		}
	}
}

// Callback calls Pass. It has the signature of kgo.OnPartitionsRevoked's callback and its like.
func (g *Gate) Callback(context.Context, *kgo.Client, map[string][]int32) { g.Pass() }

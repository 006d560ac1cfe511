//go:build synctests

package kmon_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/assign"
	"example.com/kmon/internal/task"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/health"
)

// handledCounts counts how often each record was handled.
type handledCounts struct {
	mu      sync.Mutex
	handled map[[2]int64]int
}

func (l *handledCounts) add(r *kgo.Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.handled[[2]int64{int64(r.Partition), r.Offset}]++
}

func (l *handledCounts) repeats() (n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, times := range l.handled {
		n += times - 1
	}
	return n
}

// scaleOut has b join a group in which a has worked for a while, between two
// autocommits, and returns how many records were handled twice.
func (s *fixture) scaleOut(work time.Duration, opts ...kgo.Opt) int {
	handled := &handledCounts{handled: map[[2]int64]int{}}
	start := func(name string) {
		cl := s.idleMember(name, opts...)
		workload.Repeat(s.t, 0, func(ctx context.Context, _ *workload.Loop) {
			records := cl.PollFetches(ctx).Records()
			for _, r := range records {
				task.Sleep(ctx, work)
				handled.add(r)
			}
			cl.MarkCommitRecords(records...)
			cl.AllowRebalance()
		})
	}
	start("a")
	time.Sleep(time.Minute + time.Second)
	start("b")
	time.Sleep(40 * time.Second)
	return handled.repeats()
}

func onRevoked(f func(*kgo.Client, context.Context) error) kgo.Opt {
	return kgo.OnPartitionsRevoked(func(ctx context.Context, cl *kgo.Client, _ map[string][]int32) {
		_ = f(cl, ctx) // the repeats say how it went
	})
}

func TestARevokeThatOnlyLogs(t *testing.T) {
	logs := onRevoked(func(*kgo.Client, context.Context) error { return nil })
	marks, blocks := kgo.AutoCommitMarks(), kgo.BlockRebalanceOnPoll()
	for name, c := range map[string]struct {
		opts    []kgo.Opt
		backlog bool
		want    health.Severity
	}{
		"sticky":         {opts: []kgo.Opt{marks, blocks}, want: health.Warning},
		"fair":           {opts: []kgo.Opt{marks, blocks, kgo.Balancers(assign.Fair())}, want: health.Warning},
		"range":          {opts: []kgo.Opt{marks, blocks, kgo.Balancers(kgo.RangeBalancer())}, want: health.Warning},
		"over a backlog": {opts: []kgo.Opt{marks, blocks, kgo.Balancers(kgo.RangeBalancer())}, backlog: true, want: health.Warning},
		"not blocking":   {opts: []kgo.Opt{marks}, want: health.Warning},
		"without marks":  {want: health.Info},
	} {
		t.Run(name, func(t *testing.T) {
			withBothProtocols(t, func(t *testing.T, s *fixture) {
				s.traffic()
				work := time.Millisecond
				if c.backlog {
					s.backlog(100)
					work = 70 * time.Millisecond
				}
				require.Positive(t, s.scaleOut(work, append(c.opts, logs, kgo.AutoCommitInterval(11*time.Second))...))
				f := s.requireFindingWithin("a", health.RevokeUncommitted, 0, 0)
				assert.Equal(t, c.want, f.Severity)
				assert.Equal(t, orders, f.Topic)
				assert.NotEmpty(t, f.Partitions)
				assert.Contains(t, f.Advice, "OnPartitionsRevoked")
				s.requireLiveFor(stuck)
				assert.Zero(t, s.active("a", health.RevokeUncommitted))
			})
		})
	}
}

func TestARevokeThatCommitsIsNoFinding(t *testing.T) {
	marks, blocks := kgo.AutoCommitMarks(), kgo.BlockRebalanceOnPoll()
	for name, opts := range map[string][]kgo.Opt{
		"franz-go's own":     {marks, blocks},
		"marks":              {marks, blocks, onRevoked((*kgo.Client).CommitMarkedOffsets)},
		"marks, eager":       {marks, blocks, onRevoked((*kgo.Client).CommitMarkedOffsets), kgo.Balancers(kgo.RangeBalancer())},
		"marks, in hand":     {marks, onRevoked((*kgo.Client).CommitMarkedOffsets)},
		"all that is polled": {onRevoked((*kgo.Client).CommitUncommittedOffsets)},
		"offsets elsewhere":  {kgo.DisableAutoCommit(), onRevoked(func(*kgo.Client, context.Context) error { return nil })},
	} {
		t.Run(name, func(t *testing.T) {
			withBothProtocols(t, func(t *testing.T, s *fixture) {
				// Transactions put a marker after each partition's last record.
				producer := s.producer(kgo.TransactionalID("producer"))
				workload.Repeat(t, 500*time.Millisecond, func(ctx context.Context, _ *workload.Loop) {
					if producer.BeginTransaction() == nil {
						for partition := range int32(6) {
							producer.ProduceSync(ctx, workload.Record(orders, partition))
						}
						_ = producer.EndTransaction(ctx, kgo.TryCommit) // it fails when the test ends
					}
				})
				s.scaleOut(70*time.Millisecond, opts...)
				require.Len(t, s.Monitor.Report().Clients[1].Member.Owned[orders], 3)
				assert.Empty(t, s.Monitor.Report().Findings)
			})
		})
	}
}

func TestALoopThatAbandonsItsPollForARebalanceIsNoFinding(t *testing.T) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		s.backlog(1000)
		var blocked atomic.Bool
		cl := s.idleMember("a", kgo.AutoCommitMarks(), kgo.BlockRebalanceOnPoll(), onRevoked((*kgo.Client).CommitMarkedOffsets),
			kgo.OnPartitionsCallbackBlocked(func(context.Context, *kgo.Client) { blocked.Store(true) }))
		time.Sleep(10 * time.Second)
		abandoned := workload.Repeat(t, 0, func(ctx context.Context, l *workload.Loop) {
			for _, r := range cl.PollFetches(ctx).Records() {
				if blocked.Swap(false) {
					l.Done.Add(1)
					break
				}
				task.Sleep(ctx, 100*time.Millisecond)
				cl.MarkCommitRecords(r)
			}
			cl.AllowRebalance()
		})
		time.Sleep(20 * time.Second)
		s.member("b")
		s.RequireQuiet(time.Minute)
		require.Positive(t, abandoned.Done.Load())
	})
}

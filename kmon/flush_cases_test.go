//go:build synctests

package kmon_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/task"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/kmontest"
)

// These cases tell a step that waits for a produce buffer from one that is hung beside it.

// quota lets a producer with these options have 1,500 records a minute acknowledged by one broker.
func (s *fixture) quota() (*kmontest.Fault, []kgo.Opt) {
	const batch = 50
	return s.Throttle(kmontest.AllBrokers, 2*time.Second, kmsg.Produce),
		[]kgo.Opt{workload.Manual(), kgo.ProducerBatchMaxBytes(batch*1010 + 200), kgo.ProducerBatchCompression(kgo.NoCompression()),
			kgo.DisableIdempotentWrite()}
}

// fill buffers n records of 1 kB for a topic that no member reads.
func (s *fixture) fill(cl *kgo.Client, n int) {
	value := make([]byte, 1000)
	for range n {
		cl.Produce(s.t.Context(), &kgo.Record{Topic: "audit", Value: value}, nil)
	}
}

func TestARevokeThatFlushesUnderAQuotaStaysLive(t *testing.T) {
	for name, c := range map[string]struct {
		sameClient, leaves bool
		trickled           bool          // the producer had light traffic under the quota until then
		room               int           // in the buffer, if it is limited
		before, within     int           // records buffered before and in the callback
		meanwhile          int           // each second
		chunk              int           // of those in the callback, that it flushes at a time
		pause              time.Duration // of the quota, if not the usual one
	}{
		"its own buffer":             {sameClient: true, before: 15_000},
		"another client's":           {before: 15_000},
		"what the callback produced": {sameClient: true, within: 15_000},
		"while more records come":    {before: 8000, meanwhile: 12},
		"chunk by chunk":             {sameClient: true, within: 15_000, chunk: 500},
		"record by record":           {sameClient: true, within: 300, chunk: 1},
		"chunk by chunk, on leaving": {sameClient: true, leaves: true, within: 15_000, chunk: 500},
		"in long pauses":             {before: 120, pause: 6 * time.Minute},
		"more than the buffer holds": {sameClient: true, room: 1000, within: 15_000},
		"the same, after a trickle":  {sameClient: true, trickled: true, room: 1000, within: 15_000},
		"chunks, after a trickle":    {sameClient: true, trickled: true, within: 15_000, chunk: 500},
		"on leaving":                 {sameClient: true, leaves: true, before: 15_000},
	} {
		t.Run(name, func(t *testing.T) {
			withBothProtocols(t, func(t *testing.T, s *fixture) {
				require.NoError(t, s.Kfake().CreateTopic("audit", 1, nil))
				fault, producing := s.quota()
				if c.pause > 0 {
					fault.Undo()
					fault = s.Throttle(kmontest.AllBrokers, c.pause, kmsg.Produce)
					producing = append(producing, kgo.ConnIdleTimeout(15*time.Minute)) // a new connection would not wait
				}
				if c.room > 0 {
					producing = append(producing, kgo.MaxBufferedRecords(c.room))
				}
				var producer atomic.Pointer[kgo.Client]
				var flushed atomic.Int64
				var once sync.Once
				cl := s.member("a", append(producing, kgo.OnPartitionsRevoked(func(context.Context, *kgo.Client, map[string][]int32) {
					once.Do(func() {
						start := time.Now()
						left := c.within
						for ; c.chunk > 0 && left > c.chunk; left -= c.chunk {
							s.fill(producer.Load(), c.chunk)
							_ = producer.Load().Flush(t.Context()) // the last one is checked
						}
						s.fill(producer.Load(), left)
						if producer.Load().Flush(t.Context()) == nil {
							flushed.Store(int64(time.Since(start)))
						}
						task.Sleep(t.Context(), 20*time.Second) // to commit
					})
				}))...)
				producer.Store(cl)
				if !c.sameClient {
					producer.Store(s.producer(producing...))
				}
				if c.trickled {
					produceSlowly := workload.Repeat(t, 2*time.Second, func(context.Context, *workload.Loop) { s.fill(producer.Load(), 3) })
					time.AfterFunc(time.Minute, produceSlowly.Stop)
				}
				time.Sleep(time.Minute)
				s.fill(producer.Load(), c.before)
				workload.Repeat(t, 5*time.Second, func(context.Context, *workload.Loop) { s.fill(producer.Load(), 5*c.meanwhile) })
				if c.leaves {
					go cl.LeaveGroup()
				} else {
					s.member("b")
				}

				s.requireLiveFor(3 * stuck)
				require.Positive(t, fault.Hits())
				require.Greater(t, time.Duration(flushed.Load()), stuck+time.Minute)
			})
		})
	}
}

func TestAPollLoopThatFlushesUnderAQuotaStaysLive(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		require.NoError(t, s.Kfake().CreateTopic("audit", 1, nil))
		s.backlog(1)
		_, producing := s.quota()
		cl := s.idleMember("a", producing...)
		cl.PollFetches(t.Context())
		s.fill(cl, 6000)
		s.backlog(1)
		s.requireLiveFor(3 * time.Minute)
		s.requireFindingLasts("a", health.PollStalled, time.Second)
		require.NoError(t, cl.Flush(t.Context()))
		s.requireProbeFailsWithin(health.PollStalled, 55*time.Second, time.Minute+maxDelay)
	}, kmon.WithMaxPollInterval(time.Minute))
}

func TestALoopThatProducesEachRecordUnderAQuotaStaysLive(t *testing.T) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		require.NoError(t, s.Kfake().CreateTopic("audit", 1, nil))
		s.backlog(50)
		_, producing := s.quota()
		cl := s.idleMember("a", append(producing, kgo.BlockRebalanceOnPoll(), kgo.DisableAutoCommit())...)
		time.Sleep(10 * time.Second)
		loop := workload.Repeat(t, 0, func(ctx context.Context, l *workload.Loop) {
			defer cl.AllowRebalance()
			records := cl.PollRecords(ctx, 500).Records()
			for range 2 * len(records) {
				if cl.ProduceSync(ctx, workload.Record("audit", 0)).FirstErr() == nil {
					l.Done.Add(1)
				}
			}
			commit(ctx, cl, records)
		})
		time.Sleep(time.Minute)
		s.member("b")
		s.requireLiveFor(3 * stuck)
		s.requireFindingLasts("a", health.RebalanceBlocked, time.Second)
		require.Greater(t, loop.Done.Load(), int64(450))
	})
}

func TestAHungCallbackFailsTheProbeWhateverGoesOnBesideIt(t *testing.T) {
	steady := func(perSecond int, opts ...kgo.Opt) func(*fixture) {
		return func(s *fixture) {
			_, producing := s.quota()
			cl := s.producer(append(producing, opts...)...)
			workload.Repeat(s.t, time.Second, func(context.Context, *workload.Loop) { s.fill(cl, perSecond) })
		}
	}
	for name, c := range map[string]struct {
		beside   func(*fixture)
		maxDelay time.Duration
	}{
		"polls and marks":      {func(*fixture) {}, maxDelay},
		"a throttled producer": {steady(10), maxDelay},
		"a buffer that grows":  {steady(30), maxDelay},
		"a producer at full speed": {func(s *fixture) {
			s.SlowBroker(kmontest.AllBrokers, 500*time.Millisecond)
			cl := s.producer(kgo.MaxBufferedRecords(10))
			workload.Repeat(s.t, 0, func(context.Context, *workload.Loop) { s.fill(cl, 1) })
		}, maxDelay},
		"a producer that its quota blocks": {func(s *fixture) {
			_, producing := s.quota()
			cl := s.producer(append(producing, kgo.MaxBufferedRecords(200))...)
			workload.Repeat(s.t, 0, func(context.Context, *workload.Loop) { s.fill(cl, 1) })
		}, time.Minute},
		"a job that flushes batch after batch": {func(s *fixture) {
			_, producing := s.quota()
			cl := s.producer(producing...)
			workload.Repeat(s.t, 0, func(ctx context.Context, _ *workload.Loop) {
				s.fill(cl, 1500)
				_ = cl.Flush(ctx) // it fails only when the test ends
			})
		}, 150 * time.Second},
		"a lingering producer": {steady(1, kgo.ProducerLinger(20*time.Second)), maxDelay},
		"a backlog now and then": {func(s *fixture) {
			_, producing := s.quota()
			cl := s.producer(producing...)
			workload.Repeat(s.t, 2*time.Minute, func(context.Context, *workload.Loop) { s.fill(cl, 1500) })
		}, 7 * time.Minute},
	} {
		for hangs, when := range map[string]int{"at once": 0, "for partitions": 1} {
			t.Run(name+"/"+hangs, func(t *testing.T) {
				withBothProtocols(t, func(t *testing.T, s *fixture) {
					require.NoError(t, s.Kfake().CreateTopic("audit", 1, nil))
					s.produceSlowly()
					gate := workload.NewGate(t)
					gate.Shut()
					cl := s.idleMember("a", kgo.AutoCommitMarks(), kgo.OnPartitionsRevoked(func(_ context.Context, _ *kgo.Client, revoked map[string][]int32) {
						if len(revoked) >= when {
							gate.Pass()
						}
					}))
					polls := workload.Repeat(t, 0, func(ctx context.Context, l *workload.Loop) {
						for _, r := range cl.PollFetches(ctx).Records() {
							task.Sleep(ctx, 200*time.Millisecond)
							cl.MarkCommitRecords(r)
							l.Done.Add(1)
						}
					})
					c.beside(s)
					time.Sleep(time.Minute)
					before := polls.Done.Load()
					s.member("b")
					s.requireProbeFailsWithin(health.RebalanceBlocked, stuck, stuck+c.maxDelay)
					require.Positive(t, gate.Held.Load())
					require.Greater(t, polls.Done.Load(), before+300)
				})
			})
		}
	}
}

func TestOtherHangsFailTheProbeBesideAProducerThatItsQuotaBlocks(t *testing.T) {
	for code, hang := range map[health.Code]func(*fixture){
		health.PollStalled: func(s *fixture) { s.idleMember("a") },
		health.PromiseBlocked: func(s *fixture) {
			cl := s.NewClient(workload.Manual())
			gate := workload.NewGate(s.t)
			gate.Shut()
			for range 3 {
				cl.Produce(s.t.Context(), workload.Record(orders, 0), func(*kgo.Record, error) { gate.Pass() })
			}
		},
	} {
		t.Run(string(code), func(t *testing.T) {
			withFixture(t, func(t *testing.T, s *fixture) {
				require.NoError(t, s.Kfake().CreateTopic("audit", 1, nil))
				s.backlog(1)
				_, producing := s.quota()
				cl := s.producer(append(producing, kgo.MaxBufferedRecords(200))...)
				workload.Repeat(t, 0, func(context.Context, *workload.Loop) { s.fill(cl, 1) })
				time.Sleep(time.Minute)
				hang(s)
				s.requireProbeFailsWithin(code, stuck, stuck+time.Minute)
				require.Greater(t, cl.BufferedProduceRecords(), int64(100))
			}, kmon.WithMaxPollInterval(stuck))
		})
	}
}

func TestAHungPollFailsTheProbeBesideAProducerThatCannotBeObserved(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		s.SlowBroker(kmontest.AllBrokers, time.Second)
		producer := s.producer()
		workload.Produce(t, producer, orders, 6, 300*time.Millisecond)
		time.Sleep(10 * time.Second)
		cl := s.idleMember("a")
		for cl.BufferedFetchRecords() == 0 {
			time.Sleep(time.Second)
		}
		s.requireProbeFailsWithin(health.PollStalled, time.Minute-2*time.Second, time.Minute+maxDelay)
		require.Positive(t, producer.BufferedProduceRecords())
	}, kmon.WithHooksOnly(), kmon.WithMaxPollInterval(time.Minute))
}

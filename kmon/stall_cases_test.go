//go:build synctests

package kmon_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/task"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon"
	"example.com/kmon/kmon/health"
	"example.com/kmon/lag"
)

// handle keeps polling, and passes each record to the handler.
func (s *fixture) handle(cl *kgo.Client, handler func(context.Context, *kgo.Record)) *workload.Loop {
	return workload.Repeat(s.t, 10*time.Millisecond, func(ctx context.Context, l *workload.Loop) {
		for _, r := range cl.PollFetches(ctx).Records() {
			l.Done.Add(1)
			handler(ctx, r)
		}
	})
}

// hangsAt stands for a worker for each partition, of which that of partition 0 never finishes one record.
func hangsAt(offset int64, finish func(*kgo.Record)) func(context.Context, *kgo.Record) {
	return func(_ context.Context, r *kgo.Record) {
		if r.Partition != 0 || r.Offset < offset {
			finish(r)
		}
	}
}

func assertStall(t *testing.T, f health.Finding, cause string, offset int64) {
	t.Helper()
	assert.Equal(t, health.Warning, f.Severity)
	assert.Equal(t, cause, f.Cause)
	assert.Equal(t, orders, f.Topic)
	assert.Equal(t, []int32{0}, f.Partitions)
	assert.Equal(t, &offset, f.Offset)
	assert.Empty(t, f.SymptomOf)
}

func TestAWorkerThatHangsWhilePollsGoOn(t *testing.T) {
	type committer struct {
		opt    kgo.Opt
		finish func(*kgo.Client, *kgo.Record)
	}
	marks := committer{kgo.AutoCommitMarks(), func(cl *kgo.Client, r *kgo.Record) { cl.MarkCommitRecords(r) }}
	commits := committer{kgo.DisableAutoCommit(), func(cl *kgo.Client, r *kgo.Record) { _ = cl.CommitRecords(context.Background(), r) }}
	flow := func(partitions int32) func(*fixture) {
		return func(s *fixture) { workload.Produce(s.t, s.producer(), orders, partitions, 500*time.Millisecond) }
	}
	burst := func(partitions int32) func(*fixture) {
		return func(s *fixture) {
			for p := range partitions {
				workload.Send(s.t, s.producer(), orders, p, 100)
			}
		}
	}
	for name, c := range map[string]struct {
		committer
		produce func(*fixture)
	}{
		"marks, beside busy partitions":   {marks, flow(6)},
		"marks, alone":                    {marks, flow(1)},
		"marks, in one burst":             {marks, burst(6)},
		"marks, alone in one burst":       {marks, burst(1)},
		"commits, beside busy partitions": {commits, flow(6)},
		"commits, alone in one burst":     {commits, burst(1)},
	} {
		t.Run(name, func(t *testing.T) {
			withBothProtocols(t, func(t *testing.T, s *fixture) {
				c.produce(s)
				cl := s.idleMember("a", c.opt)
				var hung atomic.Pointer[kgo.Record]
				handler := hangsAt(60, func(r *kgo.Record) { c.finish(cl, r) })
				polls := s.handle(cl, func(ctx context.Context, r *kgo.Record) {
					handler(ctx, r)
					if r.Partition == 0 && r.Offset >= 60 {
						hung.Store(r)
					}
				})
				for hung.Load() == nil {
					time.Sleep(time.Second)
				}

				assertStall(t, s.requireFindingWithin("a", health.PartitionStalled, stuck-5*time.Second, stuck+maxDelay), "not_committing", 60)
				assertStall(t, s.requireFindingLasts("a", health.PartitionStalled, 2*time.Minute), "not_committing", 60)
				p := s.lagOf(0)
				assert.Equal(t, lag.Stalled, p.Status)
				assert.Equal(t, *p.Position-60, p.Stages.Application)
				s.requireLiveFor(time.Minute)
				s.requireOnly(health.PartitionStalled)

				polls.Stop()
				c.finish(cl, hung.Load())
				s.handle(cl, func(_ context.Context, r *kgo.Record) { c.finish(cl, r) })
				s.requireClearsWithin(clearIn)
			})
		})
	}
}

func TestAPartitionThatIsPausedWhileItsWorkerHangs(t *testing.T) {
	for name, offset := range map[string]int64{"part way": 60, "on its first record": 0} {
		t.Run(name, func(t *testing.T) {
			withBothProtocols(t, func(t *testing.T, s *fixture) {
				workload.Produce(t, s.producer(), orders, 1, 100*time.Millisecond)
				cl := s.idleMember("a", kgo.AutoCommitMarks())
				mark := hangsAt(offset, func(r *kgo.Record) { cl.MarkCommitRecords(r) })
				s.handle(cl, func(ctx context.Context, r *kgo.Record) {
					mark(ctx, r)
					if r.Offset == offset+50 {
						cl.PauseFetchTopics(orders)
					}
				})
				f := s.requireFindingWithin("a", health.PartitionStalled, stuck, stuck+maxDelay)
				require.Equal(t, []string{orders}, cl.PauseFetchTopics())
				assertStall(t, f, "not_committing", offset)
				assert.Positive(t, s.lagOf(0).Stages.Broker)
				s.requireOnly(health.PartitionStalled)
			})
		})
	}
}

func TestAHandlerThatHangsOnTheLastRecord(t *testing.T) {
	stage := func(s *fixture) {
		cl := s.idleMember("a")
		gate := workload.NewGate(s.t)
		s.handle(cl, func(context.Context, *kgo.Record) { gate.Pass() })
		workload.Send(s.t, s.producer(), orders, 0, 60)
		time.Sleep(time.Minute)
		gate.Shut()
		workload.Send(s.t, s.producer(), orders, 0, 1)
		time.Sleep(time.Second)
		require.Positive(s.t, gate.Held.Load())
		require.Zero(s.t, cl.BufferedFetchRecords(), "so that poll_stalled has nothing to go by")
	}
	t.Run("is found by its commit", func(t *testing.T) {
		withBothProtocols(t, func(t *testing.T, s *fixture) {
			stage(s)
			assertStall(t, s.requireFindingWithin("a", health.PartitionStalled, stuck, stuck+maxDelay), "not_committing", 60)
		})
	})
	t.Run("has the time that the user allows", func(t *testing.T) {
		withFixture(t, func(_ *testing.T, s *fixture) {
			stage(s)
			s.requireFindingWithin("a", health.PartitionStalled, 2*stuck-5*time.Second, 2*stuck+maxDelay)
		}, kmon.WithMaxPollInterval(2*stuck))
	})
}

func TestAHangCountsFromThePollBeforeIt(t *testing.T) {
	for name, waitsInPoll := range map[string]bool{"which waited for the record": true, "which found it buffered": false} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, func(t *testing.T, s *fixture) {
				producer, cl := s.producer(), s.direct()
				time.AfterFunc(time.Minute, func() { producer.Produce(t.Context(), workload.Record(orders, 0), nil) })
				if !waitsInPoll {
					time.Sleep(2 * time.Minute)
				}
				require.Equal(t, 1, cl.PollFetches(t.Context()).NumRecords())
				s.RequireQuiet(4 * time.Minute)
				workload.Send(t, producer, orders, 0, 1)
				s.requireFindingWithin("a", health.PollStalled, time.Minute-time.Second, time.Minute+maxDelay)
			})
		})
	}
	t.Run("but not from one that has waited since", func(t *testing.T) {
		withFixture(t, func(t *testing.T, s *fixture) {
			producer, cl := s.producer(), s.direct()
			workload.Send(t, producer, orders, 0, 1)
			polls := workload.Poll(t, cl)
			time.Sleep(2 * stuck)
			polls.Stop()
			require.EqualValues(t, 1, polls.Done.Load())
			workload.Send(t, producer, orders, 0, 1)
			s.requireFindingWithin("a", health.PollStalled, stuck-time.Second, stuck+maxDelay)
		})
	})
}

func TestPollsThatReturnNothing(t *testing.T) {
	withEachConsumerKind(t, func(t *testing.T, s *fixture, consumer func(...kgo.Opt) *kgo.Client) {
		s.traffic()
		cl := consumer()
		polls := workload.Poll(t, cl)
		time.Sleep(time.Minute)
		polls.Stop()
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		empty := workload.Repeat(t, 100*time.Millisecond, func(_ context.Context, l *workload.Loop) {
			l.Done.Add(int64(cl.PollFetches(ended).NumRecords()))
		})
		f := s.requireFindingWithin("a", health.PartitionStalled, stuck-time.Second, stuck+maxDelay)
		require.Zero(t, empty.Done.Load())
		assert.Equal(t, "not_polling", f.Cause)
		assert.Equal(t, health.Warning, f.Severity)
	})
}

// retry seeks back to a record of partition 0 for as long as fails says, and counts the attempts.
func (s *fixture) retry(cl *kgo.Client, limit int, pause time.Duration, fails func(*kgo.Record) bool) *workload.Loop {
	return workload.Repeat(s.t, 10*time.Millisecond, func(ctx context.Context, l *workload.Loop) {
		var failed *kgo.Record
		for _, r := range cl.PollRecords(ctx, limit).Records() {
			if r.Partition == 0 && failed == nil && fails(r) {
				failed = r
			}
		}
		if failed != nil {
			l.Failed.Add(1)
			cl.SetOffsets(map[string]map[int32]kgo.EpochOffset{orders: {0: {Epoch: failed.LeaderEpoch, Offset: failed.Offset}}})
			task.Sleep(ctx, pause)
		}
	})
}

func TestARecordThatIsRetriedForEver(t *testing.T) {
	for name, c := range map[string]struct {
		limit int
		pause time.Duration
		flows bool
	}{
		"whole polls":           {-1, time.Second, true},
		"one record at a time":  {1, time.Second, false},
		"at the end of the log": {-1, time.Second, false},
		"with a long back-off":  {-1, 20 * time.Second, true},
		"ten records at a time": {10, time.Second, false},
	} {
		t.Run(name, func(t *testing.T) {
			withEachConsumerKind(t, func(t *testing.T, s *fixture, consumer func(...kgo.Opt) *kgo.Client) {
				workload.Send(t, s.producer(), orders, 0, 100)
				if c.flows {
					s.traffic()
				}
				var mended atomic.Bool
				retries := s.retry(consumer(), c.limit, c.pause, func(r *kgo.Record) bool { return r.Offset == 30 && !mended.Load() })

				assertStall(t, s.requireFindingWithin("a", health.PartitionStalled, stuck-time.Second, stuck+grace), "repeating", 30)
				require.Greater(t, retries.Failed.Load(), int64(10))
				assertStall(t, s.requireFindingLasts("a", health.PartitionStalled, 2*time.Minute), "repeating", 30)
				s.requireOnly(health.PartitionStalled)
				mended.Store(true)
				s.requireClearsWithin(clearIn + c.pause)
			})
		})
	}
}

func TestRetriesThatSucceedAndAReplayAreNoStall(t *testing.T) {
	withEachConsumerKind(t, func(t *testing.T, s *fixture, consumer func(...kgo.Opt) *kgo.Client) {
		producer, cl := s.producer(), consumer()
		workload.Send(t, producer, orders, 0, 1000)
		start := time.Now()
		retries := s.retry(cl, -1, time.Second, func(r *kgo.Record) bool { return r.Offset == 30 && time.Since(start) < stuck-10*time.Second })
		s.RequireQuiet(2 * stuck)
		require.Greater(t, retries.Failed.Load(), int64(100))
		retries.Stop()

		cl.SetOffsets(map[string]map[int32]kgo.EpochOffset{orders: {0: {Epoch: -1}}})
		replay := workload.PollSlowly(t, cl, 1, time.Second)
		s.RequireQuiet(2 * stuck)
		assert.InDelta(t, 600, replay.Done.Load(), 5)
		assert.Equal(t, lag.OK, s.lagOf(0).Status)
	})
}

func TestATransactionThatIsAbortedForEver(t *testing.T) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		workload.Send(t, s.producer(), orders, 0, 100)
		opts, err := s.Monitor.Wrap(append(s.ClientOptions(), kgo.ClientID("a"), kgo.ConsumerGroup(billing), kgo.ConsumeTopics(orders),
			kgo.TransactionalID("copier"), s.protocol)...)
		require.NoError(t, err)
		session, err := kgo.NewGroupTransactSession(opts...)
		require.NoError(t, err)
		t.Cleanup(session.Close)
		aborts := workload.Repeat(t, time.Second, func(ctx context.Context, l *workload.Loop) {
			records := session.PollRecords(ctx, 10).Records()
			if len(records) == 0 || session.Begin() != nil {
				return
			}
			if committed, _ := session.End(ctx, records[0].Offset != 30); !committed {
				l.Failed.Add(1)
			}
		})
		assertStall(t, s.requireFindingWithin("a", health.PartitionStalled, stuck, stuck+maxDelay), "repeating", 30)
		require.Greater(t, aborts.Failed.Load(), int64(100))
		s.RequireMetric(metrics.ConsumerCommittedLag.Name, 70, partition(0))
		s.requireOnly(health.PartitionStalled)
	})
}

func TestALoopThatPausesAndFallsBehind(t *testing.T) {
	for name, c := range map[string]struct {
		queue   int64 // above which it pauses
		written int   // a second; it handles 10
		growing bool
	}{
		"20 in and 10 out":           {queue: 100, written: 20, growing: true},
		"a queue that is never full": {queue: 1 << 40, written: 20, growing: true},
		"9 in and 10 out":            {queue: 5, written: 9},
	} {
		t.Run(name, func(t *testing.T) {
			withBothProtocols(t, func(t *testing.T, s *fixture) {
				s.produceAtRate(1, c.written)
				cl := s.idleMember("a", kgo.AutoCommitMarks())
				queue := make(chan *kgo.Record, 1<<16)
				var pauses atomic.Int64
				s.handle(cl, func(_ context.Context, r *kgo.Record) {
					queue <- r
					if int64(len(queue)) == c.queue {
						pauses.Add(1)
						cl.PauseFetchTopics(orders)
					}
				})
				workload.Repeat(t, 100*time.Millisecond, func(ctx context.Context, _ *workload.Loop) {
					select {
					case r := <-queue:
						cl.MarkCommitRecords(r)
					case <-ctx.Done():
					}
					if int64(len(queue)) <= c.queue/2 {
						cl.ResumeFetchTopics(orders)
					}
				})
				if c.growing {
					assert.Equal(t, []int32{0}, s.requireFindingWithin("a", health.LagGrowing, stuck, 7*time.Minute).Partitions)
					s.requireFindingLasts("a", health.LagGrowing, 25*time.Minute)
					s.requireOnly(health.LagGrowing)
				} else {
					s.RequireQuiet(15 * time.Minute)
				}
				require.Equal(t, c.queue <= 100, pauses.Load() > 0)
				_, stalled := s.find("a", health.PartitionStalled)
				assert.False(t, stalled)
			})
		})
	}
}

// Without marks, only the pauses show that polled records are still being worked on.
func TestALoopThatPausesAndFallsBehindWithoutMarks(t *testing.T) {
	withEachConsumerKind(t, func(t *testing.T, s *fixture, consumer func(...kgo.Opt) *kgo.Client) {
		s.produceAtRate(1, 20)
		cl := consumer()
		queue := make(chan *kgo.Record, 1<<16)
		s.handle(cl, func(_ context.Context, r *kgo.Record) {
			queue <- r
			if len(queue) == 100 {
				cl.PauseFetchTopics(orders)
			}
		})
		worker := workload.Repeat(t, 100*time.Millisecond, func(ctx context.Context, l *workload.Loop) {
			select {
			case <-queue:
				l.Done.Add(1)
			case <-ctx.Done():
			}
			if len(queue) <= 50 {
				cl.ResumeFetchTopics(orders)
			}
		})
		s.requireFindingWithin("a", health.LagGrowing, stuck, 7*time.Minute)
		s.requireFindingLasts("a", health.LagGrowing, 25*time.Minute)
		require.Greater(t, worker.Done.Load(), int64(15_000))
		s.requireOnly(health.LagGrowing)
	})
}

func TestAHangOnTheRecordAtTheCommit(t *testing.T) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		workload.Send(t, s.producer(), orders, 0, 100)
		s.setCommit(60)
		cl := s.idleMember("a", kgo.DisableAutoCommit())
		polls := s.handle(cl, func(context.Context, *kgo.Record) { cl.PauseFetchTopics(orders) })
		assertStall(t, s.requireFindingWithin("a", health.PartitionStalled, stuck, stuck+maxDelay), "not_committing", 60)
		require.EqualValues(t, 40, polls.Done.Load())
	})
}

func TestRareCommitsAreNoStall(t *testing.T) {
	rotate := func(periods ...time.Duration) func(*fixture, *kgo.Client) {
		return func(s *fixture, cl *kgo.Client) {
			workload.Repeat(s.t, 0, func(ctx context.Context, l *workload.Loop) {
				task.Sleep(ctx, periods[l.Done.Add(1)%int64(len(periods))])
				_ = cl.CommitUncommittedOffsets(ctx)
			})
		}
	}
	for name, c := range map[string]struct {
		opt    kgo.Opt
		commit func(*fixture, *kgo.Client)
		// unclear is set if kmon cannot tell until the first commit, or until it gives up waiting for one.
		unclear bool
		after   time.Duration
	}{
		"offsets kept elsewhere":  {kgo.DisableAutoCommit(), func(*fixture, *kgo.Client) {}, true, 125 * time.Minute},
		"autocommit every 10 min": {kgo.AutoCommitInterval(10 * time.Minute), func(*fixture, *kgo.Client) {}, false, 35 * time.Minute},
		"a file every 15 min":     {kgo.DisableAutoCommit(), rotate(15 * time.Minute), true, 70 * time.Minute},
		"files of uneven length":  {kgo.DisableAutoCommit(), rotate(8*time.Minute, 20*time.Minute, 2*time.Minute, 30*time.Minute), true, 85 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, func(t *testing.T, s *fixture) {
				workload.Produce(t, s.producer(), orders, 6, 10*time.Second)
				c.commit(s, s.member("a", c.opt))
				time.Sleep(8 * time.Minute)
				require.Greater(t, s.lagOf(0).Stages.Application, int64(40))
				f, found := s.find("a", health.PartitionStalled)
				require.Equal(t, c.unclear, found)
				if found {
					assert.Equal(t, health.Info, f.Severity)
					assert.Equal(t, lag.Unknown, s.lagOf(0).Status)
				}
				time.Sleep(c.after)
				assert.Equal(t, lag.OK, s.lagOf(0).Status)
				assert.Empty(t, s.Monitor.Report().Findings)
				s.requireOnly()
			})
		})
	}
}

func TestAResumedPartitionHasTimeToStart(t *testing.T) {
	withEachConsumerKind(t, func(t *testing.T, s *fixture, consumer func(...kgo.Opt) *kgo.Client) {
		workload.Produce(t, s.producer(), orders, 1, time.Second)
		cl := consumer()
		polls := workload.PollSlowly(t, cl, -1, 10*time.Second)
		time.Sleep(time.Minute)
		cl.PauseFetchTopics(orders)
		assert.Equal(t, "paused", s.requireFindingWithin("a", health.PartitionStalled, stuck-maxDelay, stuck+grace).Cause)
		before := polls.Done.Load()
		slow := s.SlowBroker(0, 4*time.Second)
		cl.ResumeFetchTopics(orders)
		s.RequireQuiet(20 * time.Second)
		slow.Undo()
		require.Greater(t, polls.Done.Load(), before+300)
		s.requireOnly()
	})
}

//go:build synctests

package kmon_test

import (
	"context"
	"io/fs"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/jobs"
	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/task"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon"
	"example.com/kmon/kmon/health"
	"example.com/kmon/lag"
)

func (s *fixture) track(cl *kgo.Client) *kmon.JobTracker {
	s.t.Helper()
	tracker, err := s.Monitor.Track(cl)
	require.NoError(s.t, err)
	return tracker
}

// handOff keeps polling, gives each job to handle, and marks what is finished at least once a second.
func (s *fixture) handOff(cl *kgo.Client, handle func(context.Context, *kgo.Record, kmon.Job)) *workload.Loop {
	tracker := s.track(cl)
	return workload.Repeat(s.t, time.Millisecond, func(ctx context.Context, l *workload.Loop) {
		polling, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		for r := range cl.PollFetches(polling).RecordsAll() {
			handle(ctx, r, tracker.Add(r))
			l.Done.Add(1)
		}
		cl.MarkCommitOffsets(tracker.Finished())
	})
}

func isPoison(r *kgo.Record) bool { return r.Partition == 2 && r.Offset == 10 }

func taking(ctx context.Context, d time.Duration) func() error {
	return func() error {
		task.Sleep(ctx, d)
		return nil
	}
}

func passing(gate *workload.Gate) func() error {
	return func() error {
		gate.Pass()
		return nil
	}
}

func TestRecordStuck(t *testing.T) {
	for cause, c := range map[string]struct {
		handle  func(context.Context, kmon.Job, *workload.Gate)
		message string
	}{
		"running": {
			func(_ context.Context, job kmon.Job, gate *workload.Gate) { _ = job.Do(passing(gate)) },
			"still running, in attempt 1.",
		},
		"failing": {
			func(ctx context.Context, job kmon.Job, gate *workload.Gate) {
				for range 3 {
					_ = job.Do(func() error { return &fs.PathError{Path: "payload", Err: fs.ErrClosed} })
					task.Sleep(ctx, time.Second)
				}
				gate.Pass()
				job.Drop()
			},
			"It has had 3 attempts, and the last error was of type *fs.PathError.",
		},
		"not_started": {
			func(_ context.Context, job kmon.Job, gate *workload.Gate) {
				gate.Pass()
				_ = job.Do(succeed)
			},
			"0 attempts",
		},
	} {
		t.Run(cause, func(t *testing.T) {
			withBothProtocols(t, func(t *testing.T, s *fixture) {
				s.traffic()
				gate := workload.NewGate(t)
				gate.Shut()
				s.handOff(s.idleMember("a", kgo.AutoCommitMarks()), func(ctx context.Context, r *kgo.Record, job kmon.Job) {
					if isPoison(r) {
						go c.handle(ctx, job, gate)
					} else {
						go job.Do(taking(ctx, 100*time.Millisecond)) //nolint:errcheck // It cannot fail.
					}
				})
				f := s.requireFindingWithin("a", health.RecordStuck, stuck, stuck+maxDelay)
				require.EqualValues(t, 1, gate.Held.Load())
				assertFinding(t, health.Finding{Severity: health.Warning, Cause: cause, Group: billing, Topic: orders, Partitions: []int32{2}}, f)
				assert.EqualValues(t, 10, *f.Offset)
				assert.Contains(t, f.Message, c.message)

				stall := s.requireFindingWithin("a", health.PartitionStalled, 0, maxDelay)
				assert.Equal(t, health.RecordStuck, stall.SymptomOf)
				p := s.Monitor.Report().Clients[0].Lag.Partitions[2]
				assert.Equal(t, lag.Stalled, p.Status)
				assert.Equal(t, "record_stuck", p.Cause)
				assert.EqualValues(t, 10, *p.Offset)
				s.requireLiveFor(2 * stuck)
				assert.NotContains(t, get(s.Monitor.Handler(), "/report.json").Body.String(), "payload")

				gate.Open()
				_, lingers := s.find("a", health.PartitionStalled)
				assert.False(t, lingers)
				s.requireClearsWithin(clearIn)
				s.requireOnly(health.RecordStuck)
			})
		})
	}
}

func TestAStuckRecordExplainsTheStallsThatFollow(t *testing.T) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		s.traffic()
		gate := workload.NewGate(t)
		s.handOff(s.idleMember("a", kgo.AutoCommitMarks(), kgo.OnPartitionsRevoked(gate.Callback)), func(ctx context.Context, _ *kgo.Record, job kmon.Job) {
			_ = job.Do(func() error {
				gate.Pass()
				return taking(ctx, 50*time.Millisecond)()
			})
		})
		s.RequireQuiet(time.Minute)
		gate.Shut()
		s.requireFindingWithin("a", health.RecordStuck, stuck-time.Second, stuck+maxDelay)
		assert.Equal(t, health.RecordStuck, s.requireFindingWithin("a", health.PollStalled, 0, maxDelay).SymptomOf)
		s.requireOnly(health.RecordStuck)
		assert.Equal(t, health.RecordStuck, s.Monitor.Report().Findings[0].Code)

		s.member("b")
		assert.Equal(t, health.RecordStuck, s.requireFindingAfterGrace("a", health.RebalanceBlocked).SymptomOf)
	})
}

func TestALargePollThatIsSlowlyWorkedOffIsNotStuck(t *testing.T) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		producer := s.producer()
		for partition := range int32(6) {
			workload.Send(t, producer, orders, partition, 100)
		}
		cl := s.idleMember("a", kgo.AutoCommitMarks())
		tracker := s.track(cl)
		polls := workload.Repeat(t, 0, func(ctx context.Context, l *workload.Loop) {
			var added []kmon.Job
			for r := range cl.PollFetches(ctx).RecordsAll() {
				added = append(added, tracker.Add(r))
			}
			for _, job := range added {
				_ = job.Do(taking(ctx, 5*time.Second))
				cl.MarkCommitOffsets(tracker.Finished())
				l.Done.Add(1)
			}
		})
		s.RequireQuiet(stuck + time.Minute)
		assert.Greater(t, s.Metric(metrics.JobAge.Name), stuck.Seconds())
		s.RequireQuiet(time.Hour)
		assert.EqualValues(t, 600, polls.Done.Load())
	})
}

func TestAQueueWithTheJobsOfLostPartitionsIsNotStuck(t *testing.T) {
	withEachKindOfRebalance(t, func(t *testing.T, s *fixture, kind kgo.Opt) {
		producer := s.producer()
		for partition := range int32(6) {
			workload.Send(t, producer, orders, partition, 100)
		}
		queue := make(chan kmon.Job, 5000)
		cl := s.idleMember("a", kind, kgo.AutoCommitMarks())
		s.handOff(cl, func(_ context.Context, _ *kgo.Record, job kmon.Job) { queue <- job })
		worker := workload.Repeat(t, 0, func(ctx context.Context, l *workload.Loop) {
			select {
			case job := <-queue:
				_ = job.Do(taking(ctx, 5*time.Second))
				l.Done.Add(1)
			case <-ctx.Done():
			}
		})
		time.Sleep(time.Minute)
		s.member("b", kind)
		time.Sleep(time.Minute)
		require.Len(t, s.track(cl).Finished()[orders], 3)
		time.Sleep(45 * time.Minute)
		assert.Greater(t, worker.Done.Load(), int64(550))
		s.requireOnly()
	})
}

func TestARevokeThatWaitsForSlowJobsIsNoHang(t *testing.T) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		producer := s.producer()
		for partition := range int32(6) {
			workload.Send(t, producer, orders, partition, 100)
		}
		revoking := workload.NewGate(t)
		cl := s.idleMember("a", kgo.DisableAutoCommit(), kgo.OnPartitionsRevoked(revoking.Callback))
		s.handOff(cl, func(ctx context.Context, r *kgo.Record, job kmon.Job) {
			go func() {
				task.Sleep(ctx, time.Duration(r.Offset)*10*time.Second)
				_ = job.Do(succeed)
			}()
		})
		time.Sleep(time.Minute)
		revoking.Shut()
		s.member("b")
		s.requireFindingAfterGrace("a", health.RebalanceBlocked)
		s.requireLiveFor(2 * stuck)
		require.EqualValues(t, 1, revoking.Held.Load())
	})
}

func TestARecordThatEachTransactionAbortsOnIsStuck(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		workload.Send(t, s.producer(), orders, 2, 20)
		opts, err := s.Monitor.Wrap(append(s.ClientOptions(),
			kgo.ClientID("a"), kgo.ConsumerGroup(billing), kgo.ConsumeTopics(orders), kgo.TransactionalID("a"))...)
		require.NoError(t, err)
		session, err := kgo.NewGroupTransactSession(opts...)
		require.NoError(t, err)
		t.Cleanup(session.Close)
		tracker := s.track(session.Client())
		var mended atomic.Bool
		aborts := workload.Repeat(t, 3*time.Second, func(ctx context.Context, l *workload.Loop) {
			records := session.PollFetches(ctx).Records()
			_ = session.Begin() // it fails only once the test is over
			end := kgo.TryCommit
			for _, r := range records {
				err := tracker.Add(r).Do(func() error {
					if isPoison(r) && !mended.Load() {
						return assert.AnError
					}
					return nil
				})
				if err != nil {
					end = kgo.TryAbort
					l.Failed.Add(1)
					break
				}
			}
			_, _ = session.End(ctx, end)
		})

		s.requireFindingWithin("a", health.RecordStuck, stuck, stuck+maxDelay)
		f := s.requireFindingLasts("a", health.RecordStuck, time.Minute)
		assert.Equal(t, "failing", f.Cause)
		assert.EqualValues(t, 10, *f.Offset)
		require.Greater(t, aborts.Failed.Load(), int64(50))
		assert.EqualValues(t, aborts.Failed.Load(), s.Monitor.Report().Clients[0].Jobs.Waiting[0].Attempts)
		assert.Zero(t, tracker.Finished()[orders][2].Offset)

		mended.Store(true)
		s.requireClearsWithin(clearIn)
		assert.EqualValues(t, 20, tracker.Finished()[orders][2].Offset)
		s.requireOnly(health.RecordStuck)
	})
}

func TestAShareGroupHasNothingToCommitAndTheRestWorks(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		s.traffic()
		cl := s.NewClient(kgo.ClientID("a"), kgo.ShareGroup(billing), kgo.ConsumeTopics(orders))
		gate := workload.NewGate(t)
		gate.Shut()
		var first atomic.Pointer[kgo.Record]
		polls := s.handOff(cl, func(_ context.Context, r *kgo.Record, job kmon.Job) {
			if first.CompareAndSwap(nil, r) {
				go job.Do(passing(gate)) //nolint:errcheck // It cannot fail.
			} else {
				_ = job.Do(succeed)
			}
		})
		f := s.requireFindingWithin("a", health.RecordStuck, stuck, stuck+time.Minute)
		assert.Equal(t, "running", f.Cause)
		assert.Equal(t, billing, f.Group)
		assert.Equal(t, first.Load().Offset, *f.Offset)
		assert.Empty(t, s.track(cl).Finished())
		require.Greater(t, polls.Done.Load(), int64(1000))
		s.RequireMetric(metrics.JobsUnfinished.Name, 1)
		gate.Open()
		s.requireClearsWithin(clearIn)
	})
}

func TestASuspensionDoesNotCountAgainstARecord(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		p, alarms := s.watchedProcess()
		tracker, err := p.monitor.Track(p.newClient())
		require.NoError(t, err)
		tracker.Add(workload.Record(orders, 0))
		time.Sleep(time.Minute)
		p.suspend(suspendedFor)
		time.Sleep(stuck - 2*time.Minute)
		assert.Empty(t, alarms.read())
		time.Sleep(2 * time.Minute)
		assert.NotEmpty(t, alarms.read())
	})
}

func TestTheMetricsOfJobs(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		cl := s.idleMember("a")
		assert.False(t, s.HasMetric(metrics.JobsUnfinished.Name), "it is not tracked yet")
		tracker := s.track(cl)
		s.RequireMetric(metrics.JobsUnfinished.Name, 0)

		job := tracker.Add(&kgo.Record{Topic: orders})
		time.Sleep(2 * time.Second)
		tracker.Add(&kgo.Record{Topic: orders, Offset: 1})
		require.Error(t, job.Do(func() error {
			time.Sleep(3 * time.Second)
			return assert.AnError
		}))
		s.RequireMetric(metrics.JobsUnfinished.Name, 2, metrics.KeyClient.String("a"), metrics.KeyGroup.String(billing))
		s.RequireMetric(metrics.JobAge.Name, 5)
		assert.Contains(t, get(s.Monitor.Handler(), "/").Body.String(), "2 unfinished, the oldest for 5")
		require.NoError(t, job.Do(taking(t.Context(), 4*time.Second)))
		s.RequireMetric(metrics.JobAge.Name, 7)

		s.RequireMetric(metrics.JobWait.Name, 1, metrics.KeyTopic.String(orders))
		assert.Equal(t, 2.0, s.HistogramSum(metrics.JobWait.Name))
		s.RequireMetric(metrics.ProcessDuration.Name, 2, metrics.KeyGroup.String(billing), metrics.KeyTopic.String(orders),
			metrics.KeySystem.String("kafka"), metrics.KeyOperation.String("process"))
		assert.Equal(t, 7.0, s.HistogramSum(metrics.ProcessDuration.Name))
		assert.Equal(t, 3.0, s.HistogramSum(metrics.ProcessDuration.Name, metrics.KeyError.String("*errors.errorString")))

		time.Sleep(time.Second)
		for offset := range int64(4100) {
			require.NoError(t, tracker.Add(&kgo.Record{Topic: orders, Offset: 2 + offset}).Do(succeed))
		}
		s.RequireMetric(metrics.ProcessDuration.Name, 2+4100)
		s.RequireMetric(metrics.JobWait.Name, 1+1000+100)
		assert.Equal(t, 2.0, s.HistogramSum(metrics.JobWait.Name), "none of those has waited")
	})
}

func TestATrackerPastItsLimitSaysSo(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		tracker := s.track(s.NewClient(kgo.ClientID("a")))
		added := make([]kmon.Job, jobs.Limit+1)
		for i := range added {
			added[i] = tracker.Add(&kgo.Record{Topic: orders, Offset: int64(i)})
		}
		f := s.requireFindingAfterGrace("a", health.MonitorDegraded)
		assert.Equal(t, "too_many_records", f.Cause)
		require.NoError(t, tracker.DoBatch(added, succeed))
		s.WaitCleared(health.MonitorDegraded)
	})
}

func TestFinishedRecordsThatAreNoLongerMarkedAreStillAStall(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		s.traffic()
		cl := s.idleMember("a", kgo.AutoCommitMarks())
		tracker := s.track(cl)
		var forgets atomic.Bool
		workload.Repeat(t, time.Millisecond, func(ctx context.Context, _ *workload.Loop) {
			for r := range cl.PollFetches(ctx).RecordsAll() {
				go tracker.Add(r).Do(taking(ctx, 2*time.Second)) //nolint:errcheck // It cannot fail.
			}
			if !forgets.Load() {
				cl.MarkCommitOffsets(tracker.Finished())
			}
		})
		s.RequireQuiet(time.Minute)
		forgets.Store(true)
		f := s.requireFindingWithin("a", health.PartitionStalled, stuck-maxDelay, stuck+grace)
		assert.Equal(t, "not_committing", f.Cause)
		assert.Equal(t, health.Warning, f.Severity)
		s.requireOnly(health.PartitionStalled)
	})
}

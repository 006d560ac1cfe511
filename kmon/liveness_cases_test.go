//go:build synctests

package kmon_test

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/task"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon"
	"example.com/kmon/kmon/health"
)

// These cases tell a step that is slow from one that is hung.

// backlog writes so many records to each partition.
func (s *fixture) backlog(each int) {
	cl := s.NewClient(kgo.ClientID("backlog"), workload.Manual())
	defer cl.Close()
	for partition := range int32(6) {
		workload.Send(s.t, cl, orders, partition, each)
	}
}

// requireProbeFailsWithin requires the probes to fail for this code, no sooner than from and
// no later than to, and to go on failing.
func (s *fixture) requireProbeFailsWithin(code health.Code, from, to time.Duration) {
	s.t.Helper()
	s.requireLiveFor(from)
	time.Sleep(to - from)
	for range 60 {
		s.requireProbes(http.StatusServiceUnavailable)
		time.Sleep(2 * time.Second)
	}
	assert.Contains(s.t, get(s.Monitor.LiveHandler(), "/").Body.String(), code)
}

// A progressStyle is how a poll loop tells franz-go what it has done.
type progressStyle struct {
	opts   []kgo.Opt
	limit  int // of a poll; 0 is none
	every  int // records; 0 is once for each poll
	report func(context.Context, *kgo.Client, []*kgo.Record)
}

func mark(_ context.Context, cl *kgo.Client, records []*kgo.Record) {
	cl.MarkCommitRecords(slices.Clone(records)...)
}

func commit(ctx context.Context, cl *kgo.Client, records []*kgo.Record) {
	_ = cl.CommitRecords(ctx, records...) // it fails once the member is evicted
}

func nothing(context.Context, *kgo.Client, []*kgo.Record) {}

// slowMember is called a. It blocks rebalances and takes 100 ms for each record, once that has passed the gate.
func (s *fixture) slowMember(r progressStyle, gate *workload.Gate) {
	cl := s.idleMember("a", append(r.opts, kgo.BlockRebalanceOnPoll())...)
	time.Sleep(10 * time.Second) // so that every broker's answer is in the first poll
	workload.Repeat(s.t, 0, func(ctx context.Context, _ *workload.Loop) {
		defer cl.AllowRebalance()
		records := cl.PollRecords(ctx, r.limit).Records()
		if len(records) == 0 {
			return
		}
		for chunk := range slices.Chunk(records, cmp.Or(r.every, len(records))) {
			gate.Pass()
			task.Sleep(ctx, time.Duration(len(chunk))*100*time.Millisecond)
			r.report(ctx, cl, chunk)
		}
	})
}

func TestALongPollThatBlocksARebalanceStaysLive(t *testing.T) {
	marks, commits := []kgo.Opt{kgo.AutoCommitMarks()}, []kgo.Opt{kgo.DisableAutoCommit()}
	for name, r := range map[string]progressStyle{
		"marks each record":        {opts: marks, every: 1, report: mark},
		"marks, eager":             {opts: []kgo.Opt{kgo.AutoCommitMarks(), kgo.Balancers(kgo.RangeBalancer())}, every: 1, report: mark},
		"marks each 4,000":         {opts: marks, every: 4000, report: mark},
		"marks each poll":          {opts: marks, report: mark},
		"marks each poll of 8,000": {opts: marks, limit: 8000, report: mark},
		"commits each 100":         {opts: commits, every: 100, report: commit},
		"commits each poll":        {opts: commits, report: commit},
		"autocommits":              {report: nothing},
		"autocommits greedily":     {opts: []kgo.Opt{kgo.GreedyAutoCommit()}, report: nothing},
		"keeps its own offsets":    {opts: commits, report: nothing},
	} {
		t.Run(name, func(t *testing.T) {
			withBothProtocols(t, func(t *testing.T, s *fixture) {
				s.backlog(1500)
				s.slowMember(r, workload.NewGate(t))
				time.Sleep(20 * time.Second)
				s.member("b", r.opts...)

				f := s.requireFindingAfterGrace("a", health.RebalanceBlocked)
				assert.Equal(t, "long_poll", f.Cause)
				assert.Contains(t, f.Advice, "PollRecords")
				s.requireLiveFor(2 * stuck)
				assert.Equal(t, f.Since, s.requireFindingLasts("a", health.RebalanceBlocked, time.Second).Since)
				s.requireLiveFor(2 * stuck)
			})
		})
	}
}

// A cooperative member can start another poll between its eviction and the join
// that tells it so.
func TestPodsThatAreEvictedInOneLongPollAfterAnotherStayLive(t *testing.T) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		var clients []*kgo.Client
		for _, name := range []string{"a", "b", "c"} {
			clients = append(clients, s.idleMember(name, kgo.BlockRebalanceOnPoll(), kgo.AutoCommitMarks()))
		}
		time.Sleep(time.Minute)
		s.backlog(1000)
		time.Sleep(10 * time.Second)
		var marked atomic.Int64
		for _, cl := range clients {
			workload.Repeat(t, 0, func(ctx context.Context, _ *workload.Loop) {
				for _, r := range cl.PollFetches(ctx).Records() {
					task.Sleep(ctx, 100*time.Millisecond)
					cl.MarkCommitRecords(r)
					marked.Add(1)
				}
				cl.AllowRebalance()
			})
		}
		s.backlog(4000)
		time.Sleep(10 * time.Second)
		s.member("d")
		s.requireLiveFor(4 * stuck)
		require.Greater(t, marked.Load(), int64(10_000))
		s.requireOnly(health.RebalanceBlocked, health.RebalanceStorm, health.PartitionStalled)
	})
}

func TestALoopThatHasShownItsPaceStaysLive(t *testing.T) {
	for name, c := range map[string]struct {
		polls, limit int // for each commit
		each         time.Duration
	}{
		"two seconds for each record": {1, 200, 2 * time.Second},
		"forty polls for each commit": {40, 100, 100 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			withBothProtocols(t, func(t *testing.T, s *fixture) {
				s.backlog(3000)
				cl := s.idleMember("a", kgo.BlockRebalanceOnPoll(), kgo.DisableAutoCommit())
				polls := workload.Repeat(t, 2*time.Second, func(ctx context.Context, l *workload.Loop) {
					var records []*kgo.Record
					for range c.polls {
						records = append(records, cl.PollRecords(ctx, c.limit).Records()...)
						task.Sleep(ctx, 300*time.Millisecond)
					}
					task.Sleep(ctx, time.Duration(len(records))*c.each)
					commit(ctx, cl, records)
					cl.AllowRebalance()
					l.Done.Add(1)
				})
				time.Sleep(418 * time.Second)
				require.EqualValues(t, 1, polls.Done.Load())
				s.member("b", kgo.DisableAutoCommit())
				s.requireLiveFor(stuck + time.Minute)
				s.requireFindingLasts("a", health.RebalanceBlocked, time.Second)
			})
		})
	}
}

func TestALoopWhoseMarksARebalanceHidesStaysLive(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		s.backlog(100)
		opts := []kgo.Opt{kgo.AutoCommitMarks(), kgo.Balancers(kgo.RangeBalancer())}
		cl := s.idleMember("a", opts...)
		time.Sleep(10 * time.Second)
		records := cl.PollFetches(t.Context()).Records()
		s.member("b", opts...)
		for _, r := range records {
			s.requireProbes(http.StatusOK)
			time.Sleep(500 * time.Millisecond)
			cl.MarkCommitRecords(r)
		}
		s.requireFindingLasts("a", health.PollStalled, time.Second)
		s.requireProbeFailsWithin(health.PollStalled, 4*time.Minute, 5*time.Minute+maxDelay)
	}, kmon.WithMaxPollInterval(time.Minute))
}

func TestASlowLoopWhoseMarksARebalanceHidesStaysLive(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		s.backlog(20)
		opts := []kgo.Opt{kgo.AutoCommitMarks(), kgo.Balancers(kgo.RangeBalancer())}
		cl := s.idleMember("a", opts...)
		time.Sleep(10 * time.Second)
		for i, r := range cl.PollRecords(t.Context(), 100).Records() {
			if i == 10 {
				s.member("b", opts...)
			}
			s.requireLiveFor(5 * time.Second)
			cl.MarkCommitRecords(r)
		}
		s.requireFindingLasts("a", health.PollStalled, time.Second)
	}, kmon.WithMaxPollInterval(time.Minute))
}

func TestOnlyPolledRecordsCanHaveHiddenMarks(t *testing.T) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		s.backlog(2000)
		cl := s.idleMember("a", kgo.AutoCommitMarks())
		time.Sleep(10 * time.Second)
		require.Equal(t, 10, cl.PollRecords(t.Context(), 10).NumRecords())
		require.Greater(t, cl.BufferedFetchRecords(), int64(10_000))
		time.Sleep(10 * time.Second)
		s.member("b")
		s.requireProbeFailsWithin(health.PollStalled, 45*time.Second, time.Minute+maxDelay)
	}, kmon.WithMaxPollInterval(time.Minute))
}

func TestAShareConsumerThatAcknowledgesStaysLive(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		s.extendLocks(t)
		cl := s.NewClient(kgo.ClientID("a"), kgo.ShareGroup(billing), kgo.ConsumeTopics(orders))
		gate := workload.NewGate(t)
		time.Sleep(30 * time.Second)
		s.backlog(200)
		time.Sleep(5 * time.Second)
		workload.Repeat(t, 0, func(ctx context.Context, _ *workload.Loop) {
			for _, r := range cl.PollRecords(ctx, 200).Records() {
				gate.Pass()
				task.Sleep(ctx, time.Second)
				r.Ack(kgo.AckAccept)
			}
		})
		s.RequireQuiet(3 * time.Minute)
		require.Positive(t, cl.BufferedFetchRecords())
		gate.Shut()
		s.requireProbeFailsWithin(health.PollStalled, 55*time.Second, time.Minute+maxDelay)
	}, kmon.WithMaxPollInterval(time.Minute))
}

func TestAFastLoopThatHangsInALargePollFailsTheProbe(t *testing.T) {
	for name, c := range map[string]struct {
		records int
		each    time.Duration
	}{
		"after some seconds":  {4900, time.Millisecond},
		"in its first second": {2500, 100 * time.Microsecond},
	} {
		t.Run(name, func(t *testing.T) {
			withBothProtocols(t, func(t *testing.T, s *fixture) {
				s.backlog(2000)
				cl := s.idleMember("a", kgo.BlockRebalanceOnPoll(), kgo.AutoCommitMarks())
				time.Sleep(10*time.Second + 300*time.Millisecond)
				for _, r := range cl.PollFetches(t.Context()).Records()[:c.records] {
					time.Sleep(c.each)
					cl.MarkCommitRecords(r)
				}
				s.member("b")
				s.requireProbeFailsWithin(health.RebalanceBlocked, stuck-2*time.Second, stuck+maxDelay)
			})
		})
	}
}

func TestALongPollThatHangsFailsTheProbe(t *testing.T) {
	for name, r := range map[string]progressStyle{
		"marks":   {opts: []kgo.Opt{kgo.AutoCommitMarks()}, every: 1, report: mark},
		"commits": {opts: []kgo.Opt{kgo.DisableAutoCommit()}, every: 10, report: commit},
	} {
		for _, after := range []time.Duration{0, 7 * time.Minute} {
			t.Run(fmt.Sprint(name, " ", after, " into the rebalance"), func(t *testing.T) {
				withBothProtocols(t, func(t *testing.T, s *fixture) {
					s.backlog(1500)
					gate := workload.NewGate(t)
					s.slowMember(r, gate)
					time.Sleep(20 * time.Second)
					s.member("b", r.opts...)
					s.requireLiveFor(after)
					gate.Shut()
					s.requireProbeFailsWithin(health.RebalanceBlocked, stuck-2*time.Second, stuck+maxDelay)
					require.Positive(t, gate.Held.Load())
				})
			})
		}
	}
}

func TestAPollThatShowsNoProgressGetsASecondForEachRecord(t *testing.T) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		s.backlog(100)
		gate := workload.NewGate(t)
		gate.Shut()
		s.slowMember(progressStyle{report: nothing}, gate)
		synctest.Wait() // or b can take its partitions before the first poll
		require.Positive(t, gate.Held.Load())
		s.member("b")
		s.requireProbeFailsWithin(health.RebalanceBlocked, 595*time.Second, 605*time.Second)
	})
}

func TestAMissingAllowRebalanceFailsTheProbe(t *testing.T) {
	for _, work := range []time.Duration{time.Millisecond, 10 * time.Second} {
		t.Run(work.String(), func(t *testing.T) {
			withBothProtocols(t, func(t *testing.T, s *fixture) {
				s.traffic()
				cl := s.idleMember("a", kgo.BlockRebalanceOnPoll(), kgo.AutoCommitMarks())
				polls := workload.Repeat(t, 0, func(ctx context.Context, l *workload.Loop) {
					records := cl.PollFetches(ctx).Records()
					for _, r := range records {
						task.Sleep(ctx, work/time.Duration(len(records)))
						cl.MarkCommitRecords(r)
						l.Done.Add(1)
					}
				})
				time.Sleep(time.Minute)
				s.member("b")
				s.requireProbeFailsWithin(health.RebalanceBlocked, stuck, stuck+2*maxDelay)
				require.Greater(t, polls.Done.Load(), int64(5000), "polls and marks went on")
			})
		})
	}
}

func TestARevokeThatWaitsForItsWorkersStaysLive(t *testing.T) {
	for name, end := range map[string]func(*fixture, *kgo.Client){
		"a rebalance": func(s *fixture, _ *kgo.Client) { s.member("b") },
		"leaving":     func(_ *fixture, cl *kgo.Client) { go cl.LeaveGroup() },
	} {
		t.Run(name, func(t *testing.T) {
			withBothProtocols(t, func(t *testing.T, s *fixture) {
				s.backlog(1500)
				var workers sync.WaitGroup
				var waiting atomic.Bool
				gate := workload.NewGate(t)
				cl := s.idleMember("a", kgo.AutoCommitMarks(), kgo.OnPartitionsRevoked(func(_ context.Context, _ *kgo.Client, revoked map[string][]int32) {
					if len(revoked) > 0 {
						waiting.Store(true)
						workers.Wait()
					}
				}))
				time.Sleep(10 * time.Second)
				cl.PollFetches(t.Context()).EachPartition(func(p kgo.FetchTopicPartition) {
					workers.Go(func() {
						for _, r := range p.Records {
							gate.Pass()
							task.Sleep(t.Context(), time.Second)
							cl.MarkCommitRecords(r)
						}
					})
				})
				workload.Poll(t, cl)
				end(s, cl)
				s.requireLiveFor(2 * stuck)
				require.True(t, waiting.Load())

				gate.Shut()
				s.requireLiveFor(stuck - 2*time.Second)
				time.Sleep(maxDelay)
				s.requireProbes(http.StatusServiceUnavailable)
			})
		})
	}
}

func TestARevokeThatWaitsForASharedQueueStaysLive(t *testing.T) {
	for name, direction := range map[string]int{"ascending": 1, "descending": -1} {
		t.Run(name, func(t *testing.T) {
			withBothProtocols(t, func(t *testing.T, s *fixture) {
				s.backlog(400)
				var worker sync.WaitGroup
				var waiting atomic.Bool
				cl := s.idleMember("a", kgo.AutoCommitMarks(), kgo.OnPartitionsRevoked(func(_ context.Context, _ *kgo.Client, revoked map[string][]int32) {
					if len(revoked) > 0 {
						waiting.Store(true)
						worker.Wait()
						waiting.Store(false)
					}
				}))
				time.Sleep(10 * time.Second)
				queue := cl.PollFetches(t.Context()).Records()
				slices.SortStableFunc(queue, func(a, b *kgo.Record) int { return direction * cmp.Compare(a.Partition, b.Partition) })
				worker.Go(func() {
					for _, r := range queue {
						task.Sleep(t.Context(), 400*time.Millisecond)
						cl.MarkCommitRecords(r)
					}
				})
				s.member("b")
				s.requireLiveFor(3 * stuck)
				require.True(t, waiting.Load())
			})
		})
	}
}

func TestSlowPromisesAreNotBlocked(t *testing.T) {
	for _, ahead := range []time.Duration{time.Hour, 0, -time.Hour} {
		for _, fast := range []int{0, 20} {
			t.Run(fmt.Sprint("timestamps ", ahead, " ahead, after ", fast, " fast batches"), func(t *testing.T) {
				withFixture(t, func(t *testing.T, s *fixture) {
					cl := s.producer()
					var done atomic.Int64
					batch := func(each time.Duration) {
						for range 1000 {
							r := workload.Record(orders, 0)
							r.Timestamp = time.Now().Add(ahead)
							cl.Produce(t.Context(), r, func(*kgo.Record, error) {
								task.Sleep(t.Context(), each)
								done.Add(1)
							})
						}
					}
					for range fast {
						batch(0)
						time.Sleep(200 * time.Millisecond)
					}
					batch(10 * time.Second)
					s.RequireQuiet(stuck)
					batch(10 * time.Second)
					s.RequireQuiet(stuck + time.Second)
					require.EqualValues(t, 1000*fast+60, done.Load())
				})
			})
		}
	}
}

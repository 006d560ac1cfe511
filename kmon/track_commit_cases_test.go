//go:build synctests

package kmon_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/task"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon"
	"example.com/kmon/kmon/health"
)

// groupCommits asks the broker.
func (s *fixture) groupCommits(admin *kgo.Client) map[int32]int64 {
	s.t.Helper()
	offsets, err := kadm.NewClient(admin).FetchOffsets(s.t.Context(), billing)
	require.NoError(s.t, err)
	commits := map[int32]int64{}
	offsets.Each(func(o kadm.OffsetResponse) { commits[o.Partition] = o.At })
	return commits
}

func TestCommitUnsafe(t *testing.T) {
	for name, c := range map[string]struct {
		option kgo.Opt
		commit func(context.Context, *kgo.Client, *kgo.Record)
		cause  string
	}{
		"by default": {kgo.WithHooks(), func(context.Context, *kgo.Client, *kgo.Record) {}, "polled_records"},
		"greedy":     {kgo.GreedyAutoCommit(), func(context.Context, *kgo.Client, *kgo.Record) {}, "polled_records"},
		"marks":      {kgo.AutoCommitMarks(), func(_ context.Context, cl *kgo.Client, r *kgo.Record) { cl.MarkCommitRecords(r) }, "marked_records"},
		"manual":     {kgo.DisableAutoCommit(), func(ctx context.Context, cl *kgo.Client, r *kgo.Record) { _ = cl.CommitRecords(ctx, r) }, "manual_commit"},
	} {
		t.Run(name, func(t *testing.T) {
			withBothProtocols(t, func(t *testing.T, s *fixture) {
				s.traffic()
				gate := workload.NewGate(t)
				gate.Shut()
				cl := s.idleMember("a", c.option)
				s.handOff(cl, func(ctx context.Context, r *kgo.Record, job kmon.Job) {
					if isPoison(r) {
						go job.Do(passing(gate)) //nolint:errcheck // It cannot fail.
						return
					}
					_ = job.Do(succeed)
					c.commit(ctx, cl, r)
				})
				admin := s.NewClient()
				for time.Sleep(time.Second); s.groupCommits(admin)[2] <= 10; time.Sleep(100 * time.Millisecond) {
					_, found := s.find("a", health.CommitUnsafe)
					require.False(t, found && s.groupCommits(admin)[2] <= 10)
				}
				f := s.requireFindingWithin("a", health.CommitUnsafe, 0, 0)
				require.EqualValues(t, 1, gate.Held.Load())
				assertFinding(t, health.Finding{Severity: health.Warning, Cause: c.cause, Group: billing, Topic: orders, Partitions: []int32{2}}, f)
				assert.EqualValues(t, 10, *f.Offset)
				s.requireFindingLasts("a", health.CommitUnsafe, 2*time.Minute)

				gate.Open()
				s.requireClearsWithin(2 * grace)
				s.requireOnly(health.CommitUnsafe)
			})
		})
	}
}

func TestAnUnsafeCommitAtCloseIsLogged(t *testing.T) {
	var log bytes.Buffer
	withFixture(t, func(t *testing.T, s *fixture) {
		cl := s.idleMember("a")
		var held heldJobs
		polls := s.handOff(cl, held.hold)
		time.Sleep(time.Minute + 300*time.Millisecond)
		workload.Send(t, s.producer(), orders, 0, 20)
		time.Sleep(200 * time.Millisecond)
		require.Len(t, held.take(), 20)
		polls.Stop()
		require.Empty(t, s.groupCommits(cl))

		cl.Close()
		cl.Close()
		require.EqualValues(t, 20, s.groupCommits(s.NewClient())[0])
		s.Monitor.Close()
		assert.Regexp(t, `^\S+ level=WARN msg="kmon: commit_unsafe: .*" client=a group=billing topic=orders partition=0 offset=0\n$`, log.String())
	}, kmon.WithLogger(slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn}))))
}

func TestARefusedCommitLosesNothing(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		s.traffic()
		refusals := s.FailCommits(billing, kerr.GroupAuthorizationFailed)
		s.handOff(s.idleMember("a"), func(context.Context, *kgo.Record, kmon.Job) {})
		s.WaitFinding(health.CommitFailing)
		require.Positive(t, refusals.Hits())
		s.requireOnly(health.CommitFailing)
		refusals.Undo()
		s.requireFindingWithin("a", health.CommitUnsafe, 0, maxDelay)
	})
}

// withEachKindOfRebalance gives the script the option that picks the kind.
func withEachKindOfRebalance(t *testing.T, script func(*testing.T, *fixture, kgo.Opt)) {
	for name, kind := range map[string]kgo.Opt{
		"eager":       kgo.Balancers(kgo.RangeBalancer()),
		"cooperative": kgo.Balancers(kgo.CooperativeStickyBalancer()),
		"KIP-848":     kgo.ServerSideBalancer(),
	} {
		run := func(t *testing.T, s *fixture) { script(t, s, kind) }
		t.Run(name, func(t *testing.T) { withFixture(t, run) })
		t.Run(name+" with hooks only", func(t *testing.T) { withFixture(t, run, kmon.WithHooksOnly()) })
	}
}

// heldJobs keeps the jobs of a loop that does nothing with them.
type heldJobs struct {
	mu   sync.Mutex
	jobs []kmon.Job
}

func (h *heldJobs) hold(_ context.Context, _ *kgo.Record, job kmon.Job) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.jobs = append(h.jobs, job)
}

func (h *heldJobs) take() []kmon.Job {
	synctest.Wait()
	h.mu.Lock()
	defer h.mu.Unlock()
	taken := h.jobs
	h.jobs = nil
	return taken
}

func TestFinishedCoversARevokeAndNoEarlierOwnership(t *testing.T) {
	withEachKindOfRebalance(t, func(t *testing.T, s *fixture, kind kgo.Opt) {
		producer := s.producer()
		for partition := range int32(6) {
			workload.Send(t, producer, orders, partition, 10)
		}
		var tracker atomic.Pointer[kmon.JobTracker]
		var covered atomic.Int64
		cl := s.idleMember("a", kind, kgo.DisableAutoCommit(), kgo.OnPartitionsRevoked(func(_ context.Context, _ *kgo.Client, revoked map[string][]int32) {
			time.Sleep(3 * time.Second)
			for _, partition := range revoked[orders] {
				if _, ok := tracker.Load().Finished()[orders][partition]; ok {
					covered.Add(1)
				}
			}
		}))
		tracker.Store(s.track(cl))
		var held heldJobs
		s.handOff(cl, held.hold)
		time.Sleep(time.Minute)
		earlier := held.take()
		require.Len(t, earlier, 60)

		other := s.idleMember("b", kind, kgo.DisableAutoCommit())
		time.Sleep(time.Minute)
		require.GreaterOrEqual(t, covered.Load(), int64(3))
		assert.Len(t, tracker.Load().Finished()[orders], 3)
		assert.EqualValues(t, 30, s.Monitor.Report().Clients[0].Jobs.Unfinished)

		other.Close()
		time.Sleep(time.Minute)
		again := held.take()
		require.GreaterOrEqual(t, len(again), 30)
		require.NoError(t, tracker.Load().DoBatch(earlier, succeed))
		var regained int
		for _, finished := range tracker.Load().Finished()[orders] {
			if finished.Offset == 0 {
				regained++
			}
		}
		assert.Equal(t, min(len(again)/10, 6), regained)

		require.NoError(t, tracker.Load().DoBatch(again, succeed))
		finished := tracker.Load().Finished()[orders]
		require.Len(t, finished, 6)
		for _, offset := range finished {
			assert.EqualValues(t, 10, offset.Offset)
		}
	})
}

func TestFinishedFollowsASeekAtOnce(t *testing.T) {
	withEachKindOfRebalance(t, func(t *testing.T, s *fixture, kind kgo.Opt) {
		workload.Send(t, s.producer(), orders, 0, 10)
		cl := s.idleMember("a", kind, kgo.AutoCommitMarks())
		tracker := s.track(cl)
		finishNext := func(n int) {
			for r := range cl.PollRecords(t.Context(), n).RecordsAll() {
				tracker.Add(r).Drop()
			}
		}
		finishNext(10)
		cl.MarkCommitOffsets(tracker.Finished())
		require.NoError(t, cl.CommitMarkedOffsets(t.Context()))
		require.EqualValues(t, 10, tracker.Finished()[orders][0].Offset)

		cl.SetOffsets(map[string]map[int32]kgo.EpochOffset{orders: {0: {Epoch: -1, Offset: 3}}})
		assert.Empty(t, tracker.Finished())
		finishNext(2)
		cl.MarkCommitOffsets(tracker.Finished())
		require.NoError(t, cl.CommitMarkedOffsets(t.Context()))
		assert.EqualValues(t, 5, tracker.Finished()[orders][0].Offset)
		assert.EqualValues(t, 5, s.groupCommits(cl)[0])
		s.requireOnly()
	})
}

func TestWithoutTheWireAQuickPollDoesNotHideASeek(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		workload.Send(t, s.producer(), orders, 0, 20)
		cl := s.idleMember("a", kgo.AutoCommitMarks())
		tracker := s.track(cl)
		for r := range cl.PollFetches(t.Context()).RecordsAll() {
			tracker.Add(r).Drop()
		}
		require.EqualValues(t, 20, tracker.Finished()[orders][0].Offset)

		cl.SetOffsets(map[string]map[int32]kgo.EpochOffset{orders: {0: {Epoch: -1, Offset: 3}}})
		require.Equal(t, 17, cl.PollFetches(t.Context()).NumRecords())
		assert.Empty(t, tracker.Finished())
	}, kmon.WithHooksOnly())
}

func TestTheNextOwnerGoesOnAfterALeaderChange(t *testing.T) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		producer := s.producer()
		for range 3 {
			workload.Send(t, producer, orders, 2, 5)
			s.MoveLeaders(orders)
		}
		cl := s.idleMember("a", kgo.AutoCommitMarks())
		var epochs [15]atomic.Int32
		polls := s.handOff(cl, func(_ context.Context, r *kgo.Record, job kmon.Job) {
			epochs[r.Offset].Store(r.LeaderEpoch)
			if !isPoison(r) {
				job.Drop()
			}
		})
		time.Sleep(time.Minute)
		require.Positive(t, epochs[9].Load())
		require.Less(t, epochs[9].Load(), epochs[10].Load())
		require.Equal(t, kgo.EpochOffset{Epoch: epochs[9].Load(), Offset: 10}, s.track(cl).Finished()[orders][2])
		polls.Stop()
		cl.Close()

		fetches := s.idleMember("b").PollFetches(t.Context())
		require.NoError(t, fetches.Err())
		assert.EqualValues(t, 10, fetches.Records()[0].Offset)
	})
}

// The members here neither block rebalances nor wait for their workers, and their loops are
// often in the middle of a poll's records when a partition leaves or comes back.
func TestNoCommitOfFinishedEverPassesAnUnhandledRecord(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			withEachKindOfRebalance(t, func(t *testing.T, s *fixture, kind kgo.Opt) {
				traffic := s.traffic()
				handled := &handledCounts{handled: map[[2]int64]int{}}
				admin := s.NewClient()
				random := rand.New(rand.NewPCG(seed, 0))
				var stops []func()
				for round := range 25 {
					if len(stops) < 2 || len(stops) < 4 && random.IntN(2) == 0 {
						stops = append(stops, s.carelessMember(fmt.Sprint("m", round), kind, handled))
					} else {
						stops[0]()
						stops = stops[1:]
					}
					for range 1 + random.IntN(40) {
						time.Sleep(time.Second)
						for partition, commit := range s.groupCommits(admin) {
							require.GreaterOrEqual(t, handled.prefix(partition), commit, "partition %d", partition)
						}
					}
				}
				traffic.Stop()
				time.Sleep(3 * time.Minute)
				var committed int64
				for _, commit := range s.groupCommits(admin) {
					committed += commit
				}
				assert.Equal(t, traffic.Done.Load(), committed)
				assert.Positive(t, handled.repeats())
				s.mu.Lock()
				defer s.mu.Unlock()
				for _, f := range s.alarms {
					assert.NotContains(t, []health.Code{health.CommitUnsafe, health.RecordStuck}, f.Code, f)
				}
			})
		})
	}
}

// carelessMember abandons its unfinished jobs when it stops.
func (s *fixture) carelessMember(name string, kind kgo.Opt, handled *handledCounts) (stop func()) {
	cl := s.idleMember(name, kind, kgo.AutoCommitMarks(), kgo.AutoCommitInterval(time.Second))
	polls := s.handOff(cl, func(ctx context.Context, r *kgo.Record, job kmon.Job) {
		random := rand.New(rand.NewPCG(uint64(r.Partition), uint64(r.Offset)))
		if random.IntN(200) == 0 {
			task.Sleep(ctx, 8*time.Second)
		}
		work := time.Duration(random.ExpFloat64() * float64(2*time.Second))
		go job.Do(func() error { //nolint:errcheck // It fails only when the member has stopped.
			if task.Sleep(ctx, work) {
				handled.add(r)
				return nil
			}
			return ctx.Err()
		})
	})
	return func() {
		polls.Stop()
		cl.Close()
	}
}

// prefix returns the first offset that has not been handled.
func (l *handledCounts) prefix(partition int32) (offset int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.handled[[2]int64{int64(partition), offset}] > 0 {
		offset++
	}
	return offset
}

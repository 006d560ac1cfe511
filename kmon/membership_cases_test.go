//go:build synctests

package kmon_test

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/assign"
	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/health"
)

// These cases are changes to a member's place that the wire shows only in part.

func TestPurgingAndAddingATopicBlocksNoRebalance(t *testing.T) {
	for name, balancer := range map[string]kgo.GroupBalancer{"sticky": kgo.CooperativeStickyBalancer(), "fair": assign.Fair(), "range": kgo.RangeBalancer()} {
		for _, partitions := range []int32{2, 6, 9} {
			for _, gap := range []time.Duration{0, 500 * time.Millisecond, 10 * time.Second} {
				t.Run(fmt.Sprint(name, "/", partitions, " partitions after ", gap), func(t *testing.T) {
					withBothProtocols(t, func(t *testing.T, s *fixture) {
						slowRevoke := kgo.OnPartitionsRevoked(func(context.Context, *kgo.Client, map[string][]int32) { time.Sleep(time.Second) })
						cl := s.idleMember("a", kgo.Balancers(balancer), slowRevoke)
						polls := workload.Poll(t, cl)
						time.Sleep(time.Minute)
						require.NoError(t, s.Kfake().DeleteTopic(orders))
						require.NoError(t, s.Kfake().CreateTopic(orders, partitions, nil))
						cl.PurgeTopicsFromClient(orders)
						time.Sleep(gap)
						cl.AddConsumeTopics(orders)

						workload.Produce(t, s.producer(), orders, partitions, 5*time.Second)
						s.RequireQuiet(stuck + time.Minute)
						require.Greater(t, polls.Done.Load(), int64(60*partitions))
						s.RequireMetric(metrics.PartitionsOwned.Name, float64(partitions))
						s.RequireMetric(metrics.RebalanceAge.Name, 0)
					})
				})
			}
		}
	}
}

func TestAStaticMemberThatLeavesIsQuiet(t *testing.T) {
	adjust := kgo.AdjustFetchOffsetsFn(func(_ context.Context, offsets map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
		for _, partitions := range offsets {
			for index := range partitions {
				partitions[index] = kgo.NewOffset().At(1)
			}
		}
		return offsets, nil
	})
	for callback, opt := range map[string]kgo.Opt{"no callback": kgo.WithHooks(), "OnOffsetsFetched": onOffsetsFetched(nil), "AdjustFetchOffsetsFn": adjust} {
		for unfetched, start := range map[string]func(*fixture, ...kgo.Opt) *kgo.Client{
			"paused": func(s *fixture, opts ...kgo.Opt) *kgo.Client {
				cl := s.member("a", opts...)
				cl.PauseFetchTopics(orders)
				return cl
			},
			"paused in part": func(s *fixture, opts ...kgo.Opt) *kgo.Client {
				cl := s.member("a", opts...)
				cl.PauseFetchPartitions(map[string][]int32{orders: {1}})
				return cl
			},
			"never polled": func(s *fixture, opts ...kgo.Opt) *kgo.Client {
				return s.idleMember("a", append(opts, kgo.MaxConcurrentFetches(0))...)
			},
		} {
			for _, committed := range []bool{false, true} {
				t.Run(fmt.Sprint(callback, "/", unfetched, "/committed=", committed), func(t *testing.T) {
					withBothProtocols(t, func(_ *testing.T, s *fixture) {
						s.backlog(3)
						if committed {
							earlier := s.member("earlier", kgo.GreedyAutoCommit())
							time.Sleep(10 * time.Second)
							earlier.Close()
						}
						cl := start(s, kgo.InstanceID("a"), opt)
						time.Sleep(20 * time.Second)
						s.RequireMetric(metrics.PartitionsOwned.Name, 6)
						cl.LeaveGroup()
						cl.ResumeFetchTopics(orders)
						s.RequireQuiet(stuck + time.Minute)
						s.RequireMetric(metrics.PartitionsOwned.Name, 0)
					})
				})
			}
		}
	}
}

func TestAStaticMemberThatLeavesBeforeAnyPartitionStartsIsQuiet(t *testing.T) {
	t.Run("its callback dropped them", func(t *testing.T) {
		withFixture(t, func(t *testing.T, s *fixture) {
			var called atomic.Bool
			type offsets = map[string]map[int32]kgo.Offset
			cl := s.member("a", kgo.InstanceID("a"), kgo.AdjustFetchOffsetsFn(func(context.Context, offsets) (offsets, error) {
				called.Store(true)
				return map[string]map[int32]kgo.Offset{}, nil
			}))
			time.Sleep(20 * time.Second)
			require.True(t, called.Load())
			cl.LeaveGroup()
			s.RequireQuiet(stuck + time.Minute)
		})
	})
	t.Run("their offsets cannot be listed", func(t *testing.T) {
		withFixture(t, func(t *testing.T, s *fixture) {
			fault := s.FailRequests(kmsg.ListOffsets, kerr.NotLeaderForPartition)
			cl := s.member("a", kgo.InstanceID("a"), onOffsetsFetched(nil))
			time.Sleep(5 * time.Second)
			require.Positive(t, fault.Hits())
			cl.LeaveGroup()
			s.RequireQuiet(stuck + time.Minute)
		})
	})
}

func TestAStaticMemberThatStopsAtALaterAssignment(t *testing.T) {
	withFixture(t, func(_ *testing.T, s *fixture) {
		s.produceSlowly()
		var stop atomic.Bool
		b := s.member("b")
		s.member("a", kgo.InstanceID("a"), kgo.OnOffsetsFetched(func(context.Context, *kgo.Client, *kmsg.OffsetFetchResponse) error {
			if !stop.Load() {
				return nil
			}
			time.Sleep(5 * time.Second)
			return context.Canceled
		}))
		time.Sleep(time.Minute)
		stop.Store(true)
		b.Close()
		s.requireProbeFailsAfter(s.requireFindingAfterGrace("a", health.MemberStopped), stuck)
	})
}

func TestABlockedMemberWhoseCoordinatorDies(t *testing.T) {
	for name, c := range map[string]struct {
		failover time.Duration
		hangsFor int // partitions; for 0 it hangs before the rejoin, and otherwise after it
	}{
		"at once": {0, 0}, "soon": {10 * time.Second, 0}, "late": {80 * time.Second, 0},
		"soon, in the second round": {10 * time.Second, 1}, "late, in the second round": {80 * time.Second, 1},
	} {
		t.Run(name, func(t *testing.T) {
			withBothProtocols(t, func(t *testing.T, s *fixture) {
				s.produceSlowly()
				gate := workload.NewGate(t)
				s.member("a", kgo.OnPartitionsRevoked(func(_ context.Context, _ *kgo.Client, revoked map[string][]int32) {
					if len(revoked) >= c.hangsFor {
						gate.Pass()
					}
				}))
				time.Sleep(time.Minute)
				gate.Shut()
				s.member("b")
				blocked := s.requireFindingAfterGrace("a", health.RebalanceBlocked)

				dead := s.Kfake().CoordinatorFor(billing)
				fault := s.RefuseDials(dead)
				stillBlocked := func(d time.Duration) {
					for start := time.Now(); time.Since(start) < d; {
						require.Equal(t, blocked.Since, s.requireFindingLasts("a", health.RebalanceBlocked, time.Second).Since)
						for _, f := range s.Monitor.Report().Findings {
							if f.Cause == "dial_failed" && f.Broker != nil {
								require.Equal(t, dead, *f.Broker, "%v", f)
							}
						}
					}
				}
				stillBlocked(c.failover)
				moveCoordinator(t, s.Kit)
				stillBlocked(90 * time.Second)
				require.Positive(t, fault.Hits())
				fault.Undo()
				stillBlocked(time.Until(blocked.Since.Add(stuck)) - 2*time.Second)
				s.requireProbes(http.StatusOK)
				stillBlocked(maxDelay)
				assert.Equal(t, http.StatusServiceUnavailable, get(s.Monitor.LiveHandler(), "/").Code)
				for _, f := range s.Monitor.Report().Findings {
					assert.NotEqual(t, "dial_failed", f.Cause, "every broker answers: %v", f)
				}
			})
		})
	}
}

// An eager member has stopped fetching, so only its heartbeats show that it has not left.
func TestABlockedEagerMemberWhoseCoordinatorDies(t *testing.T) {
	for _, into := range []time.Duration{2 * time.Second, 7 * time.Second, 14 * time.Second, 25 * time.Second} {
		for _, failover := range []time.Duration{3 * time.Second, 15 * time.Second} {
			t.Run(fmt.Sprint("after ", into, ", for ", failover), func(t *testing.T) {
				withFixture(t, func(t *testing.T, s *fixture) {
					s.protocol = kgo.Balancers(kgo.RangeBalancer())
					s.produceSlowly()
					gate := workload.NewGate(t)
					s.member("a", kgo.OnPartitionsRevoked(gate.Callback))
					time.Sleep(time.Minute)
					gate.Shut()
					s.member("b")
					s.requireFindingAfterGrace("a", health.RebalanceBlocked)
					s.requireFindingLasts("a", health.RebalanceBlocked, into)

					dead := s.Kfake().CoordinatorFor(billing)
					fault := s.RefuseDials(dead)
					s.requireFindingLasts("a", health.RebalanceBlocked, failover)
					moveCoordinator(t, s.Kit)
					s.requireFindingLasts("a", health.RebalanceBlocked, 90*time.Second)
					require.Positive(t, fault.Hits())
				})
			})
		}
	}
}

func TestAnOldCommitErrorDoesNotExcuseAHungCallback(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		s.protocol = kgo.ServerSideBalancer()
		s.produceSlowly()
		gate := workload.NewGate(t)
		s.member("a", kgo.OnPartitionsRevoked(gate.Callback))
		time.Sleep(time.Minute)
		gate.Shut()
		s.member("b")
		time.Sleep(40 * time.Second)
		dead := s.Kfake().CoordinatorFor(billing)
		fault := s.SilenceBroker(dead)
		time.Sleep(15 * time.Second)
		moveCoordinator(t, s.Kit)
		time.Sleep(2 * time.Minute)
		fault.Undo()
		s.requireFindingWithin("a", health.CommitFailing, 0, time.Minute)

		time.Sleep(stuck + time.Minute)
		s.requireProbes(http.StatusServiceUnavailable)
		_, stillShown := s.find("a", health.CommitFailing)
		assert.False(t, stillShown)
	})
}

func TestACallbackThatReturnsDuringAnOutageStaysLive(t *testing.T) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		gate := workload.NewGate(t)
		s.member("a", kgo.OnPartitionsRevoked(gate.Callback), kgo.RetryBackoffFn(func(int) time.Duration { return 70 * time.Second }))
		time.Sleep(time.Minute)
		gate.Shut()
		b := s.member("b")
		s.requireFindingAfterGrace("a", health.RebalanceBlocked)
		b.Close()
		fault := s.RefuseDials(s.Kfake().CoordinatorFor(billing))
		gate.Open()
		s.requireLiveFor(3 * stuck)
		require.Positive(t, fault.Hits())
	})
}

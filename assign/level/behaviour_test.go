//go:build synctests

package level_test

import (
	"context"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/assign"
	"example.com/kmon/assign/level"
	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/side"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/kmontest"
)

// With 4 members on 5 partitions, this load is too much for the one that holds
// two, however often they change hands.
const overload = 4

func inSmallGroup(t *testing.T, change func(*scenario), test func(*testing.T, *simulation)) {
	t.Parallel()
	kmontest.Virtual(t, func(t *testing.T) { test(t, newSimulation(t, evenGroup(4, 5).with(change), true)) })
}

func asItIs(*scenario) {}

func TestItReportsWhatItDoesAndWhyNot(t *testing.T) {
	inSmallGroup(t, asItIs, func(t *testing.T, s *simulation) {
		leader, group := s.members[0], metrics.KeyGroup.String(groupID)
		holding := func(reason level.Hold, members float64) {
			s.RequireMetric(metrics.LevelHolding.Name, members, group, metrics.KeyHold.String(string(reason)))
		}
		s.feedUntil(1, level.CaughtUp)
		holding(level.CaughtUp, 1)
		holding(level.NotLeader, 3)
		s.RequireMetric(metrics.LevelRebalances.Name, 0, group)
		assert.False(t, s.HasMetric(metrics.LevelGain.Name))

		s.feedUntil(overload, level.Rebalancing)
		s.feedUntil(overload, level.CoolingDown)
		s.feedFor(overload, 15)
		status := leader.balancer.Status()
		assert.Equal(t, 1, status.Rebalances)
		assert.Equal(t, s.handovers(), status.Moves)
		assert.Greater(t, status.ExpectedGain, 4*time.Second)
		assert.WithinDuration(t, time.Now(), status.LastRebalance, 30*time.Second)
		s.RequireMetric(metrics.LevelRebalances.Name, 1, group)
		s.RequireMetric(metrics.LevelMoves.Name, float64(status.Moves), group)
		s.RequireMetric(metrics.LevelGain.Name, status.ExpectedGain.Seconds(), group)

		for _, m := range s.members {
			s.leave(m)
		}
		time.Sleep(time.Minute)
		assert.False(t, s.HasMetric(metrics.LevelHolding.Name))
		s.RequireMetric(metrics.LevelRebalances.Name, 1, group)
	})
}

func TestItHoldsStillWhileSamplesFail(t *testing.T) {
	for name, test := range map[string]struct {
		stage func(*simulation) *kmontest.Fault
		cause string
	}{
		"ends": {func(s *simulation) *kmontest.Fault {
			return s.FailPartition("orders", 2, kerr.TopicAuthorizationFailed, kmsg.ListOffsets)
		}, "TOPIC_AUTHORIZATION_FAILED"},
		"commits": {func(s *simulation) *kmontest.Fault {
			return s.FailRequests(kmsg.OffsetFetch, kerr.GroupAuthorizationFailed)
		}, "GROUP_AUTHORIZATION_FAILED"},
		"a silent broker": {func(s *simulation) *kmontest.Fault {
			return s.SilenceBroker(1, kmsg.ListOffsets)
		}, "no_response"},
	} {
		t.Run(name, func(t *testing.T) {
			inSmallGroup(t, asItIs, func(t *testing.T, s *simulation) {
				s.feedFor(1, 20)
				fault := test.stage(s)
				s.feedFor(overload, 120)
				assert.Equal(t, level.Status{Hold: level.SampleFailed, Cause: test.cause}, s.members[0].balancer.Status())

				fault.Undo()
				s.feedFor(overload, 60)
				assert.Positive(t, s.status().Rebalances)
			})
		})
	}
}

func TestASlowRoundStopsLevelingUntilCaughtUp(t *testing.T) {
	// The polls in hand hold the first rebalance up for over half the timeout, but
	// not all of it: an eviction could pass the lead to a member that saw nothing.
	var leader atomic.Pointer[level.Balancer]
	holdUp := func(sc *scenario) {
		sc.afterPoll = func(ctx context.Context) {
			if lv := leader.Load(); lv != nil && lv.Status().Rebalances == 1 {
				workload.Sleep(ctx, time.Until(lv.Status().LastRebalance.Add(40*time.Second)))
			}
		}
	}
	inSmallGroup(t, holdUp, func(t *testing.T, s *simulation) {
		leader.Store(s.members[0].balancer)
		s.feedUntil(overload, level.SlowRebalance)
		s.feedFor(overload, 90)
		s.feedUntil(1, level.CaughtUp)
		assert.Equal(t, 1, s.status().Rebalances)

		s.feedFor(overload, 120)
		assert.Greater(t, s.status().Rebalances, 1, "the next backlog is leveled again")
	})
}

func TestOnlyTheLeaderSamplesAndFairMembersFollow(t *testing.T) {
	var sideDials [4]atomic.Int32
	inSmallGroup(t, func(sc *scenario) { sc.speeds = sc.speeds[:1] }, func(t *testing.T, s *simulation) {
		dial := s.producer.OptValue(kgo.Dialer).(func(context.Context, string, string) (net.Conn, error))
		s.leave(s.members[0])
		time.Sleep(10 * time.Second)
		for i := range sideDials {
			opts := []kgo.Opt{kgo.Dialer(func(ctx context.Context, network, host string) (net.Conn, error) {
				if side.IsDial(ctx) {
					sideDials[i].Add(1)
				}
				return dial(ctx, network, host)
			})}
			s.leveling = i < 2
			if !s.leveling {
				opts = append(opts, kgo.Balancers(assign.Fair()))
			}
			s.join(1, opts...)
			s.WaitSettled(groupID, i+1)
		}

		s.feedFor(overload, 180)
		assert.Greater(t, s.handovers(), 2)
		assert.Zero(t, s.repeated)
		assert.Positive(t, sideDials[0].Load())
		assert.Zero(t, sideDials[1].Load())
	})
}

func TestMovesRespectSubscriptions(t *testing.T) {
	twoTopics := func(sc *scenario) {
		sc.streams = slices.Concat(streamsOf("clicks", 2, recordCost, 0.05), streamsOf("orders", 4, recordCost, 0.95))
		sc.memberOpts = func(member int) []kgo.Opt {
			return []kgo.Opt{kgo.ConsumeTopics([]string{"clicks", "orders"}[min(member, 1)])}
		}
	}
	inSmallGroup(t, twoTopics, func(t *testing.T, s *simulation) {
		for range 180 {
			s.feed(3)
			for _, st := range s.snapshot() {
				if st.reader != nil {
					require.Equal(t, st.topic == "clicks", st.reader == s.members[0])
				}
			}
		}
		assert.Greater(t, s.handovers(), 2, "the leader levels a topic that it does not read")
	})
}

func TestABacklogWithoutACommitCountsOnlyIfItIsReadFromTheStart(t *testing.T) {
	for name, test := range map[string]struct {
		start kgo.Offset
		moves bool
	}{
		"from the start": {kgo.NewOffset().AtStart(), true},
		"from the end":   {kgo.NewOffset().AtEnd(), false},
	} {
		t.Run(name, func(t *testing.T) {
			inSmallGroup(t, func(sc *scenario) {
				*sc = evenGroup(2, 4)
				sc.memberOpts = func(int) []kgo.Opt {
					return []kgo.Opt{kgo.ConsumeStartOffset(test.start), kgo.FetchMaxPartitionBytes(1 << 20)}
				}
			}, func(t *testing.T, s *simulation) {
				time.Sleep(10 * time.Second)
				// The backlog is there before the first sample that counts.
				blind := s.FailPartition("orders", 0, kerr.TopicAuthorizationFailed, kmsg.ListOffsets)
				// One fetch holds all of a partition, so the other waits uncommitted.
				owned := s.Kfake().GroupInfo(groupID).Members[0].Assignment["orders"]
				for _, partition := range owned {
					workload.Send(t, s.producer, "orders", partition, 600)
				}
				time.Sleep(time.Minute)
				blind.Undo()
				time.Sleep(time.Minute)
				assert.Equal(t, test.moves, s.status().Moves > 0)
			})
		})
	}
}

func TestACalmMembershipChangeEvensTheCounts(t *testing.T) {
	oneSlow := func(sc *scenario) { *sc = evenGroup(3, 12); sc.speeds[1] = 0.3 }
	inSmallGroup(t, oneSlow, func(t *testing.T, s *simulation) {
		s.feedFor(2, 180)
		s.feedUntil(0.5, level.CaughtUp)
		leveled := s.counts()
		require.Less(t, leveled[1], 4)

		s.members[0].ForceRebalance()
		s.feedFor(0.5, 60)
		assert.Equal(t, leveled, s.counts(), "the same members keep what they have")

		s.join(1)
		s.feedFor(0.5, 60)
		assert.Equal(t, []int{3, 3, 3, 3}, s.counts())
	})
}

func TestLevelingAtFullRateRaisesNoStorm(t *testing.T) {
	t.Run("1 s per poll", func(t *testing.T) { levelAtFullRate(t, func(*scenario) {}) })
	t.Run("5 s per poll", func(t *testing.T) { levelAtFullRate(t, slowPolls) })
}

func levelAtFullRate(t *testing.T, polls func(*scenario)) {
	workload.OneIn(t, 8)
	inSmallGroup(t, func(sc *scenario) { polls(sc); sc.monitored = true }, func(t *testing.T, s *simulation) {
		for range 20 * 6 {
			s.feedFor(overload, 10)
			for _, finding := range s.Monitor.Report().Findings {
				require.NotEqualValues(t, "rebalance_storm", finding.Code, finding.Message)
			}
		}
		// How many of the 40 that fit in 20 min are worth making varies. A storm is
		// over 40 episodes, which these would be if their rounds were counted apart.
		assert.Greater(t, 2*s.status().Rebalances, 50)
	})
}

func (s *simulation) handovers() (total int) {
	for _, st := range s.snapshot() {
		total += st.handovers
	}
	return total
}

// counts returns how many partitions each member was the last to read.
func (s *simulation) counts() []int {
	counts := make([]int, len(s.members))
	for _, st := range s.snapshot() {
		counts[slices.Index(s.members, st.reader)]++
	}
	return counts
}

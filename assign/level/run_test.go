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
	"example.com/kmon/internal/task"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/kmontest"
)

// With 4 members on 5 partitions, this load is too much for the one that holds
// two, however often they move.
const overload = 4

func inSmallGroup(t *testing.T, change func(*scenario), test func(*testing.T, *simulation)) {
	t.Parallel()
	kmontest.Virtual(t, func(t *testing.T) { test(t, newSimulation(t, evenGroup(4, 5).with(change), true)) })
}

func unchanged(*scenario) {}

func TestItReportsWhatItDoesAndWhyNot(t *testing.T) {
	inSmallGroup(t, unchanged, func(t *testing.T, s *simulation) {
		leader := s.members[0]
		group := metrics.KeyGroup.String(groupID)
		holding := func(reason level.Hold, members float64) {
			s.RequireMetric(metrics.LevelHolding.Name, members, group, metrics.KeyHold.String(string(reason)))
		}
		s.produceUntil(1, level.CaughtUp)
		holding(level.CaughtUp, 1)
		holding(level.NotLeader, 3)
		s.RequireMetric(metrics.LevelRebalances.Name, 0, group)
		assert.False(t, s.HasMetric(metrics.LevelGain.Name))

		s.produceUntil(overload, level.Rebalancing)
		s.produceUntil(overload, level.CoolingDown)
		s.produceFor(overload, 15)
		status := leader.balancer.Status()
		assert.Equal(t, 1, status.Rebalances)
		assert.Equal(t, s.ownerChanges(), status.Moves)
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

func TestItMovesNothingWhileSamplesFail(t *testing.T) {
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
			inSmallGroup(t, unchanged, func(t *testing.T, s *simulation) {
				s.produceFor(1, 20)
				fault := test.stage(s)
				s.produceFor(overload, 120)
				assert.Equal(t, level.Status{Hold: level.SampleFailed, Cause: test.cause}, s.members[0].balancer.Status())

				fault.Undo()
				s.produceFor(overload, 60)
				assert.Positive(t, s.status().Rebalances)
			})
		})
	}
}

func TestASlowRoundStopsLevelingUntilCaughtUp(t *testing.T) {
	// The members' polls delay the first rebalance by over half the timeout, but not by
	// all of it. An eviction could make a member the leader that has not seen the delay.
	var leader atomic.Pointer[level.Balancer]
	delayFirstRebalance := func(sc *scenario) {
		sc.afterPoll = func(ctx context.Context) {
			if lv := leader.Load(); lv != nil && lv.Status().Rebalances == 1 {
				task.Sleep(ctx, time.Until(lv.Status().LastRebalance.Add(40*time.Second)))
			}
		}
	}
	inSmallGroup(t, delayFirstRebalance, func(t *testing.T, s *simulation) {
		leader.Store(s.members[0].balancer)
		s.produceUntil(overload, level.SlowRebalance)
		s.produceFor(overload, 90)
		s.produceUntil(1, level.CaughtUp)
		assert.Equal(t, 1, s.status().Rebalances)

		s.produceFor(overload, 120)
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

		s.produceFor(overload, 180)
		assert.Greater(t, s.ownerChanges(), 2)
		assert.Zero(t, s.repeated)
		assert.Positive(t, sideDials[0].Load())
		assert.Zero(t, sideDials[1].Load())
	})
}

func TestMovesRespectSubscriptions(t *testing.T) {
	twoTopics := func(sc *scenario) {
		sc.partitions = slices.Concat(partitionsOf("clicks", 2, recordCost, 0.05), partitionsOf("orders", 4, recordCost, 0.95))
		sc.memberOpts = func(member int) []kgo.Opt {
			if member == 0 {
				return []kgo.Opt{kgo.ConsumeTopics("clicks")}
			}
			return []kgo.Opt{kgo.ConsumeTopics("orders")}
		}
	}
	inSmallGroup(t, twoTopics, func(t *testing.T, s *simulation) {
		for range 180 {
			s.produce(3)
			for _, part := range s.snapshot() {
				if part.reader != nil {
					require.Equal(t, part.topic == "clicks", part.reader == s.members[0])
				}
			}
		}
		assert.Greater(t, s.ownerChanges(), 2, "the leader levels a topic that it does not read")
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
				samplesFail := s.FailPartition("orders", 0, kerr.TopicAuthorizationFailed, kmsg.ListOffsets)
				// One fetch holds all of a partition, so the other waits uncommitted.
				owned := s.Kfake().GroupInfo(groupID).Members[0].Assignment["orders"]
				for _, partition := range owned {
					workload.Send(t, s.producer, "orders", partition, 600)
				}
				time.Sleep(time.Minute)
				samplesFail.Undo()
				time.Sleep(time.Minute)
				assert.Equal(t, test.moves, s.status().Moves > 0)
			})
		})
	}
}

func TestAMembershipChangeWithoutLagEvensTheCounts(t *testing.T) {
	oneSlow := func(sc *scenario) {
		*sc = evenGroup(3, 12)
		sc.speeds[1] = 0.3
	}
	inSmallGroup(t, oneSlow, func(t *testing.T, s *simulation) {
		s.produceFor(2, 180)
		s.produceUntil(0.5, level.CaughtUp)
		leveled := s.counts()
		require.Less(t, leveled[1], 4)

		s.members[0].ForceRebalance()
		s.produceFor(0.5, 60)
		assert.Equal(t, leveled, s.counts(), "the same members keep what they have")

		s.join(1)
		s.produceFor(0.5, 60)
		assert.Equal(t, []int{3, 3, 3, 3}, s.counts())
	})
}

func TestLevelingAtFullRateRaisesNoStorm(t *testing.T) {
	t.Run("1 s per poll", func(t *testing.T) { levelAtFullRate(t, func(*scenario) {}) })
	t.Run("5 s per poll", func(t *testing.T) { levelAtFullRate(t, slowPolls) })
}

func levelAtFullRate(t *testing.T, polls func(*scenario)) {
	workload.OneIn(t, 8)
	monitored := func(sc *scenario) {
		polls(sc)
		sc.monitored = true
	}
	inSmallGroup(t, monitored, func(t *testing.T, s *simulation) {
		for range 20 * 6 {
			s.produceFor(overload, 10)
			for _, finding := range s.Monitor.Report().Findings {
				require.NotEqualValues(t, "rebalance_storm", finding.Code, finding.Message)
			}
		}
		// At most 40 leveling rebalances fit in 20 min, and how many are worthwhile varies.
		// A storm is over 40 rebalances, which these would be if each round were counted.
		assert.Greater(t, 2*s.status().Rebalances, 50)
	})
}

func (s *simulation) ownerChanges() (total int) {
	for _, part := range s.snapshot() {
		total += part.ownerChanges
	}
	return total
}

// counts returns how many partitions each member was the last to read.
func (s *simulation) counts() []int {
	counts := make([]int, len(s.members))
	for _, part := range s.snapshot() {
		counts[slices.Index(s.members, part.reader)]++
	}
	return counts
}

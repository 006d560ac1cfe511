//go:build synctests

package level_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/assign/level"
	"example.com/kmon/internal/test/workload"
)

// A variant is one case of a comparison.
type variant struct {
	name       string
	comparison comparison
	change     func(*comparison)
}

func runVariants(t *testing.T, variants []variant, check func(t *testing.T, leveled, fair comparisonResult)) {
	for _, v := range variants {
		t.Run(v.name, func(t *testing.T) {
			workload.OneIn(t, 8)
			t.Parallel()
			v.change(&v.comparison)
			leveled, fair := v.comparison.compare(t)
			check(t, leveled, fair)
		})
	}
}

func withConfigs(config func(int) memberConfig) func(*comparison) {
	return func(c *comparison) { c.configOf = config }
}

func TestLongPollsGetNobodyEvicted(t *testing.T) {
	unbounded := memberConfig{pollsUnbounded: true}
	runVariants(t, []variant{
		{"all members", burst(), withConfigs(everyone(unbounded))},
		{"polls that grow slowly", longPeak(), withConfigs(everyone(unbounded))},
		{"one follower", burst(), withConfigs(only(2, unbounded))},
		{"followers on Fair", burst(), withConfigs(followers(memberConfig{pollsUnbounded: true, plainFair: true}))},
		{"followers on Fair whose polls grow slowly", longPeak(), withConfigs(followers(memberConfig{pollsUnbounded: true, plainFair: true}))},
		{"autocommit without marks", burst(), withConfigs(only(2, memberConfig{pollsUnbounded: true, commits: autocommitsPolls}))},
		{"a commit after each poll", burst(), withConfigs(only(2, memberConfig{pollsUnbounded: true, commits: commitsAfterEachPoll}))},
		{"a commit after each record", burst(), withConfigs(only(2, memberConfig{pollsUnbounded: true, commits: commitsEachRecord}))},
		{"a bound that is too high", burst(), func(c *comparison) { c.pollRecords = 1500 }},
		{"a new leader", burst(), func(c *comparison) {
			c.speeds = append(c.speeds, 1)
			c.configOf = everyone(unbounded)
			c.eachSecond = func(s *simulation, second int) {
				if second == peakStart-10 {
					s.leave(s.members[0])
				}
			}
		}},
		{"a newcomer to a group that is being leveled", burst(), func(c *comparison) {
			c.partitions = partitionsOf("orders", 7, comparisonCost, 1)
			c.configOf = only(4, unbounded)
			c.eachSecond = func(s *simulation, second int) {
				if second == peakStart+100 {
					s.join(1, s.memberOpts(4)...)
				}
			}
		}},
		{"a reset to the end and a quiet topic", burst(), func(c *comparison) {
			c.configOf = everyone(unbounded)
			c.partitions = slices.Concat(c.partitions, partitionsOf("refunds", 4, comparisonCost, 0.001))
			c.memberOpts = func(int) []kgo.Opt { return []kgo.Opt{kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd())} }
		}},
	}, func(t *testing.T, leveled, fair comparisonResult) {
		require.Greater(t, leveled.longestPoll, rebalanceTimeout, "no poll was long enough for an eviction")
		assertSafe(t, fair)
		assertSafe(t, leveled)
		assertNoSlower(t, leveled, fair)
		assert.True(t, leveled.holds[level.MayTimeOut] || leveled.holds[level.SlowRebalance], "%v", leveled.holds)
	})
}

// Fair hands out the partitions of a member that leaves in one round. Placing by
// load may need a second, which must not find them in a long poll.
func TestPlacingByLoadGetsNobodyEvicted(t *testing.T) {
	runVariants(t, []variant{
		{"a member leaves", burst(), func(c *comparison) {
			// Until it leaves, the member on Fair keeps the leader from leveling.
			c.configOf = func(member int) memberConfig {
				return memberConfig{plainFair: member == 2, pollsUnbounded: member == 3}
			}
			c.partitions = partitionsOf("orders", 8, comparisonCost, 0)
			c.peakSeconds = 1
			c.peakLoad = 0
			c.eachSecond = func(s *simulation, second int) {
				switch second {
				case 0:
					for member, records := range []int{6000, 2000, 1500} {
						for _, partition := range s.ownedBy(member) {
							s.send(partition, records)
						}
					}
				case 45:
					s.leave(s.members[2])
					s.WaitSettled(groupID, 3)
					if lv := s.members[0].balancer; lv != nil {
						require.Zero(s.t, lv.Status().Rebalances)
						require.Len(s.t, s.ownedBy(0), 1, "Fair would have revoked nothing")
					}
				}
			}
		}},
	}, func(t *testing.T, leveled, fair comparisonResult) {
		require.Greater(t, leveled.longestPoll, rebalanceTimeout, "no poll was long enough for an eviction")
		assertSafe(t, fair)
		assertSafe(t, leveled)
		assertNoSlower(t, leveled, fair)
	})
}

func TestShortPollsAreLeveledHoweverSuddenTheBacklog(t *testing.T) {
	runVariants(t, []variant{
		{"marks", burst(), func(*comparison) {}},
		{"a commit after each poll", burst(), withConfigs(everyone(memberConfig{commits: commitsAfterEachPoll}))},
		{"rare commits", burst(), func(c *comparison) {
			c.memberOpts = func(int) []kgo.Opt { return []kgo.Opt{kgo.AutoCommitInterval(rebalanceTimeout / 2)} }
		}},
		{"unbounded polls of small fetches", longPeak(), func(c *comparison) {
			c.configOf = everyone(memberConfig{pollsUnbounded: true})
			c.memberOpts = func(int) []kgo.Opt { return []kgo.Opt{kgo.FetchMaxPartitionBytes(fetchBytes)} }
		}},
		{"a revoke callback that commits only what it loses", burst(), func(c *comparison) {
			c.memberOpts = func(int) []kgo.Opt { return []kgo.Opt{kgo.OnPartitionsRevoked(commitLost)} }
		}},
	}, func(t *testing.T, leveled, fair comparisonResult) {
		assertSafe(t, leveled)
		assertFaster(t, leveled, fair)
		assert.NotContains(t, leveled.holds, level.RevokeUncommitted)
	})
}

func commitLost(ctx context.Context, cl *kgo.Client, lost map[string][]int32) {
	offsets := map[string]map[int32]kgo.EpochOffset{}
	for topic, marks := range cl.MarkedOffsets() {
		for partition, mark := range marks {
			if !slices.Contains(lost[topic], partition) {
				continue
			}
			if offsets[topic] == nil {
				offsets[topic] = map[int32]kgo.EpochOffset{}
			}
			offsets[topic][partition] = mark
		}
	}
	cl.CommitOffsetsSync(ctx, offsets, nil)
}

// withPausedTopic adds a topic of 60,000 records that all members have paused. The
// records are produced in second fillAt.
func withPausedTopic(partitions int32, fillAt int) func(*comparison) {
	return func(c *comparison) {
		c.partitions = slices.Concat(c.partitions, partitionsOf("retries", int(partitions), comparisonCost, 0))
		eachSecond := c.eachSecond
		c.eachSecond = func(s *simulation, second int) {
			if eachSecond != nil {
				eachSecond(s, second)
			}
			for _, m := range s.members {
				m.PauseFetchTopics("retries")
			}
			if second == fillAt {
				for p := range partitions {
					workload.Send(s.t, s.producer, "retries", p, 60_000/int(partitions))
				}
			}
			for _, part := range s.snapshot() {
				require.False(s.t, part.topic == "retries" && part.consumed > 0, "the paused topic was read")
			}
		}
	}
}

// evenPeak overloads all members alike, so that no balancer can beat Fair.
func evenPeak() comparison {
	c := longPeak()
	c.partitions = partitionsOf("orders", 8, comparisonCost, 1)
	return c
}

func TestAPausedBacklogIsNotWork(t *testing.T) {
	runVariants(t, []variant{
		{"a topic", evenPeak(), withPausedTopic(2, 1)},
		{"a topic that fills during the peak", evenPeak(), withPausedTopic(2, peakStart+100)},
		{"followers on Fair", evenPeak(), func(c *comparison) {
			c.configOf = followers(memberConfig{plainFair: true})
			withPausedTopic(2, 1)(c)
		}},
		{"the leader is replaced", evenPeak(), func(c *comparison) {
			c.eachSecond = func(s *simulation, second int) {
				if second == peakStart+100 {
					s.leave(s.members[0])
					s.join(1, s.memberOpts(4)...)
				}
			}
			withPausedTopic(2, 1)(c)
		}},
		{"a member joins", evenPeak(), func(c *comparison) {
			c.speeds = c.speeds[:3]
			c.eachSecond = func(s *simulation, second int) {
				if second == peakStart+60 {
					s.join(1, s.memberOpts(3)...)
				}
			}
			withPausedTopic(14, 1)(c)
		}},
		{"one partition", evenPeak(), func(c *comparison) {
			c.partitions = append(c.partitions, simPartition{topic: "orders", partition: 8, cost: comparisonCost})
			c.eachSecond = func(s *simulation, second int) {
				for _, m := range s.members {
					m.PauseFetchPartitions(map[string][]int32{"orders": {8}})
				}
				if second == 1 {
					workload.Send(s.t, s.producer, "orders", 8, 60_000)
				}
			}
		}},
		{"partitions that only others read", longPeak(), func(c *comparison) {
			c.eachSecond = func(s *simulation, second int) {
				if second == peakStart-10 {
					pauseWhatOthersRead(s)
				}
			}
		}},
	}, func(t *testing.T, leveled, fair comparisonResult) {
		assertSafe(t, leveled)
		assertNoSlower(t, leveled, fair)
	})
}

func pauseWhatOthersRead(s *simulation) {
	for _, part := range s.snapshot() {
		require.NotNil(s.t, part.reader)
		for _, m := range s.members {
			if m != part.reader {
				m.PauseFetchPartitions(map[string][]int32{part.topic: {part.partition}})
			}
		}
	}
}

func TestOtherTopicsAreLeveledBesideAPausedTopic(t *testing.T) {
	runVariants(t, []variant{
		{"a long peak", longPeak(), withPausedTopic(4, 1)},
	}, func(t *testing.T, leveled, fair comparisonResult) {
		assertSafe(t, leveled)
		assertFaster(t, leveled, fair)
	})
}

// oneExtraPartition has one partition too many, which leveling would move every 30 s.
// A member that does not commit on revoke is therefore sure to lose a partition.
func oneExtraPartition() comparison {
	c := longPeak()
	c.partitions = partitionsOf("orders", 5, comparisonCost, 1)
	c.peakSeconds = 900
	c.peakLoad = 4
	c.memberOpts = func(int) []kgo.Opt { return []kgo.Opt{kgo.FetchMaxPartitionBytes(fetchBytes)} }
	return c
}

// smallBacklogs keeps the backlogs small enough to level without the members' notes.
func smallBacklogs() comparison {
	c := oneExtraPartition()
	c.peakLoad = 3.2
	return c
}

// revokeWithoutCommit gives some members a revoke callback that does nothing.
func revokeWithoutCommit(members ...int) func(*comparison) {
	return func(c *comparison) {
		c.memberOpts = func(member int) []kgo.Opt {
			opts := []kgo.Opt{kgo.FetchMaxPartitionBytes(fetchBytes)}
			if slices.Contains(members, member) {
				opts = append(opts, kgo.OnPartitionsRevoked(func(context.Context, *kgo.Client, map[string][]int32) {}))
			}
			return opts
		}
	}
}

func TestARevokeThatDoesNotCommitEndsLeveling(t *testing.T) {
	runVariants(t, []variant{
		{"all members", oneExtraPartition(), revokeWithoutCommit(0, 1, 2, 3)},
		{"two followers", oneExtraPartition(), revokeWithoutCommit(2, 3)},
		{"the leader leaves afterwards", oneExtraPartition(), func(c *comparison) {
			revokeWithoutCommit(1, 2, 3)(c)
			c.eachSecond = func(s *simulation, second int) {
				if second == peakStart+600 {
					if lv := s.members[0].balancer; lv != nil {
						require.Equal(s.t, level.RevokeUncommitted, lv.Status().Hold)
					}
					s.leave(s.members[0])
					s.join(1, s.memberOpts(4)...)
				}
			}
		}},
	}, func(t *testing.T, leveled, _ comparisonResult) {
		require.Positive(t, leveled.repeated, "no revoke left marks uncommitted")
		assert.Equal(t, 1, leveled.repeatingRounds)
		assert.Zero(t, leveled.evictions)
		assert.Zero(t, leveled.skipped)
		assert.Contains(t, leveled.holds, level.RevokeUncommitted)
	})
}

// The leader tests the revokes of members that make no report. An autocommit can
// spoil the test, and then a round repeats records.
func TestLevelingEndsIfFairMembersDoNotCommitOnRevoke(t *testing.T) {
	runVariants(t, []variant{
		{"all followers", smallBacklogs(), func(c *comparison) {
			revokeWithoutCommit(1, 2, 3)(c)
			c.configOf = followers(memberConfig{plainFair: true})
		}},
	}, func(t *testing.T, leveled, _ comparisonResult) {
		require.Positive(t, leveled.rebalances)
		assert.Contains(t, leveled.holds, level.RevokeUncommitted)
	})
}

func TestLevelingResumesWhenAFaultyStaticMemberRestarts(t *testing.T) {
	static := func(sc *scenario) {
		sc.memberOpts = func(member int) []kgo.Opt {
			opts := []kgo.Opt{kgo.InstanceID(fmt.Sprint("pod-", member))}
			if member > 0 {
				opts = append(opts, kgo.OnPartitionsRevoked(func(context.Context, *kgo.Client, map[string][]int32) {}))
			}
			return opts
		}
	}
	inSmallGroup(t, static, func(t *testing.T, s *simulation) {
		s.produceUntil(overload, level.RevokeUncommitted)
		before := s.status().Rebalances
		s.produceFor(overload, 120)
		require.Equal(t, before, s.status().Rebalances)

		for member := 1; member < 4; member++ {
			s.leave(s.members[member])
		}
		s.produceFor(overload, 3)
		for member := 1; member < 4; member++ {
			s.join(1, kgo.InstanceID(fmt.Sprint("pod-", member)))
		}
		s.produceFor(overload, 120)
		assert.Greater(t, s.status().Rebalances, before)
	})
}

func TestAMemberThatHangsIsNotEvictedByLeveling(t *testing.T) {
	inSmallGroup(t, unchanged, func(t *testing.T, s *simulation) {
		s.produceUntil(overload, level.Rebalancing)
		s.produceUntil(overload, level.CoolingDown)
		s.WaitSettled(groupID, 4)
		hung := s.members[1]
		if len(s.ownedBy(1)) > 1 { // then nobody else would be behind
			hung = s.members[2]
		}
		hung.loop.Stop()
		s.produceFor(overload, 3)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.Positive(t, hung.PollRecords(ctx, 1).NumRecords())
		defer hung.AllowRebalance()

		s.produceFor(overload, 300)
		assert.Equal(t, level.MayTimeOut, s.members[0].balancer.Status().Hold)
		assert.Equal(t, 1, s.status().Rebalances)
		assert.Len(t, s.Kfake().GroupInfo(groupID).Members, 4)
	})
}

func TestMembersWithoutNotesAreLeveledRepeatedly(t *testing.T) {
	runVariants(t, []variant{
		{"followers on Fair", smallBacklogs(), withConfigs(followers(memberConfig{plainFair: true}))},
		{"a commit after each record", smallBacklogs(), withConfigs(everyone(memberConfig{commits: commitsEachRecord}))},
	}, func(t *testing.T, leveled, fair comparisonResult) {
		assertSafe(t, leveled)
		assertFaster(t, leveled, fair)
		assert.NotContains(t, leveled.holds, level.RevokeUncommitted)
	})
}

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

// A variant is one case of a kind of trial.
type variant struct {
	name   string
	trial  trial
	change func(*trial)
}

func runVariants(t *testing.T, variants []variant, check func(t *testing.T, leveled, fair result)) {
	for _, v := range variants {
		t.Run(v.name, func(t *testing.T) {
			workload.OneIn(t, 8)
			t.Parallel()
			v.change(&v.trial)
			leveled, fair := v.trial.compare(t)
			check(t, leveled, fair)
		})
	}
}

func withHabits(h func(int) habits) func(*trial) { return func(tr *trial) { tr.habits = h } }

func TestLongPollsGetNobodyEvicted(t *testing.T) {
	unbounded := habits{pollsUnbounded: true}
	runVariants(t, []variant{
		{"all members", burst(), withHabits(everyone(unbounded))},
		{"polls that grow slowly", longPeak(), withHabits(everyone(unbounded))},
		{"one follower", burst(), withHabits(only(2, unbounded))},
		{"followers on Fair", burst(), withHabits(followers(habits{pollsUnbounded: true, plainFair: true}))},
		{"followers on Fair whose polls grow slowly", longPeak(), withHabits(followers(habits{pollsUnbounded: true, plainFair: true}))},
		{"autocommit without marks", burst(), withHabits(only(2, habits{pollsUnbounded: true, commits: autocommitsPolls}))},
		{"a commit after each poll", burst(), withHabits(only(2, habits{pollsUnbounded: true, commits: commitsAfterEachPoll}))},
		{"a commit after each record", burst(), withHabits(only(2, habits{pollsUnbounded: true, commits: commitsEachRecord}))},
		{"a bound that is too high", burst(), func(tr *trial) { tr.pollRecords = 1500 }},
		{"a new leader", burst(), func(tr *trial) {
			tr.speeds = append(tr.speeds, 1)
			tr.habits = everyone(unbounded)
			tr.script = func(s *simulation, second int) {
				if second == peakStart-10 {
					s.leave(s.members[0])
				}
			}
		}},
		{"a newcomer to a group that is being leveled", burst(), func(tr *trial) {
			tr.streams = streamsOf("orders", 7, trialCost, 1)
			tr.habits = only(4, unbounded)
			tr.script = func(s *simulation, second int) {
				if second == peakStart+100 {
					s.join(1, s.memberOpts(4)...)
				}
			}
		}},
		{"a reset to the end and a quiet topic", burst(), func(tr *trial) {
			tr.habits = everyone(unbounded)
			tr.streams = slices.Concat(tr.streams, streamsOf("refunds", 4, trialCost, 0.001))
			tr.memberOpts = func(int) []kgo.Opt { return []kgo.Opt{kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd())} }
		}},
	}, func(t *testing.T, leveled, fair result) {
		require.Greater(t, leveled.longestPoll, rebalanceTimeout, "no poll was long enough for an eviction")
		assertHarmless(t, fair)
		assertHarmless(t, leveled)
		assertNoSlower(t, leveled, fair)
		assert.True(t, leveled.holds[level.MayTimeOut] || leveled.holds[level.SlowRebalance], "%v", leveled.holds)
	})
}

// Fair hands out the partitions of a member that leaves in one round. Placing by
// load may need a second, which must not find them in a long poll.
func TestPlacingByLoadGetsNobodyEvicted(t *testing.T) {
	runVariants(t, []variant{
		{"a member leaves", burst(), func(tr *trial) {
			// Until it leaves, the member on Fair keeps the leader from leveling.
			tr.habits = func(member int) habits { return habits{plainFair: member == 2, pollsUnbounded: member == 3} }
			tr.streams = streamsOf("orders", 8, trialCost, 0)
			tr.peakSeconds = 1
			tr.peakLoad = 0
			tr.script = func(s *simulation, second int) {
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
	}, func(t *testing.T, leveled, fair result) {
		require.Greater(t, leveled.longestPoll, rebalanceTimeout, "no poll was long enough for an eviction")
		assertHarmless(t, fair)
		assertHarmless(t, leveled)
		assertNoSlower(t, leveled, fair)
	})
}

func TestShortPollsAreLeveledHoweverSuddenTheBacklog(t *testing.T) {
	runVariants(t, []variant{
		{"marks", burst(), func(*trial) {}},
		{"a commit after each poll", burst(), withHabits(everyone(habits{commits: commitsAfterEachPoll}))},
		{"rare commits", burst(), func(tr *trial) {
			tr.memberOpts = func(int) []kgo.Opt { return []kgo.Opt{kgo.AutoCommitInterval(rebalanceTimeout / 2)} }
		}},
		{"unbounded polls of small fetches", longPeak(), func(tr *trial) {
			tr.habits = everyone(habits{pollsUnbounded: true})
			tr.memberOpts = func(int) []kgo.Opt { return []kgo.Opt{kgo.FetchMaxPartitionBytes(fetchBytes)} }
		}},
		{"a revoke callback that commits only what it loses", burst(), func(tr *trial) {
			tr.memberOpts = func(int) []kgo.Opt { return []kgo.Opt{kgo.OnPartitionsRevoked(commitLost)} }
		}},
	}, func(t *testing.T, leveled, fair result) {
		assertHarmless(t, leveled)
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

// withPausedTopic adds a topic of 60,000 records that all members have paused.
func withPausedTopic(partitions int32, at int) func(*trial) {
	return func(tr *trial) {
		tr.streams = slices.Concat(tr.streams, streamsOf("retries", int(partitions), trialCost, 0))
		script := tr.script
		tr.script = func(s *simulation, second int) {
			if script != nil {
				script(s, second)
			}
			for _, m := range s.members {
				m.PauseFetchTopics("retries")
			}
			if second == at {
				for p := range partitions {
					workload.Send(s.t, s.producer, "retries", p, 60_000/int(partitions))
				}
			}
			for _, st := range s.snapshot() {
				require.False(s.t, st.topic == "retries" && st.consumed > 0, "the paused topic was read")
			}
		}
	}
}

// evenPeak overloads all members alike, so that no balancer can beat Fair.
func evenPeak() trial {
	tr := longPeak()
	tr.streams = streamsOf("orders", 8, trialCost, 1)
	return tr
}

func TestAPausedBacklogIsNotWork(t *testing.T) {
	runVariants(t, []variant{
		{"a topic", evenPeak(), withPausedTopic(2, 1)},
		{"a topic that fills during the peak", evenPeak(), withPausedTopic(2, peakStart+100)},
		{"followers on Fair", evenPeak(), func(tr *trial) {
			tr.habits = followers(habits{plainFair: true})
			withPausedTopic(2, 1)(tr)
		}},
		{"the leader is replaced", evenPeak(), func(tr *trial) {
			tr.script = func(s *simulation, second int) {
				if second == peakStart+100 {
					s.leave(s.members[0])
					s.join(1, s.memberOpts(4)...)
				}
			}
			withPausedTopic(2, 1)(tr)
		}},
		{"a member joins", evenPeak(), func(tr *trial) {
			tr.speeds = tr.speeds[:3]
			tr.script = func(s *simulation, second int) {
				if second == peakStart+60 {
					s.join(1, s.memberOpts(3)...)
				}
			}
			withPausedTopic(14, 1)(tr)
		}},
		{"one partition", evenPeak(), func(tr *trial) {
			tr.streams = append(tr.streams, stream{topic: "orders", partition: 8, cost: trialCost})
			tr.script = func(s *simulation, second int) {
				for _, m := range s.members {
					m.PauseFetchPartitions(map[string][]int32{"orders": {8}})
				}
				if second == 1 {
					workload.Send(s.t, s.producer, "orders", 8, 60_000)
				}
			}
		}},
		{"partitions that only others read", longPeak(), func(tr *trial) {
			tr.script = func(s *simulation, second int) {
				if second == peakStart-10 {
					pauseWhatOthersRead(s)
				}
			}
		}},
	}, func(t *testing.T, leveled, fair result) {
		assertHarmless(t, leveled)
		assertNoSlower(t, leveled, fair)
	})
}

func pauseWhatOthersRead(s *simulation) {
	for _, st := range s.snapshot() {
		require.NotNil(s.t, st.reader)
		for _, m := range s.members {
			if m != st.reader {
				m.PauseFetchPartitions(map[string][]int32{st.topic: {st.partition}})
			}
		}
	}
}

func TestTheRestIsLeveledBesideAPausedTopic(t *testing.T) {
	runVariants(t, []variant{
		{"a long peak", longPeak(), withPausedTopic(4, 1)},
	}, func(t *testing.T, leveled, fair result) {
		assertHarmless(t, leveled)
		assertFaster(t, leveled, fair)
	})
}

// restless has one partition too many, which leveling would pass on every 30 s.
// A member with a bad habit is therefore sure to lose a partition.
func restless() trial {
	tr := longPeak()
	tr.streams = streamsOf("orders", 5, trialCost, 1)
	tr.peakSeconds = 900
	tr.peakLoad = 4
	tr.memberOpts = func(int) []kgo.Opt { return []kgo.Opt{kgo.FetchMaxPartitionBytes(fetchBytes)} }
	return tr
}

// gentle keeps the backlogs small enough to level without the members' notes.
func gentle() trial {
	tr := restless()
	tr.peakLoad = 3.2
	return tr
}

func onlyLogs(members ...int) func(*trial) {
	return func(tr *trial) {
		tr.memberOpts = func(member int) []kgo.Opt {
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
		{"all members", restless(), onlyLogs(0, 1, 2, 3)},
		{"two followers", restless(), onlyLogs(2, 3)},
		{"the leader leaves afterwards", restless(), func(tr *trial) {
			onlyLogs(1, 2, 3)(tr)
			tr.script = func(s *simulation, second int) {
				if second == peakStart+600 {
					if lv := s.members[0].balancer; lv != nil {
						require.Equal(s.t, level.RevokeUncommitted, lv.Status().Hold)
					}
					s.leave(s.members[0])
					s.join(1, s.memberOpts(4)...)
				}
			}
		}},
	}, func(t *testing.T, leveled, _ result) {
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
		{"all followers", gentle(), func(tr *trial) {
			onlyLogs(1, 2, 3)(tr)
			tr.habits = followers(habits{plainFair: true})
		}},
	}, func(t *testing.T, leveled, _ result) {
		require.Positive(t, leveled.rebalances)
		assert.Contains(t, leveled.holds, level.RevokeUncommitted)
	})
}

func TestAMendedStaticMemberLetsLevelingGoOn(t *testing.T) {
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
		s.feedUntil(overload, level.RevokeUncommitted)
		before := s.status().Rebalances
		s.feedFor(overload, 120)
		require.Equal(t, before, s.status().Rebalances)

		for member := 1; member < 4; member++ {
			s.leave(s.members[member])
		}
		s.feedFor(overload, 3)
		for member := 1; member < 4; member++ {
			s.join(1, kgo.InstanceID(fmt.Sprint("pod-", member)))
		}
		s.feedFor(overload, 120)
		assert.Greater(t, s.status().Rebalances, before)
	})
}

func TestAMemberThatHangsIsNotEvictedByLeveling(t *testing.T) {
	inSmallGroup(t, asItIs, func(t *testing.T, s *simulation) {
		s.feedUntil(overload, level.Rebalancing)
		s.feedUntil(overload, level.CoolingDown)
		s.WaitSettled(groupID, 4)
		hung := s.members[1]
		if len(s.ownedBy(1)) > 1 { // then nobody else would be behind
			hung = s.members[2]
		}
		hung.loop.Stop()
		s.feedFor(overload, 3)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.Positive(t, hung.PollRecords(ctx, 1).NumRecords())
		defer hung.AllowRebalance()

		s.feedFor(overload, 300)
		assert.Equal(t, level.MayTimeOut, s.members[0].balancer.Status().Hold)
		assert.Equal(t, 1, s.status().Rebalances)
		assert.Len(t, s.Kfake().GroupInfo(groupID).Members, 4)
	})
}

func TestOtherHabitsAreLeveledRoundAfterRound(t *testing.T) {
	runVariants(t, []variant{
		{"followers on Fair", gentle(), withHabits(followers(habits{plainFair: true}))},
		{"a commit after each record", gentle(), withHabits(everyone(habits{commits: commitsEachRecord}))},
	}, func(t *testing.T, leveled, fair result) {
		assertHarmless(t, leveled)
		assertFaster(t, leveled, fair)
		assert.NotContains(t, leveled.holds, level.RevokeUncommitted)
	})
}

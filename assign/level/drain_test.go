//go:build synctests

package level_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/kmontest"
)

func TestDrainsNearTheIdealTime(t *testing.T) {
	for _, test := range []struct {
		name     string
		scenario scenario
		atMost   float64
		also     func(*testing.T, drainResult)
	}{
		{"100 on 130", evenGroup(100, 130), 1.15, nil},
		{"20 on 26", evenGroup(20, 26), 1.15, nil},
		{"skewed rates", evenGroup(20, 40).with(skewRates), 1.15, nil},
		{"unequal costs", evenGroup(20, 26).with(unequalCosts), 1.15, nil},
		{"the leader leaves", evenGroup(20, 26).with(leaderLeaves), 1.15, nil},
		{"unequal speeds", evenGroup(20, 26).with(unequalSpeeds), 1.25, nil},
		{"5 s per poll", evenGroup(20, 26).with(slowPolls), 1.25, nil},
		{"members join", evenGroup(20, 30).with(membersJoin), 1.25, nil},
		{"members restart", evenGroup(20, 26).with(membersRestart), 1.25, nil},
		{"static members restart", evenGroup(20, 26).with(staticMembersRestart), 1.25, nil},
		{"a hot partition", evenGroup(20, 26).with(hotPartition), 1.25, firstPartitionGetsItsOwnMember},
		{"an expensive partition", evenGroup(20, 26).with(expensivePartition), 1.25, firstPartitionGetsItsOwnMember},
		{"evenly overloaded", evenGroup(20, 40), 1.15, rebalancesRarely},
	} {
		t.Run(test.name, func(t *testing.T) {
			workload.OneIn(t, 8)
			t.Parallel()
			leveled := runLeveling(t, test.scenario)
			sticky := runSticky(t, test.scenario, leveled.longestWait)
			t.Logf("leveling %v; %d moves in %d rebalances; slowest start %.1f s",
				leveled, leveled.moves, len(leveled.rebalances), leveled.slowestStart.Seconds())
			t.Logf("sticky %v", sticky)

			assert.LessOrEqual(t, leveled.ratio(), test.atMost, "drain time over the ideal group's")
			assert.Zero(t, leveled.lost, "records lost")
			assert.Zero(t, leveled.repeated, "records repeated")
			assert.GreaterOrEqual(t, leveled.shortestGap, 30*time.Second, "between leveling rebalances")
			assert.Zero(t, leveled.lateGenerations, "rebalances once caught up")
			assert.LessOrEqual(t, leveled.slowestStart, 20*time.Second, "until a new member has work")
			assert.LessOrEqual(t, leveled.longestWait, sticky.longestWait*5/4, "longest wait")
			if test.also != nil {
				test.also(t, leveled)
			}
		})
	}
}

func TestAHealthyGroupNeverRebalances(t *testing.T) {
	for _, commitInterval := range []time.Duration{5 * time.Second, 30 * time.Second} {
		t.Run(fmt.Sprint("commits every ", commitInterval), func(t *testing.T) {
			workload.OneIn(t, 8)
			t.Parallel()
			kmontest.Virtual(t, func(t *testing.T) {
				sc := evenGroup(20, 26)
				sc.memberOpts = func(int) []kgo.Opt { return []kgo.Opt{kgo.AutoCommitInterval(commitInterval)} }
				s := newSimulation(t, sc, true)
				generation := s.Kfake().GroupInfo(groupID).Epoch

				s.produceFor(12, 900) // members with two partitions are 92% busy
				assert.Equal(t, generation, s.Kfake().GroupInfo(groupID).Epoch)
				assert.Zero(t, s.status().Rebalances)
				assert.EqualValues(t, "caught_up", s.members[0].balancer.Status().Hold)
			})
		})
	}
}

// skewRates makes the busiest partition seven times as busy as the quietest.
func skewRates(sc *scenario) {
	n := len(sc.partitions)
	for i := range sc.partitions {
		sc.partitions[i].share *= 0.25 + 1.5*float64(i)/float64(n-1)
	}
}

func unequalCosts(sc *scenario) {
	sc.partitions = slices.Concat(partitionsOf("clicks", 13, recordCost/4, 0.4), partitionsOf("orders", 13, recordCost*2, 0.6))
}

func unequalSpeeds(sc *scenario) {
	for i := range sc.speeds {
		sc.speeds[i] = 0.5 + float64(i)/float64(len(sc.speeds)-1)
	}
}

func slowPolls(sc *scenario) { sc.pollRecords = int(5 * time.Second / recordCost) }

func leaderLeaves(sc *scenario) {
	sc.eachSecond = func(s *simulation, second int) {
		if second == peakStart+200 {
			s.leave(s.members[0])
		}
	}
}

func membersJoin(sc *scenario) {
	sc.eachSecond = func(s *simulation, second int) {
		if slices.Contains([]int{100, 160, 161, 230}, second-peakStart) {
			s.join(1)
		}
	}
}

// membersRestart restarts a member every 40 s of the peak, the leader first.
func membersRestart(sc *scenario) {
	sc.eachSecond = func(s *simulation, second int) {
		if second < peakStart+40 || second >= peakEnd {
			return
		}
		intoPeak := second - peakStart
		m := s.members[intoPeak/40-1]
		switch intoPeak % 40 {
		case 0:
			s.leave(m)
		case 5:
			s.join(m.speed, m.opts...)
		}
	}
}

func staticMembersRestart(sc *scenario) {
	membersRestart(sc)
	sc.memberOpts = func(member int) []kgo.Opt { return []kgo.Opt{kgo.InstanceID(fmt.Sprint("pod-", member))} }
}

// hotPartition gives the first partition 1.44 members' work during the peak, and
// the others enough to overload the members that hold two.
func hotPartition(sc *scenario) {
	sc.peak = 0.9
	sc.partitions = partitionsOf("orders", len(sc.partitions), recordCost, 0.9*26/25)
	sc.partitions[0].share = 0.1 * 0.8
}

// expensivePartition gives it as much work, through costlier records instead of more of them.
func expensivePartition(sc *scenario) {
	hotPartition(sc)
	sc.partitions[0].cost = time.Duration(float64(recordCost) * sc.partitions[0].share / sc.partitions[1].share)
}

func firstPartitionGetsItsOwnMember(t *testing.T, r drainResult) {
	t.Logf("its owner changed %d times", r.partitions[0].ownerChanges)
	for _, other := range r.partitions[1:] {
		assert.NotSame(t, r.partitions[0].reader, other.reader, "partition %d shares its member", other.partition)
	}
	assert.Less(t, slices.Max(r.rebalances), peakEnd+r.idealDrain/2, "the moves stop long before it has drained")
}

func rebalancesRarely(t *testing.T, r drainResult) {
	assert.LessOrEqual(t, len(r.rebalances), 3)
}

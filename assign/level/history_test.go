package level

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/assign/internal/group"
	"example.com/kmon/internal/side"
)

// A fakeGroup is a history that is given made-up samples.
type fakeGroup struct {
	history
	last sample
}

func newFakeGroup(members int, topics map[string]int32, owners group.Plan) *fakeGroup {
	joined := &joinedGroup{Group: group.New(topics)}
	ids := map[memberKey]string{}
	for m := range members {
		id := fmt.Sprint(m)
		joined.keys = append(joined.keys, memberKey{memberID: id})
		joined.joins = append(joined.joins, kmsg.JoinGroupResponseMember{MemberID: id})
		joined.reports = append(joined.reports, joinReport{Version: joinReportVersion})
		ids[memberKey{memberID: id}] = id
	}
	first := sample{at: time.Unix(0, 0), joined: joined, owners: owners, memberIDs: ids, commits: offsets{}, ends: offsets{}}
	return &fakeGroup{last: first}
}

// run adds samples and returns the load. Between two samples, the log end and the
// commit of each partition advance by the given numbers of records.
func (g *fakeGroup) run(samples int, produced, committed []int64) *groupLoad {
	for range samples {
		g.last.at = g.last.at.Add(sampleInterval)
		g.last.commits = maps.Clone(g.last.commits)
		g.last.ends = maps.Clone(g.last.ends)
		for p, partition := range g.last.joined.allPartitions() {
			g.last.ends[partition] += produced[p]
			g.last.commits[partition] += committed[p]
		}
		g.add(g.last)
		g.estimateLoad()
	}
	return g.estimateLoad()
}

func memberOf(l *groupLoad, member int) memberLoad {
	return l.members[memberKey{memberID: fmt.Sprint(member)}]
}

func partitionA(index int32) side.Partition { return side.Partition{Topic: "a", Index: index} }

func TestRareCommitsAreNotLag(t *testing.T) {
	g := newFakeGroup(1, map[string]int32{"a": 1}, group.Plan{0})
	for range 5 {
		assert.False(t, g.run(5, []int64{100}, []int64{0}).anyBehind())
		assert.False(t, g.run(1, []int64{100}, []int64{600}).anyBehind())
	}
}

func TestATransactionMarkerIsNotLag(t *testing.T) {
	g := newFakeGroup(1, map[string]int32{"a": 1}, group.Plan{0})
	g.run(1, []int64{11}, []int64{0})
	g.run(5, []int64{0}, []int64{0})
	assert.False(t, g.run(1, []int64{0}, []int64{10}).anyBehind())
}

func TestLoadIsInSecondsOfWork(t *testing.T) {
	// Records of a take 0.1 s and those of b 0.5 s. The last member reads both.
	g := newFakeGroup(3, map[string]int32{"a": 2, "b": 2}, group.Plan{0, 2, 1, 2})
	l := g.run(20, []int64{100, 50, 20, 10}, []int64{50, 25, 10, 5})
	for m := range 3 {
		assert.True(t, memberOf(l, m).behind)
		assert.InDelta(t, 1, memberOf(l, m).speed, 0.01)
	}
	for _, partition := range []side.Partition{{Topic: "a"}, {Topic: "b"}} {
		assert.InEpsilon(t, 100, l.partitions[partition].backlog, 0.01)
		assert.InEpsilon(t, 2, l.partitions[partition].inflow, 0.01)
	}
}

func TestAMemberCountsAsSlowUntilTheSlownessFollowsAPartition(t *testing.T) {
	produced := []int64{200, 200, 200, 200, 200}
	for name, test := range map[string]struct {
		afterSwap  []int64
		firstSpeed float64
		costFactor float64
	}{
		"a slow member":          {[]int64{100, 25, 100, 100, 100}, 0.25, 1},
		"an expensive partition": {[]int64{25, 100, 100, 100, 100}, 1, 4},
	} {
		t.Run(name, func(t *testing.T) {
			g := newFakeGroup(5, map[string]int32{"a": 5}, group.Plan{0, 1, 2, 3, 4})
			l := g.run(20, produced, []int64{25, 100, 100, 100, 100})
			assert.InDelta(t, 0.25, memberOf(l, 0).speed/l.typicalSpeed, 0.01)

			g.last.owners = group.Plan{1, 0, 2, 3, 4}
			l = g.run(20, produced, test.afterSwap)
			assert.InDelta(t, test.firstSpeed, memberOf(l, 0).speed/l.typicalSpeed, 0.01)
			assert.InDelta(t, 1, memberOf(l, 1).speed/l.typicalSpeed, 0.01)
			assert.InDelta(t, test.costFactor, l.partitions[partitionA(0)].inflow/l.partitions[partitionA(2)].inflow, 0.05)
		})
	}
}

func TestOneUnaffectedFormerOwnerOnlyDelaysACostFactor(t *testing.T) {
	// Partition 1 is quiet, so member 0 is no longer busy once it has that one.
	produced := []int64{200, 0, 200, 200, 200, 200, 200}
	g := newFakeGroup(7, map[string]int32{"a": 7}, group.Plan{0, 1, 2, 3, 4, 5, 6})
	g.run(10, produced, []int64{100, 0, 100, 100, 100, 100, 100})
	factorAfter := func(owners group.Plan) float64 {
		g.last.owners = owners
		g.run(5, produced, []int64{25, 0, 100, 100, 100, 100, 100})
		return g.costs.factor(partitionA(0))
	}
	assert.EqualValues(t, 1, factorAfter(group.Plan{1, 0, 2, 3, 4, 5, 6}))
	assert.EqualValues(t, 1, factorAfter(group.Plan{2, 0, 1, 3, 4, 5, 6}))
	assert.InDelta(t, 4, factorAfter(group.Plan{3, 0, 1, 2, 4, 5, 6}), 0.2)
}

func TestAPartitionStaysExpensiveWhileOnlyItsOwnerIsBehind(t *testing.T) {
	produced, committed := []int64{110, 110, 110, 110, 110}, []int64{25, 100, 100, 100, 100}
	g := newFakeGroup(5, map[string]int32{"a": 5}, group.Plan{0, 1, 2, 3, 4})
	g.run(40, produced, committed)
	g.last.owners = group.Plan{1, 0, 2, 3, 4}
	g.run(20, produced, committed)
	require.InDelta(t, 4, g.costs.factor(partitionA(0)), 0.05)

	// The others catch up, and what remains of their busy periods makes them look as slow as the owner.
	produced = []int64{110, 0, 0, 0, 0}
	committed = []int64{25, 0, 0, 0, 0}
	g.run(1, produced, []int64{25, 600, 600, 600, 600})
	for key, member := range g.members {
		if key.memberID == "1" {
			continue
		}
		require.False(t, member.behind)
		for i := range member.busy {
			member.busy[i].duration *= 4
		}
	}
	g.run(2, produced, committed)
	assert.InDelta(t, 4, g.costs.factor(partitionA(0)), 0.05)
}

func TestMembersThatKeepUpAreNotRankedByTheirTraffic(t *testing.T) {
	// Member 0 is slow. Member 1 does twice the work of the rest, since it has two partitions.
	g := newFakeGroup(5, map[string]int32{"a": 6}, group.Plan{0, 1, 1, 2, 3, 4})
	l := g.run(10, []int64{100, 100, 100, 100, 100, 100}, []int64{50, 100, 100, 100, 100, 100})
	require.True(t, memberOf(l, 0).behind)
	require.False(t, memberOf(l, 1).behind)

	assert.Greater(t, memberOf(l, 1).speed, 3*memberOf(l, 0).speed)
	for m := 2; m < 5; m++ {
		assert.Equal(t, memberOf(l, 1).speed, memberOf(l, m).speed, "member %d", m)
	}
}

func TestAMemberThatStopsCommittingIsStalled(t *testing.T) {
	g := newFakeGroup(2, map[string]int32{"a": 2}, group.Plan{0, 1})
	g.run(10, []int64{20, 20}, []int64{10, 10})
	l := g.run(13, []int64{20, 20}, []int64{0, 10})
	assert.True(t, memberOf(l, 0).stalled)
	assert.False(t, memberOf(l, 1).stalled)
}

func TestAPartitionWithoutACommitStaysWhereItIs(t *testing.T) {
	g := newFakeGroup(1, map[string]int32{"a": 2}, group.Plan{0, 0})
	g.run(10, []int64{20, 20}, []int64{10, 0})
	delete(g.commits, partitionA(1))
	assert.False(t, g.estimateLoad().partitions[partitionA(0)].pinned)
	assert.True(t, g.estimateLoad().partitions[partitionA(1)].pinned)
}

func TestAGapInTheSamplesStartsAfresh(t *testing.T) {
	g := newFakeGroup(1, map[string]int32{"a": 1}, group.Plan{0})
	require.True(t, g.run(10, []int64{20}, []int64{10}).anyBehind())
	g.last.at = g.last.at.Add(staleAfter)
	assert.Nil(t, g.run(1, []int64{20}, []int64{10}))
}

func TestAnOutlierIsPinnedLongerAfterEachMove(t *testing.T) {
	g := newFakeGroup(2, map[string]int32{"a": 2}, group.Plan{0, 1})
	produced, committed := []int64{100, 10}, []int64{10, 10}
	l := g.run(10, produced, committed)
	for _, want := range []time.Duration{2 * time.Minute, 8 * time.Minute, 32 * time.Minute, 32 * time.Minute} {
		g.pinMovedOutliers(g.last, group.Plan{1, 0}, l)
		l = g.run(int(want/sampleInterval)-1, produced, committed)
		assert.True(t, l.partitions[partitionA(0)].pinned)
		assert.False(t, l.partitions[partitionA(1)].pinned)
		l = g.run(1, produced, committed)
		assert.False(t, l.partitions[partitionA(0)].pinned)
	}
}

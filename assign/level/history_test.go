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

// A script feeds a history with the samples of a made-up group.
type script struct {
	history
	last sample
}

func newScript(members int, topics map[string]int32, owners group.Plan) *script {
	r := &roster{Group: group.New(topics)}
	ids := map[memberKey]string{}
	for m := range members {
		id := fmt.Sprint(m)
		r.keys = append(r.keys, memberKey{id: id})
		r.joined = append(r.joined, kmsg.JoinGroupResponseMember{MemberID: id})
		r.reports = append(r.reports, report{Version: reportVersion})
		ids[memberKey{id: id}] = id
	}
	return &script{last: sample{at: time.Unix(0, 0), roster: r, owners: owners, ids: ids, commits: offsets{}, ends: offsets{}}}
}

// run adds samples, between which each partition grows and is committed by so many records.
func (s *script) run(samples int, produced, committed []int64) *load {
	for range samples {
		s.last.at, s.last.commits, s.last.ends = s.last.at.Add(sampleInterval), maps.Clone(s.last.commits), maps.Clone(s.last.ends)
		for p, name := range s.last.roster.partitions() {
			s.last.ends[name] += produced[p]
			s.last.commits[name] += committed[p]
		}
		s.add(s.last)
		s.load()
	}
	return s.load()
}

func memberOf(l *load, member int) memberLoad { return l.members[memberKey{id: fmt.Sprint(member)}] }

func partitionA(index int32) side.Partition { return side.Partition{Topic: "a", Index: index} }

func TestRareCommitsAreNotLag(t *testing.T) {
	s := newScript(1, map[string]int32{"a": 1}, group.Plan{0})
	for range 5 {
		assert.False(t, s.run(5, []int64{100}, []int64{0}).anyBehind())
		assert.False(t, s.run(1, []int64{100}, []int64{600}).anyBehind())
	}
}

func TestATransactionMarkerIsNotLag(t *testing.T) {
	s := newScript(1, map[string]int32{"a": 1}, group.Plan{0})
	s.run(1, []int64{11}, []int64{0})
	s.run(5, []int64{0}, []int64{0})
	assert.False(t, s.run(1, []int64{0}, []int64{10}).anyBehind())
}

func TestLoadIsInSecondsOfWork(t *testing.T) {
	// Records of a take 0.1 s and those of b 0.5 s. The last member reads both.
	s := newScript(3, map[string]int32{"a": 2, "b": 2}, group.Plan{0, 2, 1, 2})
	l := s.run(20, []int64{100, 50, 20, 10}, []int64{50, 25, 10, 5})
	for m := range 3 {
		assert.True(t, memberOf(l, m).behind)
		assert.InDelta(t, 1, memberOf(l, m).speed, 0.01)
	}
	for _, name := range []side.Partition{{Topic: "a"}, {Topic: "b"}} {
		assert.InEpsilon(t, 100, l.partitions[name].backlog, 0.01)
		assert.InEpsilon(t, 2, l.partitions[name].inflow, 0.01)
	}
}

func TestSlownessIsTheMembersUntilItFollowsAPartition(t *testing.T) {
	produced := []int64{200, 200, 200, 200, 200}
	for name, test := range map[string]struct {
		afterSwap            []int64
		firstSpeed, dearness float64
	}{
		"a slow member":    {[]int64{100, 25, 100, 100, 100}, 0.25, 1},
		"a dear partition": {[]int64{25, 100, 100, 100, 100}, 1, 4},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(5, map[string]int32{"a": 5}, group.Plan{0, 1, 2, 3, 4})
			l := s.run(20, produced, []int64{25, 100, 100, 100, 100})
			assert.InDelta(t, 0.25, memberOf(l, 0).speed/l.typicalSpeed, 0.01)

			s.last.owners = group.Plan{1, 0, 2, 3, 4}
			l = s.run(20, produced, test.afterSwap)
			assert.InDelta(t, test.firstSpeed, memberOf(l, 0).speed/l.typicalSpeed, 0.01)
			assert.InDelta(t, 1, memberOf(l, 1).speed/l.typicalSpeed, 0.01)
			assert.InDelta(t, test.dearness, l.partitions[partitionA(0)].inflow/l.partitions[partitionA(2)].inflow, 0.05)
		})
	}
}

func TestOneFormerOwnerDoesNotClearAPartitionForGood(t *testing.T) {
	// Partition 1 is quiet, so member 0 is no longer busy once it has that one.
	produced := []int64{200, 0, 200, 200, 200, 200, 200}
	s := newScript(7, map[string]int32{"a": 7}, group.Plan{0, 1, 2, 3, 4, 5, 6})
	s.run(10, produced, []int64{100, 0, 100, 100, 100, 100, 100})
	factorAfter := func(owners group.Plan) float64 {
		s.last.owners = owners
		s.run(5, produced, []int64{25, 0, 100, 100, 100, 100, 100})
		return s.costs.factor(partitionA(0))
	}
	assert.EqualValues(t, 1, factorAfter(group.Plan{1, 0, 2, 3, 4, 5, 6}))
	assert.EqualValues(t, 1, factorAfter(group.Plan{2, 0, 1, 3, 4, 5, 6}))
	assert.InDelta(t, 4, factorAfter(group.Plan{3, 0, 1, 2, 4, 5, 6}), 0.2)
}

func TestAPartitionStaysDearWhileOnlyItsOwnerIsBehind(t *testing.T) {
	produced, committed := []int64{110, 110, 110, 110, 110}, []int64{25, 100, 100, 100, 100}
	s := newScript(5, map[string]int32{"a": 5}, group.Plan{0, 1, 2, 3, 4})
	s.run(40, produced, committed)
	s.last.owners = group.Plan{1, 0, 2, 3, 4}
	s.run(20, produced, committed)
	require.InDelta(t, 4, s.costs.factor(partitionA(0)), 0.05)

	// The others catch up, and what remains of their spans makes them look as slow as the owner.
	produced = []int64{110, 0, 0, 0, 0}
	committed = []int64{25, 0, 0, 0, 0}
	s.run(1, produced, []int64{25, 600, 600, 600, 600})
	for key, member := range s.members {
		if key.id == "1" {
			continue
		}
		require.False(t, member.behind)
		for i := range member.busy {
			member.busy[i].length *= 4
		}
	}
	s.run(2, produced, committed)
	assert.InDelta(t, 4, s.costs.factor(partitionA(0)), 0.05)
}

func TestMembersThatKeepUpAreNotRankedByTheirTraffic(t *testing.T) {
	// Member 0 is slow. Member 1 does twice the work of the rest, since it has two partitions.
	s := newScript(5, map[string]int32{"a": 6}, group.Plan{0, 1, 1, 2, 3, 4})
	l := s.run(10, []int64{100, 100, 100, 100, 100, 100}, []int64{50, 100, 100, 100, 100, 100})
	require.True(t, memberOf(l, 0).behind)
	require.False(t, memberOf(l, 1).behind)

	assert.Greater(t, memberOf(l, 1).speed, 3*memberOf(l, 0).speed)
	for m := 2; m < 5; m++ {
		assert.Equal(t, memberOf(l, 1).speed, memberOf(l, m).speed, "member %d", m)
	}
}

func TestAMemberThatStopsCommittingIsStalled(t *testing.T) {
	s := newScript(2, map[string]int32{"a": 2}, group.Plan{0, 1})
	s.run(10, []int64{20, 20}, []int64{10, 10})
	l := s.run(13, []int64{20, 20}, []int64{0, 10})
	assert.True(t, memberOf(l, 0).stalled)
	assert.False(t, memberOf(l, 1).stalled)
}

func TestAPartitionWithoutACommitStaysWhereItIs(t *testing.T) {
	s := newScript(1, map[string]int32{"a": 2}, group.Plan{0, 0})
	s.run(10, []int64{20, 20}, []int64{10, 0})
	delete(s.commits, partitionA(1))
	assert.False(t, s.load().partitions[partitionA(0)].resting)
	assert.True(t, s.load().partitions[partitionA(1)].resting)
}

func TestAGapInTheSamplesStartsAfresh(t *testing.T) {
	s := newScript(1, map[string]int32{"a": 1}, group.Plan{0})
	require.True(t, s.run(10, []int64{20}, []int64{10}).anyBehind())
	s.last.at = s.last.at.Add(staleAfter)
	assert.Nil(t, s.run(1, []int64{20}, []int64{10}))
}

func TestAnOutlierRestsLongerAfterEachMove(t *testing.T) {
	s := newScript(2, map[string]int32{"a": 2}, group.Plan{0, 1})
	produced, committed := []int64{100, 10}, []int64{10, 10}
	l := s.run(10, produced, committed)
	for _, want := range []time.Duration{2 * time.Minute, 8 * time.Minute, 32 * time.Minute, 32 * time.Minute} {
		s.noteMoves(s.last, group.Plan{1, 0}, l)
		l = s.run(int(want/sampleInterval)-1, produced, committed)
		assert.True(t, l.partitions[partitionA(0)].resting)
		assert.False(t, l.partitions[partitionA(1)].resting)
		l = s.run(1, produced, committed)
		assert.False(t, l.partitions[partitionA(0)].resting)
	}
}

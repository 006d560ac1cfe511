package assign_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/assign"
)

func TestMeasure(t *testing.T) {
	a, b, ab := []string{"a"}, []string{"b"}, []string{"a", "b"}
	for _, test := range []struct {
		name    string
		members []assign.Member
		want    assign.Skew
	}{
		{"no members", nil, assign.Skew{}},
		{"no partitions", []assign.Member{{Topics: a}, {Assigned: partitions{"b": nil}}}, assign.Skew{}},
		{"a remainder", []assign.Member{
			{Topics: a, Assigned: partitions{"a": {0, 1}}},
			{Topics: a, Assigned: partitions{"a": {2}}},
		}, assign.Skew{}},
		{"subscriptions allow no better", []assign.Member{
			{Topics: a, Assigned: partitions{"a": {0, 1, 2, 3}}},
			{Topics: b, Assigned: partitions{"b": {0}}},
		}, assign.Skew{}},
		{"a topic is lopsided for the totals' sake", []assign.Member{
			{Topics: a, Assigned: partitions{"a": {0, 1, 2}}},
			{Topics: ab, Assigned: partitions{"b": {0, 1, 2}}},
		}, assign.Skew{}},
		{"every extra is on one member", []assign.Member{
			{Topics: ab, Assigned: partitions{"a": {0, 1}, "b": {0, 1}}},
			{Topics: ab, Assigned: partitions{"a": {2}, "b": {2}}},
		}, assign.Skew{Uneven: true}},
		{"each member has a whole topic", []assign.Member{
			{Topics: ab, Assigned: partitions{"b": {0, 1}}},
			{Topics: ab, Assigned: partitions{"a": {0, 1}}},
		}, assign.Skew{UnevenTopics: ab}},
		{"only a chain of moves helps", []assign.Member{
			{Topics: a, Assigned: partitions{"a": {0, 1, 2}}},
			{Topics: ab, Assigned: partitions{"b": {0, 1}}},
			{Topics: b, Assigned: partitions{"b": {2}}},
		}, assign.Skew{Uneven: true, UnevenTopics: a}},
		{"a holder does not list its topic", []assign.Member{
			{Assigned: partitions{"a": {0, 1}}},
			{Topics: a},
		}, assign.Skew{Uneven: true, UnevenTopics: a}},
		{"a partition is missing", []assign.Member{
			{Topics: a, Assigned: partitions{"a": {0, 2}}},
			{Topics: a},
		}, assign.Skew{Unsettled: true}},
		{"the last partitions are withheld", []assign.Member{
			{Topics: a, Assigned: partitions{"a": {0, 1}}, Owned: partitions{"a": {0, 1, 2, 3}}},
			{Topics: a},
		}, assign.Skew{Unsettled: true}},
		{"a partition has two members", []assign.Member{
			{Topics: a, Assigned: partitions{"a": {0}}},
			{Topics: a, Assigned: partitions{"a": {0}}},
		}, assign.Skew{Unsettled: true}},
		{"impossible numbers", []assign.Member{
			{Topics: a, Assigned: partitions{"a": {-1, math.MaxInt32}}},
		}, assign.Skew{Unsettled: true}},
	} {
		t.Run(test.name, func(t *testing.T) {
			assert.Equal(t, test.want, assign.Measure(test.members))
		})
	}
}

func TestMeasureNeverFlagsFairInEitherRound(t *testing.T) {
	names := []string{"a", "b", "c", "d"}
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 5))
		s := simulate(make(map[string]int32), 0)
		for _, name := range names {
			s.topics[name] = random.Int32N(20)
		}
		for range 8 {
			joiner := s.add()
			for _, name := range names {
				if random.IntN(3) > 0 {
					joiner.topics = append(joiner.topics, name)
				}
			}
			before := s.members()
			revoked := s.round(t)
			members := s.members()
			for i := range members {
				members[i].Owned = before[i].Assigned
			}
			require.Equal(t, assign.Skew{Unsettled: revoked > 0}, assign.Measure(members), "seed %d", seed)

			s.round(t)
			require.Zero(t, assign.Measure(s.members()), "seed %d", seed)
		}
	}
}

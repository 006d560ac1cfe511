package assign_test

import (
	"encoding/json"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/assign"
)

func TestSizeAsJSON(t *testing.T) {
	encoded, err := json.Marshal(assign.Size(130, 100))
	require.NoError(t, err)
	assert.JSONEq(t, `{
		"partitions": 130, "members": 100, "remainder": 30, "usable_capacity": 0.65,
		"fewer_members": 65, "more_members": 130, "fewer_partitions": 100, "more_partitions": 200
	}`, string(encoded))
}

func TestSizeEqualsCounting(t *testing.T) {
	const limit = 40
	nearest := func(from, step int, divides func(int) bool) int {
		for n := from; n > 0 && n <= 2*limit; n += step {
			if divides(n) {
				return n
			}
		}
		return 0
	}
	for partitions := 1; partitions <= limit; partitions++ {
		for members := 1; members <= limit; members++ {
			asMembers := func(n int) bool { return partitions%n == 0 }
			asPartitions := func(n int) bool { return n%members == 0 }
			require.Equal(t, assign.Sizing{
				Partitions:      partitions,
				Members:         members,
				Remainder:       partitions % members,
				Usable:          float64(partitions) / (float64(members) * math.Ceil(float64(partitions)/float64(members))),
				FewerMembers:    nearest(members, -1, asMembers),
				MoreMembers:     nearest(members, 1, asMembers),
				FewerPartitions: nearest(partitions, -1, asPartitions),
				MorePartitions:  nearest(partitions, 1, asPartitions),
			}, assign.Size(partitions, members))
		}
	}
}

func TestSizeOfImpossibleCounts(t *testing.T) {
	for _, counts := range [][2]int{{0, 0}, {0, 3}, {3, 0}, {-1, 3}, {3, math.MinInt}, {math.MaxInt, 2}} {
		assert.Equal(t, assign.Sizing{Partitions: counts[0], Members: counts[1]}, assign.Size(counts[0], counts[1]))
	}
}

func TestSuggestPartitions(t *testing.T) {
	t.Run("common multiples come first, smallest first", func(t *testing.T) {
		got := assign.SuggestPartitions(2, 4, 24)
		require.Len(t, got, 5)
		assert.Equal(t, []assign.Suggestion{
			{Partitions: 12, MeanUsable: 1, WorstUsable: 1, WorstMembers: 2},
			{Partitions: 24, MeanUsable: 1, WorstUsable: 1, WorstMembers: 2},
		}, got[:2])
	})
	t.Run("the worst member count is named", func(t *testing.T) {
		assert.Equal(t, []assign.Suggestion{{Partitions: 3, MeanUsable: 0.875, WorstUsable: 0.75, WorstMembers: 2}},
			assign.SuggestPartitions(2, 3, 3))
	})
	t.Run("scaling to zero counts from one", func(t *testing.T) {
		assert.Equal(t, assign.SuggestPartitions(1, 6, 60), assign.SuggestPartitions(0, 6, 60))
	})
	t.Run("an unlimited search is bounded", func(t *testing.T) {
		assert.Equal(t, 60, assign.SuggestPartitions(1, 6, math.MaxInt)[0].Partitions)
	})
	t.Run("nothing fits", func(t *testing.T) {
		assert.Nil(t, assign.SuggestPartitions(5, 4, 100))
		assert.Nil(t, assign.SuggestPartitions(0, 0, 100))
		assert.Nil(t, assign.SuggestPartitions(2, 10, 9))
		assert.Nil(t, assign.SuggestPartitions(1, math.MaxInt, math.MaxInt))
	})
}

package estimate

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// firstRise reads a backlog every second for 20 min, and returns the first second at
// which it is rising, or 0.
func firstRise(backlog func(at int) int) int {
	var trend Trend
	for at := range 1200 {
		trend.Observe(int64(backlog(at)), second(at), TrendSpan)
		if trend.Rising() {
			return at
		}
	}
	return 0
}

func TestATrendGoesByLowPoints(t *testing.T) {
	for name, c := range map[string]struct {
		backlog func(at int) int
		want    int
	}{
		"steady growth":       {func(at int) int { return at }, 300},
		"growth after a calm": {func(at int) int { return max(at-250, 0) }, 550},
		"a rising sawtooth":   {func(at int) int { return at + 50*(at%60) }, 300},
		"ever higher peaks":   {func(at int) int { return at * (at % 60) }, 0},
		"a step":              {func(at int) int { return 1000 * min(at/120, 1) }, 0},
		"catching up":         {func(at int) int { return 10_000 - at + 50*(at%60) }, 0},
	} {
		assert.Equal(t, c.want, firstRise(c.backlog), name)
	}
}

func TestARiseEnds(t *testing.T) {
	for name, c := range map[string]struct {
		backlog int64
		at      int
		rising  bool
	}{
		"not while it goes on":         {450, 450, true},
		"at one low reading":           {300, 450, false},
		"after a long gap in readings": {5000, 800, false},
	} {
		var trend Trend
		for at := range 450 {
			trend.Observe(int64(at), second(at), TrendSpan)
		}
		trend.Observe(c.backlog, second(c.at), TrendSpan)
		assert.Equal(t, c.rising, trend.Rising(), name)
	}
}

func TestABacklogThatDrainsInEverySpanNeverRises(t *testing.T) {
	for seed := range uint64(200) {
		rng := rand.New(rand.NewPCG(seed, 0))
		period := 1 + rng.IntN(100)
		require.Zero(t, firstRise(func(at int) int {
			if at%period == 0 {
				return 0
			}
			return rng.IntN(1 + at*at)
		}), "seed %d", seed)
	}
}

func TestGrowthShowsThroughNoise(t *testing.T) {
	for seed := range uint64(200) {
		rng := rand.New(rand.NewPCG(seed, 0))
		perSecond := 1 + rng.IntN(1000)
		rose := firstRise(func(at int) int { return perSecond*at + rng.IntN(50*perSecond) })
		require.GreaterOrEqual(t, rose, 300, "seed %d", seed)
		require.LessOrEqual(t, rose, 350, "seed %d", seed)
	}
}

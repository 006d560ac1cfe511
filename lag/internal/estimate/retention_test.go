package estimate

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOvertakenIn(t *testing.T) {
	const never = -1
	for name, c := range map[string]struct {
		starts        []int64 // 100 s apart
		positionSpeed int     // per second, from offset 10,000
		secondsLater  int     // than the last reading
		want          float64
	}{
		"nothing is deleted":           {starts: []int64{500, 500, 500}, want: never},
		"one deletion":                 {starts: []int64{500, 1000, 1000}, want: never},
		"two deletions":                {starts: []int64{0, 1000, 2000}, want: 800},
		"between deletions":            {starts: []int64{0, 1000, 2000}, secondsLater: 50, want: 750},
		"a slower consumer":            {starts: []int64{0, 1000, 2000}, positionSpeed: 5, want: 1800},
		"a consumer that is as fast":   {starts: []int64{0, 1000, 2000}, positionSpeed: 10, want: never},
		"deletions are late":           {starts: []int64{0, 1000, 2000}, secondsLater: 210, want: 590},
		"deletions have stopped":       {starts: []int64{0, 1000, 2000}, secondsLater: 211, want: never},
		"already overtaken":            {starts: []int64{0, 10_000, 20_000}, want: 0},
		"only the last four are taken": {starts: []int64{0, 1, 5000, 6000, 7000, 8000}, want: 200},
	} {
		position := func(at int) int64 { return int64(10_000 + c.positionSpeed*at) }
		var retention Retention
		for i, start := range c.starts {
			retention.Observe(start, position(100*i), second(100*i))
		}
		now := 100*(len(c.starts)-1) + c.secondsLater
		got, hasEstimate := retention.OvertakenIn(position(now), second(now))
		if !hasEstimate {
			got = never
		}
		assert.InDelta(t, c.want, got, 1e-6, name)
	}
}

func TestOvertakenInIsExactAtSteadySpeeds(t *testing.T) {
	const lead = 10_000_000
	for seed := range uint64(100) {
		rng := rand.New(rand.NewPCG(seed, 0))
		positionSpeed := rng.IntN(100)
		gain := 1 + rng.IntN(100)
		segmentSeconds := 10 + rng.IntN(300)

		var retention Retention
		for at := range 2000 {
			lastDeletion := at - at%segmentSeconds
			position := int64(lead + positionSpeed*at)
			retention.Observe(int64((positionSpeed+gain)*lastDeletion), position, second(at))

			got, hasEstimate := retention.OvertakenIn(position, second(at))
			require.Equal(t, at >= 2*segmentSeconds, hasEstimate, "seed %d at %d s", seed, at)
			if hasEstimate {
				require.InDelta(t, lead/float64(gain)-float64(at), got, 0.001, "seed %d at %d s", seed, at)
			}
		}
	}
}

func TestRetentionHoldsNoMemoryUntilTheStartAdvances(t *testing.T) {
	var retention Retention
	retention.Observe(500, 600, second(0))
	retention.Observe(500, 700, second(1))
	assert.Zero(t, retention.HeapBytes())
	retention.Observe(501, 700, second(2))
	assert.Positive(t, retention.HeapBytes())
}

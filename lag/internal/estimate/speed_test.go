package estimate

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSpeed(t *testing.T) {
	for name, c := range map[string]struct {
		offsets []int64 // 30 s apart
		want    float64
		known   bool
	}{
		"no reading":                 {nil, 0, false},
		"one reading":                {[]int64{100}, 0, false},
		"standing still":             {[]int64{100, 100}, 0, true},
		"steady":                     {[]int64{0, 300, 600}, 10, true},
		"a burst within the window":  {[]int64{0, 900, 900, 900}, 10, true},
		"a burst before the window":  {[]int64{0, 900, 900, 900, 900}, 0, true},
		"just after a seek back":     {[]int64{0, 900, 100}, 0, false},
		"a reading after going back": {[]int64{0, 900, 100, 160}, 2, true},
	} {
		var speed Speed
		for i, offset := range c.offsets {
			speed.Observe(offset, second(30*i))
		}
		got, known := speed.PerSecond()
		assert.Equal(t, c.want, got, name)
		assert.Equal(t, c.known, known, name)
	}
}

func TestSpeedForgetsAnyPastAndIsNeverNegative(t *testing.T) {
	const longestGap = 15
	for seed := range uint64(200) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var speed Speed
		at := 0
		for ; at < 600; at += 1 + rng.IntN(longestGap) {
			speed.Observe(rng.Int64N(1e6), second(at))
			got, _ := speed.PerSecond()
			require.GreaterOrEqual(t, got, 0.0, "seed %d", seed)
		}

		rate := rng.IntN(1000)
		for until := at + 120 + 3*longestGap; at < until; at += 1 + rng.IntN(longestGap) {
			speed.Observe(int64(1e6+rate*at), second(at))
		}
		got, known := speed.PerSecond()
		require.True(t, known, "seed %d", seed)
		require.InDelta(t, rate, got, 1e-6, "seed %d", seed)
	}
}

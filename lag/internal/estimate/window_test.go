package estimate

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWindowBounds(t *testing.T) {
	for name, c := range map[string]struct {
		offset    int64
		bounded   bool
		firstSeen time.Time
	}{
		"older than the timeline": {99, false, second(0)},
		"between two readings":    {100, true, second(20)},
		"not written yet":         {300, false, time.Time{}},
	} {
		window := twoSteps().Window(c.offset)
		assert.Equal(t, c.bounded, window.AtMost(10*time.Second), name)
		assert.False(t, window.AtMost(9*time.Second), name)
		firstSeen, seen := window.FirstSeen()
		assert.Equal(t, c.firstSeen, firstSeen, name)
		assert.Equal(t, !c.firstSeen.IsZero(), seen, name)
	}
}

func TestLimitErrorIsWithinToleranceOfAnyTimeInTheWindow(t *testing.T) {
	for seed := range uint64(200) {
		rng := rand.New(rand.NewPCG(seed, 0))
		toleranceSeconds := 1 + rng.IntN(60)
		width := 1 + rng.IntN(2*toleranceSeconds)
		var line Timeline
		line.Observe(0, second(0), 0)
		line.Observe(1, second(width), 0)

		tolerance := time.Duration(toleranceSeconds) * time.Second
		limited := line.Window(0).LimitError(second(rng.IntN(400)-200), tolerance)
		require.WithinDuration(t, second(0), limited, tolerance, "seed %d", seed)
		require.WithinDuration(t, second(width), limited, tolerance, "seed %d", seed)

		middle := second(0).Add(time.Duration(width) * time.Second / 2)
		require.Equal(t, middle, line.Window(0).LimitError(middle, tolerance), "seed %d: a good estimate is kept", seed)
	}
}

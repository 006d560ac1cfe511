package estimate

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// However the arrivals are batched, a change that did not happen must not be certain.
func TestBatchesDoNotMakeAChangeCertain(t *testing.T) {
	for seed := range uint64(300) {
		rng := rand.New(rand.NewPCG(seed, 0))
		batchSteps := 1 + rng.Int64N(8)
		onset := 40 + rng.Int64N(20)
		slowsDown := seed%2 == 0
		var throughput Throughput
		var backlog int64
		for i := range int64(200) {
			traffic, capacity := int64(1000), int64(1500)
			if i >= onset && slowsDown {
				capacity = 400
			} else if i >= onset {
				traffic = 3000
			}
			step := Step{Partitions: 1}
			if i%batchSteps == 0 {
				step.Arrived = traffic * batchSteps
			}
			step.Handled = min(backlog+step.Arrived, capacity)
			backlog += step.Arrived - step.Handled
			throughput.Observe(step, second(30*int(i)))

			happened, didNot := throughput.Changes()
			if slowsDown {
				happened, didNot = didNot, happened
			}
			require.False(t, didNot.Certain, "seed %d, step %d", seed, i)
			require.True(t, happened.Certain || i < onset+rateSteps, "seed %d, step %d", seed, i)
		}
		require.LessOrEqual(t, len(throughput.history), historySteps+1)
	}
}

func TestEndsThatAreNotRenewedGiveNoBaseline(t *testing.T) {
	for _, stale := range []bool{false, true} {
		var throughput Throughput
		keepsUp := false
		for i := range 20 {
			keepsUp = throughput.Observe(Step{Handled: 100, Stale: stale, Partitions: 1}, second(30*i))
		}
		assert.Equal(t, !stale, keepsUp)
	}
}

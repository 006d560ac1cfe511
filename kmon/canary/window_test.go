package canary

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAStallWeighsAsMuchAsTheProbesItHeldUp(t *testing.T) {
	var w window
	now := time.Now()
	for _, took := range []time.Duration{3 * time.Second, time.Second, 2 * time.Second} {
		w.add(sample{now, took, true, 1}, time.Minute)
	}
	assert.Equal(t, new(2.0), w.median())

	w.add(sample{now, 20 * time.Second, true, 4}, time.Minute)
	w.add(sample{now, 0, false, 3}, time.Minute)
	assert.Equal(t, new(20.0), w.median())
	assert.Equal(t, new(0.7), w.availability())
}

func TestAWindowIsBoundedInSizeAndAge(t *testing.T) {
	var w window
	now := time.Now()
	for range 2 * maxSamples {
		w.add(sample{now, 0, true, 1}, time.Minute)
	}
	assert.Len(t, w, maxSamples)
	w.add(sample{now.Add(time.Hour), 0, false, 1}, time.Minute)
	assert.Len(t, w, 1)
	assert.Nil(t, w.median())
}

func TestNoiseNeverMakesAnEstimateNegative(t *testing.T) {
	l := Latencies{NoOp: new(3.0), LeaderAck: new(4.0), FullAck: new(2.0)}
	assert.Equal(t, &Estimate{NetworkAndQueues: 2, Largest: "network_and_queues"}, l.estimate())
}

package main

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestPercentilesAreWithinTwoPercentOfSorting(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var h histogram
	latencies := make([]time.Duration, 1000)
	for i := range latencies {
		latencies[i] = time.Duration(random.Int64N(1 << random.IntN(45)))
		h.add(latencies[i])
	}
	slices.Sort(latencies)
	for percent, rank := range map[float64]int{50: 500, 95: 950, 99: 990, 99.9: 999, 100: 1000} {
		exact := latencies[rank-1]
		assert.GreaterOrEqual(t, h.percentile(percent), exact)
		assert.InEpsilon(t, exact, h.percentile(percent), 0.02)
	}
}

func TestARepeatDoesNotMakeUpForALoss(t *testing.T) {
	var counted recordCounter
	for range 100 {
		counted.noteSent()
		counted.noteAcked(0, 500*time.Millisecond)
	}
	for _, sequence := range []int{0, 64, 64, 100} {
		counted.noteRead(sequence, time.Second, 2*time.Second)
	}
	var lines []string
	printSummary(func(line string) { lines = append(lines, line) }, counted.totals(), 10_000)
	assert.Equal(t, []string{
		"",
		"Sent 100 records: 100 acknowledged, 2 read, 1 repeated.",
		"produce      200 records/s    2.00 MB/s",
		"consume        1 records/s    0.01 MB/s",
		"ack  p50 500.00ms  p95 500.00ms  p99 500.00ms  p99.9 500.00ms  max 500.00ms",
		"RTT  p50 1000.00ms  p95 1000.00ms  p99 1000.00ms  p99.9 1000.00ms  max 1000.00ms",
	}, lines)

	assert.Equal(t, "   4.0s  acked       50 records/s    0.50 MB/s  read        1 records/s    0.01 MB/s  RTT p50 1000.00ms  p99 1000.00ms",
		progressLine(4*time.Second, 2*time.Second, counted.takeRecent(), 10_000))
	assert.Contains(t, progressLine(time.Second, time.Second, counted.takeRecent(), 10_000), " 0.00 MB/s  RTT p50 -  p99 -")
}

func TestARunRecognizesOnlyItsOwnRecords(t *testing.T) {
	cfg := config{recordSize: headerSize, keys: 5}
	maker := newRecordMaker(cfg)
	record := maker.record(7, time.Minute)
	assert.Equal(t, "2", string(record.Key))
	sequence, sent, ours := maker.recognize(record.Value)
	assert.True(t, ours)
	assert.Equal(t, 7, sequence)
	assert.Equal(t, time.Minute, sent)

	for _, value := range [][]byte{nil, record.Value[:headerSize-1], newRecordMaker(cfg).record(7, time.Minute).Value} {
		_, _, ours := maker.recognize(value)
		assert.False(t, ours)
	}
}

package main

import (
	"math"
	"time"
)

// Each bucket ends 2% above the one before, and 1,700 reach from 1 ns to over four days.
const (
	bucketGrowth = 1.02
	bucketCount  = 1700
)

// A histogram holds any number of latencies in a fixed space.
type histogram struct {
	buckets [bucketCount]int
	count   int
	longest time.Duration
}

func (h *histogram) add(latency time.Duration) {
	bucket := int(math.Ceil(math.Log(float64(max(latency, 1))) / math.Log(bucketGrowth)))
	h.buckets[min(bucket, bucketCount-1)]++
	h.count++
	h.longest = max(h.longest, latency)
}

// percentile uses the nearest-rank method, and rounds up to the end of that rank's bucket.
func (h *histogram) percentile(percent float64) time.Duration {
	rank := int(math.Ceil(percent * float64(h.count) / 100))
	for bucket, count := range h.buckets {
		rank -= count
		if rank <= 0 {
			return min(time.Duration(math.Pow(bucketGrowth, float64(bucket))), h.longest)
		}
	}
	return h.longest
}

package lag

import (
	"math"
	"slices"
	"time"

	"example.com/kmon/lag/internal/estimate"
)

const recentLagStep = 15 * time.Second

// recentLags keeps the values for [Partition.RecentLag]. They are only shown to
// people, and no status depends on them.
type recentLags struct {
	lags   [16]uint32 // lags[:count] are set, oldest first, and the rest are 0
	count  int
	nextAt estimate.Instant // when the next value is due, if count is above 0
}

func (r *recentLags) observe(lag int64, at time.Time) {
	now := estimate.InstantOf(at)
	if r.count > 0 && now < r.nextAt {
		return
	}
	if r.count == len(r.lags) {
		copy(r.lags[:], r.lags[1:])
		r.count--
	}
	r.lags[r.count] = uint32(min(lag, math.MaxUint32))
	r.count++

	// Counting from when the value was due keeps late samples from adding up to a drift.
	r.nextAt = r.nextAt.Add(recentLagStep)
	if r.count == 1 || now >= r.nextAt {
		r.nextAt = now.Add(recentLagStep)
	}
}

// values returns nil if all are 0.
func (r *recentLags) values() []int64 {
	if slices.Max(r.lags[:]) == 0 {
		return nil
	}
	lags := make([]int64, r.count)
	for i := range lags {
		lags[i] = int64(r.lags[i])
	}
	return lags
}

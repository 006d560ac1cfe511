package lag

import (
	"math"
	"slices"
	"time"
)

const recentStep = 15 * time.Second

// recentLags are the last few values of a lag, for people to look at.
type recentLags struct {
	lags [16]uint32 // oldest first
	n    int
	due  time.Time
}

func (h *recentLags) see(lag int64, now time.Time) {
	if now.Before(h.due) {
		return
	}
	if h.n == len(h.lags) {
		h.n = copy(h.lags[:], h.lags[1:])
	}
	h.lags[h.n] = uint32(min(lag, math.MaxUint32))
	if h.n, h.due = h.n+1, h.due.Add(recentStep); !now.Before(h.due) {
		h.due = now.Add(recentStep)
	}
}

func (h *recentLags) values() (lags []int64) {
	if slices.Max(h.lags[:]) == 0 {
		return nil
	}
	lags = make([]int64, h.n)
	for i := range lags {
		lags[i] = int64(h.lags[i])
	}
	return lags
}

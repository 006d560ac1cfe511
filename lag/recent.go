package lag

import (
	"math"
	"slices"
	"time"
)

const recentStep = moment(15 * time.Second)

// recentLags are the last few values of a lag, for people to look at.
type recentLags struct {
	lags [16]uint32 // oldest first
	n    int
	due  moment
}

func (h *recentLags) see(lag int64, at time.Time) {
	now := momentOf(at)
	if h.n > 0 && now < h.due {
		return
	}
	if h.n == len(h.lags) {
		h.n = copy(h.lags[:], h.lags[1:])
	}
	h.lags[h.n] = uint32(min(lag, math.MaxUint32))
	h.n++
	h.due += recentStep
	if h.n == 1 || now >= h.due {
		h.due = now + recentStep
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

package estimate

// A rate is how fast a total has risen over a window, in offsets per second.
type rate struct {
	mean float64
	// margin is how far mean may be from the long-run rate. A total that moves in steps
	// has a large one, since the window may have just caught or just missed a step.
	margin float64
}

func (r rate) atLeast() float64 { return r.mean - r.margin }
func (r rate) atMost() float64  { return r.mean + r.margin }

func arrivalRate(window []totals) rate {
	return rateOf(window, func(t totals) int64 { return t.arrived })
}

func handlingRate(window []totals) rate {
	return rateOf(window, func(t totals) int64 { return t.handled })
}

// rateOf needs at least two readings. It takes the margin from how far they stray
// from the straight line between the first and the last.
func rateOf(window []totals, total func(totals) int64) rate {
	first := window[0]
	last := window[len(window)-1]
	seconds := last.at.Sub(first.at).Seconds()
	slope := float64(total(last)-total(first)) / seconds
	var above, below float64
	for _, reading := range window {
		offLine := float64(total(reading)-total(first)) - slope*reading.at.Sub(first.at).Seconds()
		above = max(above, offLine)
		below = min(below, offLine)
	}
	return rate{mean: max(slope, 0), margin: (above - below) / seconds}
}

package canary

import (
	"cmp"
	"slices"
	"time"
)

// maxSamples bounds a window, however many partitions a broker leads.
const maxSamples = 2048

// A window holds the recent probes of one stage of one broker, oldest first.
type window []sample

type sample struct {
	at   time.Time
	took time.Duration
	ok   bool
	// weight is the number of intervals that the probe held up. Without it a
	// stall would count once, against the many quick probes around it.
	weight int
}

// add also drops the samples that are older than span, or that no longer fit.
func (w *window) add(s sample, span time.Duration) {
	recent := w.since(s.at.Add(-span))
	excess := max(len(recent)+1-maxSamples, 0)
	*w = recent[excess:]
	*w = append(*w, s)
}

func (w window) since(t time.Time) window {
	i, _ := slices.BinarySearchFunc(w, t, func(s sample, t time.Time) int { return s.at.Compare(t) })
	return w[i:]
}

func (w window) weights() (ok, all int) {
	for _, s := range w {
		all += s.weight
		if s.ok {
			ok += s.weight
		}
	}
	return ok, all
}

// availability is nil if nothing was probed.
func (w window) availability() *float64 {
	ok, all := w.weights()
	if all == 0 {
		return nil
	}
	return new(float64(ok) / float64(all))
}

// median returns the weighted median of the probes that succeeded, in seconds, or nil if none did.
func (w window) median() *float64 {
	total, _ := w.weights()
	fastestFirst := slices.SortedFunc(slices.Values(w), func(a, b sample) int { return cmp.Compare(a.took, b.took) })
	covered := 0
	for _, s := range fastestFirst {
		if !s.ok {
			continue
		}
		covered += s.weight
		if 2*covered >= total {
			return new(s.took.Seconds())
		}
	}
	return nil
}

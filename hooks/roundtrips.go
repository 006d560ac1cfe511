package hooks

import (
	"cmp"
	"slices"
	"time"
)

// roundTripWindow is how often a broker's older round trips are forgotten.
const roundTripWindow = time.Minute

// roundTrips are a broker's recent Produce round trips. The histogram has them
// all, but cannot be read back.
type roundTrips struct {
	count    int64
	sum, max time.Duration
}

func (r *roundTrips) add(d time.Duration) {
	r.count++
	r.sum += d
	r.max = max(r.max, d)
}

func (c *client) tickRoundTrips(now time.Time) {
	if now.Sub(c.requests.windowBegan) < roundTripWindow {
		return
	}
	c.requests.windowBegan = now
	for _, b := range c.requests.brokers {
		b.olderTrips = b.trips
		b.trips = roundTrips{}
	}
}

func (c *client) roundTrips() (all []RoundTrips) {
	for id, b := range c.requests.brokers {
		if n := b.trips.count + b.olderTrips.count; n > 0 && id >= 0 {
			mean := (b.trips.sum + b.olderTrips.sum) / time.Duration(n)
			all = append(all, RoundTrips{Broker: id, Requests: n, MeanSeconds: mean.Seconds(), MaxSeconds: max(b.trips.max, b.olderTrips.max).Seconds()})
		}
	}
	slices.SortFunc(all, func(a, b RoundTrips) int { return cmp.Compare(a.Broker, b.Broker) })
	return all
}

package network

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
	count   int64
	sum     time.Duration
	longest time.Duration
}

// RoundTrips has the fields of hooks.RoundTrips, to which it converts.
type RoundTrips struct {
	Broker      int32
	Requests    int64 // never 0
	MeanSeconds float64
	MaxSeconds  float64
}

// ProduceTimed takes the round trip of a Produce that was answered.
func (n *Network) ProduceTimed(id int32, took time.Duration) {
	trips := &n.broker(id).trips
	trips.count++
	trips.sum += took
	trips.longest = max(trips.longest, took)
}

func (n *Network) roundTrips() []RoundTrips {
	var all []RoundTrips
	for id, b := range n.brokers.All() {
		count := b.trips.count + b.olderTrips.count
		if count == 0 || id < 0 {
			continue
		}
		if all == nil {
			all = make([]RoundTrips, 0, n.brokers.Len())
		}
		mean := (b.trips.sum + b.olderTrips.sum) / time.Duration(count)
		longest := max(b.trips.longest, b.olderTrips.longest)
		all = append(all, RoundTrips{Broker: id, Requests: count, MeanSeconds: mean.Seconds(), MaxSeconds: longest.Seconds()})
	}
	slices.SortFunc(all, func(a, b RoundTrips) int { return cmp.Compare(a.Broker, b.Broker) })
	return all
}

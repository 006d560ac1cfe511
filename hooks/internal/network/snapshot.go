package network

import (
	"cmp"
	"time"

	"example.com/kmon/hooks/internal/failure"
	"example.com/kmon/internal/causes"
)

// enoughBrokers that fail, with none answering, stand for a whole cluster.
// franz-go tries the brokers in turn, and in a large cluster that takes minutes.
const enoughBrokers = 3

// A Snapshot describes the connections. Each failure in it has lasted for the
// grace period, whether or not the client has work for that broker.
type Snapshot struct {
	// Isolation is set if no broker is usable. Unreachable is then empty.
	Isolation   *failure.Failure
	Unreachable []Unreachable // in no order
	Throttled   []failure.Failure
	RoundTrips  []RoundTrips // sorted by broker
}

// Unreachable is a broker, or a seed, to which connections keep failing.
type Unreachable struct {
	Broker int32
	Cause  string
	Since  time.Time
}

// Snapshot changes nothing.
func (n *Network) Snapshot(now time.Time) Snapshot {
	s := Snapshot{Throttled: n.throttled(now), RoundTrips: n.roundTrips()}
	if n.isolation.KeepsFailing(n.config.Grace, now) && n.triedEnoughBrokers() {
		s.Isolation = failure.Of(&n.isolation)
		s.Isolation.Broker = n.onlyBroker()
		return s
	}
	for id, b := range n.brokers.All() {
		if b.connects.KeepsFailing(n.config.Grace, now) {
			s.Unreachable = append(s.Unreachable, Unreachable{Broker: id, Cause: b.connects.Cause, Since: b.connects.First})
		}
	}
	return s
}

func (n *Network) throttled(now time.Time) []failure.Failure {
	var throttled failure.Set
	for id, b := range n.brokers.All() {
		if b.throttles.Spans(n.config.Grace) && n.stillThrottles(b, now) {
			throttled.Add("", failure.NoPartition, id, causes.Quota, b.throttles.First)
		}
	}
	return throttled.Sorted()
}

func (n *Network) triedEnoughBrokers() bool {
	known := cmp.Or(n.clusterSize, n.config.Seeds, enoughBrokers)
	return len(n.refusing) >= min(known, enoughBrokers)
}

// onlyBroker returns the ID of the one broker that the client has dealt with, or nil.
func (n *Network) onlyBroker() *int32 {
	var only *int32
	for id := range n.brokers.All() {
		if id < 0 {
			continue
		}
		if only != nil {
			return nil
		}
		only = new(id)
	}
	return only
}

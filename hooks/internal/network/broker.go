package network

import (
	"slices"
	"time"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/timing"
)

// MaxBrokers bounds the brokers that are remembered for one client. Past it, the
// half that were dialed longest ago are forgotten.
const MaxBrokers = 2048

// A broker is the state of the connections to one broker, or to one seed.
type broker struct {
	id int32 // negative for a seed

	trips      roundTrips // since the Network's windowBegan
	olderTrips roundTrips // of the window before

	dialedAt      time.Time     // when the last attempt to connect ended
	connects      timing.Streak // a connection that opens ends it
	slowConnectAt time.Time     // the end of the last connection that took shareFetchMargin to open

	throttles      timing.Streak
	throttledUntil time.Time

	lastFailure        Unanswered // of any request
	lastProduceFailure Unanswered

	// A broker that freezes is first noticed by a request, which was sent at
	// outageSince. Failures to connect that follow the last such timeout, at
	// outageAt, count from there. outageSince is zero once a connection has opened.
	outageSince time.Time
	outageAt    time.Time
}

// Unanswered describes a request that got no answer. It is zero if there has been none.
type Unanswered struct {
	Cause string
	At    time.Time
}

func (n *Network) broker(id int32) *broker {
	if known := n.brokers.Get(id); known != nil {
		return known
	}
	if n.brokers.Len() == MaxBrokers {
		n.forgetOlderHalf()
	}
	added := &broker{id: id}
	n.brokers.Add(id, added)
	return added
}

func (n *Network) forgetOlderHalf() {
	byAge := make([]*broker, 0, n.brokers.Len())
	for _, b := range n.brokers.All() {
		byAge = append(byAge, b)
	}
	slices.SortFunc(byAge, func(a, b *broker) int { return a.dialedAt.Compare(b.dialedAt) })
	for _, b := range byAge[:len(byAge)/2] {
		n.brokers.Delete(b.id)
	}
}

// Remembers reports whether the broker is among the MaxBrokers that are kept.
func (n *Network) Remembers(id int32) bool { return n.brokers.Get(id) != nil }

// Throttled takes a pause that a broker has imposed for a quota.
func (n *Network) Throttled(id int32, pause time.Duration, now time.Time) {
	b := n.broker(id)
	if !n.stillThrottles(b, now) {
		b.throttles.Reset()
	}
	b.throttles.Fail(causes.Quota, now, now, timing.Forever)
	b.throttledUntil = timing.Latest(b.throttledUntil, now.Add(pause))
}

// stillThrottles allows for a gap between two pauses, since a client that is
// near its quota gets many answers without one.
func (n *Network) stillThrottles(b *broker, now time.Time) bool {
	longestGap := min(n.config.Grace*2/3, timing.FailureTTL)
	return now.Sub(b.throttledUntil) <= longestGap
}

// ThrottledUntil returns when the broker's last pause ends, or zero if it has imposed none.
func (n *Network) ThrottledUntil(id int32) time.Time {
	if b := n.brokers.Get(id); b != nil {
		return b.throttledUntil
	}
	return time.Time{}
}

// AnyThrottledUntil returns the latest ThrottledUntil of all brokers.
func (n *Network) AnyThrottledUntil() time.Time {
	var until time.Time
	for _, b := range n.brokers.All() {
		until = timing.Latest(until, b.throttledUntil)
	}
	return until
}

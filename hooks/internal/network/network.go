// Package network is the state machine of a client's connections: which brokers
// answer, which throttle, and what cannot be seen on the wire.
//
// The other machines ask it whether the network explains a delay. Work that
// does not go out is blamed on the application only if nothing here does.
package network

import (
	"sync/atomic"
	"time"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/timing"
)

const (
	// MaxBackoff is franz-go's longest default pause between two attempts.
	MaxBackoff = 5 * time.Second
	// RetryWindow is how long after a failure the client is taken to be retrying.
	RetryWindow = 3 * MaxBackoff
)

// Config is what a Network must know of its client.
type Config struct {
	Grace    time.Duration
	Seeds    int // how many different seed brokers it has; 0 if that is not known
	UsesSASL bool
}

// A Network is the state of one client's connections. The caller serializes all
// calls but those to DialStarted and DialEnded.
type Network struct {
	Gaps Gaps

	config Config

	brokers     PerBroker[broker] // at most MaxBrokers
	clusterSize int               // the brokers in the last Metadata answer, or 0 before the first
	windowBegan time.Time         // when the brokers' round trips were last rotated

	dials         atomic.Int32 // under way
	prerequisites int          // in flight
	// failures are those to connect, and those of prerequisites. No success ends
	// the streak, so only the age of its last failure says whether it goes on.
	failures timing.Streak
	// concurrent are the prerequisites that wait for the previous transaction to be completed.
	// That can happen to every transaction of a healthy producer, so a success ends this streak.
	concurrent timing.Streak

	answeredAt time.Time     // the last answer to anything but a handshake; zero before the first
	isolation  timing.Streak // failures to connect since answeredAt
	refusing   []string      // the first enoughBrokers different addresses in isolation
}

// New returns the state of a client that has not connected yet.
func New(config Config) *Network {
	return &Network{config: config}
}

// Advance forgets old round trips.
func (n *Network) Advance(now time.Time) {
	if now.Sub(n.windowBegan) < roundTripWindow {
		return
	}
	n.windowBegan = now
	for _, b := range n.brokers.All() {
		b.olderTrips = b.trips
		b.trips = roundTrips{}
	}
}

// Cause returns what on the network may be holding the client up, or "".
func (n *Network) Cause(now time.Time) string {
	switch {
	case n.Retrying(now):
		return n.latestFailures().Cause
	case n.dials.Load() > 0:
		return causes.DialFailed
	case n.prerequisites > 0:
		return causes.NoResponse
	}
	return ""
}

// AwaitsBroker reports whether a connection is being opened, or another prerequisite is in flight.
func (n *Network) AwaitsBroker() bool { return n.dials.Load() > 0 || n.prerequisites > 0 }

// Retrying reports whether a connection or a prerequisite failed within RetryWindow.
func (n *Network) Retrying(now time.Time) bool {
	return n.latestFailures().FailedWithin(RetryWindow, now)
}

// Failures returns the latest streak of failed connections and prerequisites.
func (n *Network) Failures() timing.Streak { return *n.latestFailures() }

func (n *Network) latestFailures() *timing.Streak {
	if n.concurrent.Last.After(n.failures.Last) {
		return &n.concurrent
	}
	return &n.failures
}

// EverAnswered reports whether any broker has answered more than a handshake.
func (n *Network) EverAnswered() bool { return !n.answeredAt.IsZero() }

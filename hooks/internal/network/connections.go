package network

import (
	"errors"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/timing"
)

// shareFetchMargin is what franz-go allows a ShareFetch beyond its wait, connecting included.
const shareFetchMargin = 5 * time.Second

// DialStarted notes that the dialer was called. It needs no lock.
func (n *Network) DialStarted() { n.dials.Add(1) }

// DialEnded notes that the dialer has returned. It needs no lock.
func (n *Network) DialEnded() { n.dials.Add(-1) }

// An Attempt is one try to open a connection: the dial, TLS, the version check and SASL.
type Attempt struct {
	Broker kgo.BrokerMetadata
	Took   time.Duration
	Dialed bool  // the dialer returned a connection
	Err    error // nil if the connection is open
}

// ConnectEnded takes an attempt, and returns why it failed. The cause is empty
// if it succeeded, or if the application itself ended it.
func (n *Network) ConnectEnded(attempt Attempt, now time.Time) (cause string) {
	b := n.broker(attempt.Broker.NodeID)
	b.dialedAt = now
	if attempt.Err == nil {
		b.connects.Reset()
		b.outageSince = time.Time{}
		if attempt.Took >= shareFetchMargin {
			b.slowConnectAt = now
		}
		return ""
	}
	cause = n.connectCause(attempt)
	if causes.Intended(cause) {
		return ""
	}

	since := now.Add(-attempt.Took)
	followsTimeout := !b.outageSince.IsZero() && since.Sub(b.outageAt) <= MaxBackoff
	if followsTimeout {
		since = b.outageSince
	}
	b.connects.Fail(cause, since, now, timing.FailureTTL)
	n.failures.Fail(cause, since, now, timing.FailureTTL)
	n.isolation.Fail(cause, timing.Latest(since, n.answeredAt), now, timing.FailureTTL)
	address := net.JoinHostPort(attempt.Broker.Host, strconv.Itoa(int(attempt.Broker.Port)))
	if len(n.refusing) < enoughBrokers && !slices.Contains(n.refusing, address) {
		n.refusing = append(n.refusing, address)
	}
	return cause
}

func (n *Network) connectCause(attempt Attempt) string {
	cause := causes.Of(attempt.Err)
	_, closedAtOnce := errors.AsType[*kgo.ErrFirstReadEOF](attempt.Err)
	switch {
	case causes.Intended(cause), cause == causes.TLSFailed:
		return cause
	case !attempt.Dialed:
		return causes.DialFailed
	case closedAtOnce:
		return causes.ConnectionClosed
	case n.config.UsesSASL && (cause == causes.ConnectionClosed || cause == causes.ClientError):
		return causes.SASLFailed
	}
	return cause
}

// ConnectFailures returns the broker's streak of failed connections, or nil
// unless it is still going. The caller must not change it.
func (n *Network) ConnectFailures(id int32, now time.Time) *timing.Streak {
	b := n.brokers.Get(id)
	if b == nil || !b.connects.FailedWithin(timing.FailureTTL, now) {
		return nil
	}
	return &b.connects
}

// ConnectedSlowlyFor reports whether the connection for a request that was sent
// at that time took all of a ShareFetch's margin to open.
func (n *Network) ConnectedSlowlyFor(id int32, sentAt time.Time) bool {
	b := n.brokers.Get(id)
	return b != nil && sentAt.Sub(b.slowConnectAt).Abs() < time.Second
}

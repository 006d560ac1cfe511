package membership

import (
	"cmp"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/kmon/hooks/internal/failure"
	"example.com/kmon/hooks/internal/network"
	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/timing"
	"example.com/kmon/internal/wire"
)

// heartbeatLimit is how long heartbeats may fail before that is reported. It is
// less than the grace period if the session would otherwise be nearly over.
func (m *Member) heartbeatLimit() time.Duration {
	session := m.config.SessionTimeout
	if m.protocol != Classic {
		session = min(session, brokerSession)
	}
	limit := session * 2 / 3
	if limit >= m.config.Grace {
		return m.config.Grace
	}
	// The session's clock started one interval before the first failure.
	return max(limit-m.heartbeats.interval, limit/2)
}

func (m *Member) heartbeatFailure(now time.Time) *failure.Failure {
	var since time.Time
	switch {
	case m.heartbeatsKeepFailing(now):
		since = m.heartbeats.failures.First
	case m.heartbeatOverdue(now):
		since = m.heartbeatDueAt()
	default:
		return nil
	}
	cause, broker := m.whyNoHeartbeat(now)
	return &failure.Failure{Cause: cause, Since: since, Broker: failure.BrokerID(broker)}
}

func (m *Member) heartbeatsKeepFailing(now time.Time) bool {
	h := &m.heartbeats
	if h.rejoinedAt.IsZero() {
		return h.failures.Active() && now.Sub(h.failures.First) >= m.heartbeatLimit()
	}
	// A rejoin does not end the failures, but the time since it began does not count toward the limit.
	return h.failures.Count > 1 && h.rejoinedAt.Sub(h.failures.First) >= m.heartbeatLimit()
}

func (m *Member) heartbeatOverdue(now time.Time) bool {
	return m.state == active && now.Sub(timing.Latest(m.heartbeatDueAt(), m.resumedAt)) >= m.heartbeatLimit()
}

// whyNoHeartbeat returns the cause of failing heartbeats, with the broker that
// it is true of. After a failover that is not the present coordinator.
func (m *Member) whyNoHeartbeat(now time.Time) (cause string, broker int32) {
	if m.inFlight == 0 {
		if unsent := m.whyNoneIsSent(now); unsent != "" {
			return unsent, m.coordinator
		}
	}
	switch {
	case m.heartbeats.failures.Active():
		return m.heartbeats.failures.Cause, m.heartbeats.broker
	case m.inFlight > 0:
		return causes.NoResponse, m.coordinator
	default:
		return cmp.Or(m.network.Cause(now), causes.NotSent), wire.NoBroker
	}
}

// whyNoneIsSent returns a cause that is newer than the last failed heartbeat, or "".
func (m *Member) whyNoneIsSent(now time.Time) string {
	failures := &m.heartbeats.failures
	for _, other := range []*timing.Streak{m.network.ConnectFailures(m.coordinator, now), &m.lookups} {
		if other.FailedWithin(network.RetryWindow, now) && other.Last.After(failures.Last) {
			return other.Cause
		}
	}
	stalledSince := m.stalledSince(now)
	notTrying := !stalledSince.IsZero() && m.spansTwoTicks(stalledSince, now)
	// A blocked member may have given up heartbeats, and then their last error says nothing of the present.
	gaveUp := !m.blockedSince(now).IsZero() && !failures.FailedWithin(network.RetryWindow, now)
	if notTrying && (failures.Count < 2 || gaveUp) {
		return causes.NotSent
	}
	return ""
}

func (m *Member) joinFailure(now time.Time) *failure.Failure {
	failures := &m.joins.failures
	limit := m.config.Grace
	if failures.Cause == kerr.UnreleasedInstanceID.Message {
		// The last holder of the instance ID may only have died, and then its session must run out first.
		limit = max(limit, brokerSession+network.MaxBackoff)
	}
	// A coordinator refuses at once, so a join that it has kept this long is waiting for the other members.
	admitted := m.state == joining && failures.Cause != causes.NoResponse && !failures.FailedWithin(network.RetryWindow, now)
	if admitted || !failures.Spans(limit) {
		return nil
	}
	return failure.Of(failures)
}

func (m *Member) commitFailure() *failure.Failure {
	if !m.commits.errors.Spans(m.config.Grace) {
		return nil
	}
	return failure.Of(&m.commits.errors)
}

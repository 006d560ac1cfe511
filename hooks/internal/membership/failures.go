package membership

import (
	"cmp"
	"slices"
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

// rememberHeartbeatFailure keeps the cause for a time when the member no longer even tries.
func (m *Member) rememberHeartbeatFailure(now time.Time) {
	found := m.heartbeatFailure(now)
	if found == nil || found.Cause != causes.NotSent {
		m.heartbeats.reported = found
	}
}

// heartbeatFailure keeps the last cause while a member that has stopped trying is not
// yet reported as stopped or blocked. It would otherwise look well in between.
func (m *Member) heartbeatFailure(now time.Time) *failure.Failure {
	found := m.presentHeartbeatFailure(now)
	reported := m.heartbeats.reported
	if found == nil || found.Cause != causes.NotSent || reported == nil {
		return found
	}
	stalledSince := m.stalledSince(now)
	stallIsReported := !stalledSince.IsZero() && m.spansTwoTicks(stalledSince.Add(m.config.Grace), now)
	if !stallIsReported {
		found.Cause = reported.Cause
		found.Topic = reported.Topic
		if reported.Broker != nil {
			found.Broker = new(*reported.Broker)
		}
	}
	return found
}

func (m *Member) presentHeartbeatFailure(now time.Time) *failure.Failure {
	var since time.Time
	switch {
	case m.heartbeatsKeepFailing(now):
		since = m.heartbeats.failures.First
	case m.heartbeatOverdue(now):
		since = m.heartbeatDueAt()
	case m.groupNeverSettles():
		rejoins := &m.heartbeats.rejoinOrders
		return &failure.Failure{Cause: rejoins.Cause, Since: rejoins.First, Broker: failure.BrokerID(m.askedBroker)}
	default:
		return nil
	}
	cause, broker := m.whyNoHeartbeat(now)
	return &failure.Failure{Cause: cause, Since: since, Topic: m.topicFailingWith(cause), Broker: failure.BrokerID(broker)}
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
	switch {
	case !admitted && failures.Spans(limit):
		return &failure.Failure{Cause: failures.Cause, Since: failures.First, Topic: m.topicFailingWith(failures.Cause)}
	case m.joinsKeepRestarting():
		return failure.Of(&m.joins.restarts)
	case m.offsets.keepEvicting(m.config.Grace, now):
		return failure.Of(&m.offsets.evictions)
	}
	return nil
}

// topicFailingWith returns the first of the member's topics to which Metadata gives
// that error, or "". A coordinator that refuses a member for a topic does not name it.
func (m *Member) topicFailingWith(cause string) string {
	for _, t := range m.topology.FailingSubscriptions() {
		if t.Errors.Cause == cause {
			return t.Name
		}
	}
	return ""
}

func (m *Member) commitFailure(now time.Time) *failure.Failure {
	c := &m.commits
	switch {
	case c.errors.Spans(m.config.Grace), m.commitStaysRefused(now):
		return failure.Of(&c.errors)
	case m.commitsKeepCrossing():
		return failure.Of(&c.crossings)
	}
	return m.acknowledgementFailure()
}

// commitStaysRefused is for a consumer that commits seldom or has fallen idle, and so does not try again.
func (m *Member) commitStaysRefused(now time.Time) bool {
	errors := &m.commits.errors
	if !errors.Active() || errors.Spans(m.config.Grace) {
		return false
	}
	waited := now.Sub(timing.Latest(errors.Last, m.resumedAt))
	return waited >= m.longestExcuse() && slices.ContainsFunc(m.commits.wanted, m.isUncommitted)
}

// isUncommitted allows for a commit that arrived although its answer did not, as a later OffsetFetch shows.
func (m *Member) isUncommitted(o wire.GroupOffset) bool {
	t := m.topology.Lookup(o.Topic, o.TopicID)
	return t != nil && m.owned.Includes(t, o.Partition) && m.fetcher.Progress(t, o.Partition).Committed < o.Offset
}

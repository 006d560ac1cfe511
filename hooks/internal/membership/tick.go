package membership

import (
	"cmp"
	"time"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/timing"
)

// Advance concludes a rebalance whose second round has not come, and forgets old ones.
func (m *Member) Advance(now time.Time) { m.rebalances.advance(now) }

// Tick is called once a period. Beyond what Advance does, it notes what the
// absence of requests says about the member.
func (m *Member) Tick(now time.Time) {
	m.Advance(now)
	m.tickSilence(now)
	if m.departed() {
		return
	}
	if m.config.RevokeMustCommit && m.config.CommitsMarks {
		m.progress.WantPollSample()
	}
	m.tickStall(now)
	m.tickCommitWait()
	m.dropObsoleteCommits(now)
	m.dropObsoleteAcknowledgements(now)
	m.dropLostRefusals()
	m.rememberHeartbeatFailure(now)

	networkCause := m.network.Cause(now)
	if m.waitsForKafka(networkCause, now) || m.waitsForCommit(now) {
		m.noteNetworkDelay(now)
	}
	h := &m.heartbeats
	rejoining := m.state != active && !h.rejoinedAt.IsZero()
	if rejoining && now.Sub(h.failures.Last) > m.heartbeatLimit()/2 {
		h.failures.Reset() // a long join is another matter than the heartbeat before it
	}
	if m.state == unjoined && m.inFlight == 0 && !m.knownBlocked(now) {
		m.noteWhyNotJoining(networkCause, now)
	}
}

// waitsForKafka reports whether the member has not heard from its coordinator for
// longer than usual, and something outside the process explains that.
func (m *Member) waitsForKafka(networkCause string, now time.Time) bool {
	// franz-go does not rejoin while a commit is under way.
	heldByCommit := m.state != active && !m.hasStepDue() && m.commits.retrying(now)
	explained := networkCause != "" || m.inFlight > 0 || heldByCommit
	return explained && now.Sub(m.heardAt) > m.heartbeats.interval+time.Second
}

// noteWhyNotJoining counts a join that cannot even be sent as one that failed.
func (m *Member) noteWhyNotJoining(networkCause string, now time.Time) {
	failures := &m.joins.failures
	if m.protocol != "" {
		// A request that is merely slow does not count, since a refused join has a better cause.
		if m.network.Retrying(now) && m.fetcher.Consumes() {
			failures.Fail(networkCause, now, now, timing.Forever)
		}
		return
	}
	cause := cmp.Or(m.whyNeverTried(now), networkCause)
	if cause != "" && m.fetcher.Consumes() {
		failures.Fail(cause, now, now, timing.Forever)
	} else {
		failures.Reset()
	}
}

// whyNeverTried returns what Metadata has against joining, or "". franz-go
// joins only once one of its topics exists.
func (m *Member) whyNeverTried(now time.Time) string {
	if !m.network.EverAnswered() || m.network.Retrying(now) {
		return ""
	}
	if m.topology.Subscription.Regex {
		return causes.NoMatch
	}
	failing := m.topology.FailingSubscriptions()
	if len(failing) == 0 || len(failing) < len(m.topology.Subscription.Current()) {
		return ""
	}
	return failing[0].Errors.Cause
}

// Resumed keeps a time in which the process did not run from counting against the member.
func (m *Member) Resumed(suspended time.Duration, now time.Time) {
	m.resumedAt = now
	stalledSince := m.stalledSince(now.Add(-suspended))
	m.excusedAt = cmp.Or(timing.Postponed(stalledSince, suspended, now), now)
	s := &m.stall
	s.since = timing.Postponed(s.since, suspended, now)
	s.advancedAt = timing.Postponed(s.advancedAt, suspended, now)
	s.polledAt = timing.Postponed(s.polledAt, suspended, now)
}

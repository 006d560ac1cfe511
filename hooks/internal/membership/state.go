package membership

import (
	"time"

	"example.com/kmon/hooks/internal/failure"
	"example.com/kmon/internal/timing"
)

// A state is where a member stands with its coordinator. Only this file changes it.
type state int

const (
	unjoined state = iota // not in the group, and not in a classic join or sync
	joining               // in a classic join or sync, during which no heartbeat is due
	active                // accepted; its heartbeats are due
	left                  // it has asked to leave
)

// heartbeats is the state of a member's heartbeats.
type heartbeats struct {
	interval time.Duration // the client's option, or the broker's once it has said
	// failures is ended by an accepted heartbeat, but not by a rejoin: a member
	// that is evicted after each join would otherwise look healthy.
	failures   timing.Streak
	broker     int32     // where the last of them failed, which may no longer be the coordinator
	rejoinedAt time.Time // the first rejoin since the last of them; zero if there has been none

	// rejoinOrders has one failure for each session that was told to rejoin. A heartbeat with no error ends it.
	rejoinOrders timing.Streak
	// reported is the failure as the last Tick found it, unless that was only that none is sent. It is nil if there is none.
	reported *failure.Failure
}

// joins is the state of a member's attempts to join.
type joins struct {
	failures timing.Streak
	// sessionsFail is set when joins succeed and the sessions then fail. Only a
	// session that lasts then ends the failures.
	sessionsFail bool
	sessionStart time.Time // the last join that succeeded

	restarts timing.Streak // answers that made the join start again, since the last that succeeded
}

// classicJoinUnderWay takes a JoinGroup or a SyncGroup request.
func (m *Member) classicJoinUnderWay() { m.state = joining }

// epochJoinUnderWay takes a heartbeat with epoch 0.
func (m *Member) epochJoinUnderWay() { m.state = unjoined }

func (m *Member) joined(now time.Time) {
	m.state = active
	m.acceptedAt = now
	m.joins.sessionStart = now
	m.joins.restarts.Reset()
	m.noteRejoin(now)
	if !m.joins.sessionsFail {
		m.joins.failures.Reset()
	}
}

func (m *Member) noteRejoin(now time.Time) { timing.HoldSince(&m.heartbeats.rejoinedAt, true, now) }

func (m *Member) joinFailed(cause string, sentAt, now time.Time) {
	if m.state != left {
		m.state = unjoined
		m.joins.failures.Fail(cause, sentAt, now, timing.Forever)
	}
}

func (m *Member) heartbeatAccepted(now time.Time) {
	m.state = active
	m.acceptedAt = now
	m.heartbeats.failures.Reset()
	sessionHasLasted := now.Sub(m.joins.sessionStart) > m.heartbeatLimit()/2
	if !m.joins.sessionsFail || sessionHasLasted {
		m.joins.failures.Reset()
		m.joins.sessionsFail = false
	}
}

// heartbeatFailed counts a first join as a join, although under KIP-848 it is a
// heartbeat like any other.
func (m *Member) heartbeatFailed(cause string, sentAt, now time.Time) {
	if m.acceptedAt.IsZero() {
		m.joinFailed(cause, sentAt, now)
		return
	}
	h := &m.heartbeats
	if m.state == active {
		sentAt = timing.Earliest(sentAt, m.heartbeatDueAt())
	}
	h.failures.Fail(cause, sentAt, now, timing.Forever)
	h.rejoinedAt = time.Time{}
	h.broker = m.askedBroker
	if m.coordinatorUnreachable(now) {
		h.broker = m.coordinator
	}
}

func (m *Member) heartbeatDueAt() time.Time { return m.acceptedAt.Add(m.heartbeats.interval) }

func (m *Member) coordinatorUnreachable(now time.Time) bool {
	return m.network.ConnectFailures(m.coordinator, now) != nil
}

// stepDue notes that the member must take a step, in the given phase of a rebalance.
func (m *Member) stepDue(phase string, now time.Time) {
	timing.HoldSince(&m.stepDueSince, true, now)
	m.rebalances.enterPhase(phase, now)
}

func (m *Member) hasStepDue() bool { return !m.stepDueSince.IsZero() }

// MayRevoke reports whether the member's next step is due, which may be to give up partitions.
func (m *Member) MayRevoke() bool { return m.hasStepDue() }

func (m *Member) clearStepDue() { m.stepDueSince = time.Time{} }

// evicted takes an error after which franz-go gives up its partitions, runs the
// application's callback for them, and then rejoins.
func (m *Member) evicted(now time.Time) {
	m.dropOut(now)
	if m.protocol != Share { // a share consumer has no callback to wait for
		m.stepDue(phaseRevoke, now)
	}
}

func (m *Member) dropOut(now time.Time) {
	m.state = unjoined
	if m.protocol != "" {
		m.rebalances.begin(TriggerError, now)
		m.loseAll()
	}
}

// SessionFailed takes franz-go's own word that the session has ended, which
// comes once the application's callback has returned.
func (m *Member) SessionFailed(cause string, now time.Time) {
	if m.state == left || m.protocol == Share {
		return
	}
	m.attributeSessionFailure(cause, now)

	// The time in the callback was no attempt to heartbeat, nor one to join.
	if m.hasStepDue() && m.heartbeats.failures.Count == 1 {
		m.noteRejoin(now)
	}
	if failures := &m.joins.failures; failures.Count == 1 {
		failures.First = failures.First.Add(now.Sub(failures.Last))
		failures.Last = now
	}

	m.dropOut(now)
	m.clearStepDue()
	m.triedAt = now
	m.rebalances.endPhase(now)
}

// attributeSessionFailure counts the failure against heartbeats or joins, unless
// an answer on the wire has already been counted for it.
func (m *Member) attributeSessionFailure(cause string, now time.Time) {
	h := &m.heartbeats
	heartbeatOverdue := now.Sub(m.acceptedAt) > 2*h.interval
	heartbeatJustFailed := h.failures.Active() && h.rejoinedAt.IsZero()
	switch {
	case m.state == active && (heartbeatOverdue || m.coordinatorUnreachable(now)):
		m.heartbeatFailed(cause, now, now)
	case m.state == active && !heartbeatJustFailed, m.state == joining:
		m.joinFailed(cause, now, now)
		m.joins.sessionsFail = true
	}
}

func (m *Member) leave() {
	m.assign(nil)
	m.rebalances.conclude()
	m.state = left
	m.clearStepDue()
	m.heartbeats.failures.Reset()
	m.heartbeats.rejoinOrders.Reset()
	m.joins.failures.Reset()
	m.joins.restarts.Reset()
	m.commits.forget()
	m.offsets.evictions.Reset()
	m.offsets.refused = nil
	m.classic.plan = nil
	m.revokes.released = nil
}

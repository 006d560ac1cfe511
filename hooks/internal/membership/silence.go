package membership

import (
	"time"

	"example.com/kmon/hooks/internal/network"
	"example.com/kmon/internal/timing"
)

// silence is what is known of the time since a member last sent a heartbeat,
// join or sync. The next such request resets it.
type silence struct {
	beganInOutage bool // an outage came first, which would have swallowed a request to leave
	unexplained   bool // at some Tick it had gone on with nothing in the member's way
	meansLeft     bool // at the last such Tick the member was taken to have left
}

// tickSilence remembers how a silence began, since a later outage would excuse it.
func (m *Member) tickSilence(now time.Time) {
	s := &m.silence
	switch {
	case !m.silentSince(now).IsZero():
		s.unexplained = true
		s.meansLeft = m.HasLeft(now)
	case !s.unexplained && m.network.Failures().Last.After(m.triedAt):
		s.beganInOutage = true
	}
}

// silentSince returns since when the member has tried nothing, although nothing
// kept it from trying. It returns the zero time if the member is not silent.
func (m *Member) silentSince(now time.Time) time.Time {
	if m.protocol == "" || m.inFlight > 0 {
		return time.Time{}
	}
	pause := m.heartbeats.interval
	if m.state != active || m.heartbeats.failures.Active() {
		pause = max(pause, network.MaxBackoff)
	}
	since := timing.Latest(m.triedAt.Add(pause), m.excusedAt)
	if !m.spansTwoTicks(since, now) {
		return time.Time{}
	}
	return since
}

// spansTwoTicks reports whether the Ticks since then have had the chance to find an excuse.
func (m *Member) spansTwoTicks(since, now time.Time) bool { return now.Sub(since) > 2*m.config.Period }

// departed reports whether the member had left its group at the last event or Tick.
func (m *Member) departed() bool { return m.state == left || m.silence.meansLeft }

// HasLeft reports whether the member has left its group, with or without a request that says so.
func (m *Member) HasLeft(now time.Time) bool {
	if m.departed() {
		return true
	}
	silentSince := m.silentSince(now)
	return !silentSince.IsZero() && m.leftSilently(silentSince, now)
}

// leftSilently reports whether a silent member has left. A static member sends
// no request to say so, nor does one that never got an ID or is cut off, and a
// share member first waits for its fetches. The one known way for franz-go to stop
// by itself is a callback's error on the fetched offsets, after which nothing is fetched.
func (m *Member) leftSilently(silentSince, now time.Time) bool {
	if m.id == "" || m.protocol == Share {
		return true
	}
	// A blocked member's silence keeps its start through an outage, but says nothing of leaving.
	if !m.spansTwoTicks(m.networkDelayAt, now) {
		return false
	}
	leavesUnseen := m.silence.beganInOutage || m.config.Static && m.protocol == Classic
	inCallbackAfterEviction := m.state != active && m.hasStepDue()
	if !leavesUnseen || inCallbackAfterEviction {
		return false
	}
	return !m.stillFetches(silentSince) && !m.AwaitsStart()
}

// stillFetches reports whether a silent member goes on consuming. franz-go drops
// its fetches on leaving or stopping, but only once the callback has returned.
func (m *Member) stillFetches(silentSince time.Time) bool {
	for t, index := range m.topology.PartitionsOf(m.owned) {
		if m.fetcher.FetchesSince(t, index, silentSince) {
			return true
		}
	}
	return false
}

package membership

import (
	"time"

	"example.com/kmon/internal/timing"
)

// A stall is a time in which a member does not take its next step in the group.
// It is blocked if it must rejoin or give up partitions and has not, and silent
// if it has stopped sending. The step may be waiting for the application's work,
// so the member is hung only once that work stands still.
type stall struct {
	since time.Time // zero if there is none
	// settled is set once the stall is a third of the grace period old. What was under
	// way when it began, such as an autocommit, has then ended, and is not taken for work.
	settled bool
	sampled bool // the member's work has been sampled during it

	advancedAt time.Time // the work that it waits for last moved
	polls      int       // samples that found a new poll; counted only under BlockRebalanceOnPoll
	polledAt   time.Time // the last of them
	// stillConsuming is set if records were polled from a partition that the member
	// is giving up. franz-go stops that before a callback can wait for their workers.
	stillConsuming bool
}

// maxStallPolls is how many polls one stall can let through under
// BlockRebalanceOnPoll. franz-go waits for AllowRebalance before each of up to
// four callbacks, and a poll can start between any two. More polls than that
// mean that AllowRebalance is not being called.
const maxStallPolls = 4

func (m *Member) tickStall(now time.Time) {
	since := m.stalledSince(now)
	if !since.Equal(m.stall.since) {
		m.stall = stall{since: since}
	}
	m.stall.settled = !since.IsZero() && now.Sub(since) >= m.config.Grace/3
}

// stalledSince returns since when the member has been blocked or silent, or the zero time.
func (m *Member) stalledSince(now time.Time) time.Time {
	if blockedSince := m.blockedSince(now); !blockedSince.IsZero() {
		return blockedSince
	}
	return m.silentSince(now)
}

// blockedSince returns since when the application has kept the member from
// rejoining or giving up partitions, or the zero time.
func (m *Member) blockedSince(now time.Time) time.Time {
	if m.hasStepDue() {
		return timing.Latest(m.stepDueSince, m.excusedAt)
	}
	silentSince := m.silentSince(now)
	if !silentSince.IsZero() && (m.awaitsPoll() || m.stillFetches(silentSince)) {
		return silentSince
	}
	return time.Time{}
}

// knownBlocked reports whether the member has been blocked for the grace period
// with nothing on the network in its way.
func (m *Member) knownBlocked(now time.Time) bool {
	since := m.blockedSince(now)
	return !since.IsZero() && now.Sub(since) >= m.config.Grace
}

// noteNetworkDelay notes that the network explains why the member sends nothing.
// That cannot undo a block which is already known.
func (m *Member) noteNetworkDelay(now time.Time) {
	m.networkDelayAt = now
	if !m.knownBlocked(now) {
		m.excusedAt = now
	}
}

// awaitsPoll reports whether a stall would be waiting for the records of a poll.
func (m *Member) awaitsPoll() bool {
	return m.config.BlockRebalance && m.progress.Unfinished() > 0 && m.stall.polls <= maxStallPolls
}

// hungSince returns since when a stall that began at since is known to have
// stood still, or the zero time if it may yet end by itself.
func (m *Member) hungSince(since, now time.Time) time.Time {
	networkJustDelayed := now.Sub(m.networkDelayAt) < m.config.Grace
	pollMayStillEnd := m.awaitsPoll() && now.Before(m.progress.DueAt())
	if networkJustDelayed || pollMayStillEnd {
		return time.Time{}
	}
	if m.reachedAt.Before(m.networkDelayAt) {
		// The step may have ended, with the member still unable to say so.
		since = timing.Latest(since, m.networkDelayAt)
	}

	s := &m.stall
	switch {
	case s.stillConsuming:
		return since
	case s.polls > maxStallPolls:
		// A loop may gather several polls and then work on them, so the work
		// since the last poll still counts.
		workedTo := timing.Latest(s.advancedAt, s.polledAt, timing.Earliest(m.progress.DueAt(), now))
		return since.Add(workedTo.Sub(s.polledAt))
	default:
		return timing.Latest(since, s.advancedAt)
	}
}

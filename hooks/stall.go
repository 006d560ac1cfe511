package hooks

import "time"

// A stall is a time in which a member does not take its next step in the group:
// it must rejoin or give up partitions and has not, or it has fallen silent.
// The step may be waiting for the application's work, and is hung only once that
// work stands still.
type stall struct {
	since time.Time // zero if there is none
	// settled is set once the stall is a few seconds old. What was under way when
	// it began, such as an autocommit, has then ended, and is not taken for work.
	settled bool
	// sampled is set once the member's work has been sampled during it.
	sampled bool

	advancedAt time.Time // the awaited work last moved
	polls      int       // samples that found a new poll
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

// blockedSince returns since when the application has kept the member from
// rejoining or giving up partitions, or the zero time.
func (m *member) blockedSince(now time.Time) time.Time {
	if !m.owesSince.IsZero() {
		return latest(m.owesSince, m.excusedAt)
	}
	if silent := m.silentSince(now); !silent.IsZero() && (m.awaitsPoll() || m.stillFetches(silent)) {
		return silent
	}
	return time.Time{}
}

// stalledSince returns since when the member has been blocked or silent.
func (m *member) stalledSince(now time.Time) time.Time {
	if blocked := m.blockedSince(now); !blocked.IsZero() {
		return blocked
	}
	return m.silentSince(now)
}

// knownBlocked reports whether the member has been blocked for the grace period
// with nothing on the network in its way.
func (m *member) knownBlocked(now time.Time) bool {
	blocked := m.blockedSince(now)
	return !blocked.IsZero() && now.Sub(blocked) >= m.c.tracker.grace
}

// hindered notes that the network explains why the member sends nothing. That
// cannot undo a block which is already known.
func (m *member) hindered(now time.Time) {
	m.hinderedAt = now
	if !m.knownBlocked(now) {
		m.excusedAt = now
	}
}

// postpone keeps a time in which the process did not run from counting against it.
func (m *member) postpone(suspended time.Duration, now time.Time) {
	stalled := m.stalledSince(now.Add(-suspended))
	for _, t := range []*time.Time{&stalled, &m.stall.since, &m.stall.advancedAt, &m.stall.polledAt, &m.work.changedAt} {
		if !t.IsZero() {
			*t = earliest(t.Add(suspended), now)
		}
	}
	m.excusedAt = earliest(stalled, now)
}

func (m *member) tickStall(now time.Time) {
	since := m.stalledSince(now)
	if !since.Equal(m.stall.since) {
		m.stall = stall{since: since}
	}
	m.stall.settled = !since.IsZero() && now.Sub(since) >= m.c.tracker.grace/3
}

// pollBegan takes a sample that found a new poll.
func (m *member) pollBegan(now time.Time) {
	s := &m.stall
	if s.since.IsZero() || !m.c.settings.BlockRebalance {
		return
	}
	s.polls++
	s.polledAt = now
	if s.settled {
		s.advancedAt = now
	}
}

// partitionWorked takes a sample of one partition. Under BlockRebalanceOnPoll a
// stall waits for all that was polled. Otherwise polls go on beside it, and it
// can wait only for the workers of the partitions that it gives up, or for a
// queue that they share with the records which were polled before it began.
func (m *member) partitionWorked(t *topic, index int32, sampled *sampledWork, change workChange, now time.Time) {
	s := &m.stall
	if !s.sampled {
		sampled.polledAtStall = sampled.polled
	}
	if !s.settled {
		sampled.awaited = m.givesUpAll() || !m.owns(t, index)
		return
	}
	blocksPolls := m.c.settings.BlockRebalance
	if change.polled && sampled.awaited && !blocksPolls {
		s.stillConsuming = true
	}
	queuedBefore := sampled.done < sampled.polledAtStall
	if change.advanced && (sampled.awaited || blocksPolls || queuedBefore) {
		s.advancedAt = now
	}
}

// givesUpAll reports whether a stalled member is eager, or may be leaving.
func (m *member) givesUpAll() bool { return m.owesSince.IsZero() || m.eager() }

// awaitsPoll reports whether the stall is waiting for the records of a poll.
func (m *member) awaitsPoll() bool {
	return m.c.settings.BlockRebalance && m.work.unfinished > 0 && m.stall.polls <= maxStallPolls
}

// hungSince returns since when a stall that began at since is known to have
// stood still, or the zero time if it may yet end by itself.
func (m *member) hungSince(since, now time.Time) time.Time {
	s := &m.stall
	switch {
	case now.Sub(m.hinderedAt) < m.c.tracker.grace:
		return time.Time{}
	case m.awaitsPoll() && now.Before(m.work.dueAt()):
		return time.Time{}
	case m.reachedAt.Before(m.hinderedAt):
		// The step may have ended, with the member still unable to say so.
		since = latest(since, m.hinderedAt)
	}
	switch {
	case s.stillConsuming:
		return since
	case s.polls > maxStallPolls:
		// A loop may gather several polls and then work on them, so the work
		// since the last poll still counts.
		workedTo := latest(s.advancedAt, s.polledAt, earliest(m.work.dueAt(), now))
		return since.Add(workedTo.Sub(s.polledAt))
	default:
		return latest(since, s.advancedAt)
	}
}

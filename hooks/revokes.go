package hooks

import (
	"slices"
	"time"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/wire"
)

// uncommittedFor is how long a revoke that left work uncommitted is reported.
const uncommittedFor = 5 * time.Minute

// revokes follows the partitions that a member gives up, until its callback for
// them has returned.
type revokes struct {
	// released are the partitions that the coordinator has taken away, and lost is
	// set if that was by eviction, after which no commit is possible.
	released assignment
	lost     bool

	// uncommitted are the places where the latest such revoke left finished work
	// uncommitted. That was at lastAt, in a run of them that began at firstAt.
	uncommitted     failures
	firstAt, lastAt time.Time
}

// release notes the partitions that the member has, and next does not.
func (m *member) release(next assignment) {
	if m.revokes.released == nil {
		m.revokes.released = assignment{}
	}
	given := assignment{}
	for ref, partitions := range m.owned {
		kept := func(index int32) bool { return next.has(ref, index) }
		given.add(ref, slices.DeleteFunc(slices.Clone(partitions), kept))
		m.revokes.released.add(ref, given[ref])
	}
	m.allowUnseenMarks(given)
}

// allowUnseenMarks gives a loop the time to finish the records that it may have in
// hand. franz-go ignores marks on a partition that it has given up, so their
// absence proves nothing, unless the loop had stopped before.
func (m *member) allowUnseenMarks(given assignment) {
	p := &m.c.polls
	now := m.c.lookedAt
	stopped := p.overdueFor(m.c.tracker.grace, now)
	if !m.c.settings.CommitsMarks || m.c.settings.BlockRebalance || stopped {
		return
	}
	// Without a sample since the last poll, all that has arrived may be in hand.
	sampled := m.work.betweenPolls && m.work.polls == p.count.Load()
	var records int64
	for t, index := range m.c.topics.partitionsOf(given) {
		found := t.find(index)
		if found == nil || found.in == nil {
			continue
		}
		h := &found.in.handover
		polled := found.in.arrivedTo
		if sampled && h.sampled != nil {
			polled = h.sampled.polled
		}
		records += max(polled-h.commit, 0)
	}
	p.marksUnseenUntil = latest(p.marksUnseenUntil, now.Add(m.work.timeFor(records)))
}

// revokeMustCommit reports whether the application relies on autocommits, and
// has replaced the revoke callback in which franz-go makes the last of them.
func (m *member) revokeMustCommit() bool {
	s := &m.c.settings
	return s.RevokeCallback && !s.ManualCommits && !s.Transactional && s.Knows("AutoCommitMarks", "BlockRebalanceOnPoll")
}

// revokeEnded takes the request that shows the member to have let go of the
// released partitions. It is called before the debt of that step is cleared.
func (m *member) revokeEnded(now time.Time) {
	r := &m.revokes
	released := r.released
	lost := r.lost
	r.released = nil
	r.lost = false

	askedFor := !m.owesSince.IsZero() // otherwise the application dropped them itself
	couldCommit := !lost && m.c.requests.setback.last.Before(m.owesSince) && !m.commits.errors.open()
	if !m.revokeMustCommit() || !askedFor || !couldCommit {
		return
	}
	cause := causes.PolledRecords
	if m.c.settings.CommitsMarks {
		cause = causes.MarkedRecords
	}
	since := r.firstAt
	if now.Sub(r.lastAt) > uncommittedFor {
		since = now
	}
	var found failures
	for t, index := range m.c.topics.partitionsOf(released) {
		p := t.find(index)
		if p == nil || p.in == nil || p.in.broker == nil || !m.subscribesTo(t) {
			continue
		}
		if h := &p.in.handover; m.finishedTo(h, now) > max(h.commit, p.in.committed) {
			found.add(t.name, index, wire.NoBroker, cause, since)
		}
	}
	if found != nil {
		r.uncommitted = found
		r.firstAt = since
		r.lastAt = now
	}
}

// finishedTo returns an offset that a commit on revoke would have reached.
func (m *member) finishedTo(h *handover, now time.Time) int64 {
	var sampled sampledWork
	if h.sampled != nil {
		sampled = *h.sampled
	}
	polled := max(sampled.polled, h.to)
	// franz-go forgets a partition's marks along with it, so the last of them are
	// never sampled. A loop that marks each poll whole before the next has made
	// them, though, and they are uncommitted unless a commit has only just gone out.
	w := &m.work
	justCommitted := now.Sub(m.commitSentAt) < m.c.tracker.period()/4
	marksKeepUp := w.marksSeen && !w.marksLag && !w.marksInSteps && !justCommitted
	switch {
	case !m.c.settings.CommitsMarks, marksKeepUp && m.c.settings.BlockRebalance:
		return polled
	case marksKeepUp:
		return max(sampled.marked, h.answerStart(polled))
	default:
		return sampled.marked
	}
}

// subscribesTo is true for a topic by a regular expression that the broker resolves.
func (m *member) subscribesTo(t *topic) bool {
	return m.c.settings.Regex || slices.Contains(m.subscribed, t.key)
}

func (r *revokes) facts(now time.Time) []Failure {
	if now.Sub(r.lastAt) > uncommittedFor {
		return nil
	}
	list := r.uncommitted.sorted()
	for i := range list {
		list[i].Partitions = slices.Clone(list[i].Partitions)
	}
	return list
}

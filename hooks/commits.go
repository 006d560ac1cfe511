package hooks

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/bridge/position"
	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/wire"
)

// commits is the state of a member's committing.
type commits struct {
	errors streak
	wanted []wire.GroupOffset // the last commit sent, until one succeeds
}

// inboundOf returns nil for a partition that cannot be followed.
func (c *client) inboundOf(o wire.GroupOffset) (*topic, *inbound) {
	t := c.topics.lookup(o.Topic, o.TopicID)
	if t == nil {
		return nil, nil
	}
	return t, c.inbound(t, o.Partition)
}

// commitSent counts deliveries that no later Fetch may show, as before a revoke.
func (m *member) commitSent(r *wire.Request) {
	group, offsets := wire.CommitOffsets(r.Message)
	if group != m.group {
		return
	}
	m.commits.wanted = offsets
	m.commitSentAt = r.At
	for _, o := range offsets {
		t, in := m.c.inboundOf(o)
		if in == nil {
			continue
		}
		if o.Offset > in.handover.commit {
			// An evicted member's commits are refused, and still show that it is at work.
			in.handover.commit = o.Offset
			m.c.polls.progressed()
		}
		if in.position < o.Offset && o.Offset <= in.arrivedTo && in.undelivered > 0 {
			m.c.fetchCounts(t).consumed.Add(in.deliver(o.Offset))
		}
	}
}

func (m *member) commitAnswered(r *wire.Request, code int16, now time.Time) {
	group, offsets := wire.CommitOffsets(r.Message)
	if code == 0 || rebalanceError(code) {
		m.reachedAt = now
	}
	switch {
	case group != m.group:
	case rebalanceError(code):
		// Such an answer neither fails nor succeeds, but in time it outdates an earlier error.
		if !m.commits.errors.within(recent, now) {
			m.commits.errors = streak{}
		}
	case code != 0:
		m.commits.errors.fail(causes.OfCode(code), r.At, now, forever)
	default:
		m.commits = commits{}
		for _, o := range offsets {
			if _, in := m.c.inboundOf(o); in != nil && in.committed != o.Offset {
				in.committed = o.Offset
				in.commitKnown = true
				m.c.polls.progressed()
			}
		}
	}
}

// rebalanceError reports whether a commit merely crossed a rebalance.
func rebalanceError(code int16) bool {
	switch kerr.TypedErrorForCode(code) {
	case kerr.RebalanceInProgress, kerr.IllegalGeneration, kerr.UnknownMemberID, kerr.StaleMemberEpoch, kerr.FencedMemberEpoch:
		return true
	}
	return false
}

func (m *member) asksForOwnOffsets(r *wire.Request) bool {
	q, ok := r.Message.(*kmsg.OffsetFetchRequest)
	return ok && (q.Group == m.group || len(q.Groups) == 1 && q.Groups[0].Group == m.group)
}

func (m *member) offsetsFetched(r *wire.Request, answer *kmsg.OffsetFetchResponse, code int16, now time.Time) {
	if !m.asksForOwnOffsets(r) {
		return
	}
	// Other errors end the session, and an unstable commit only waits for a transaction.
	if code == 0 {
		m.offsetFetches = streak{}
	} else if err := kerr.TypedErrorForCode(code); err.Retriable && err != kerr.UnstableOffsetCommit {
		m.offsetFetches.fail(err.Message, r.At, now, recent)
		m.offsetFetchBroker = r.Broker
	}
	m.unstarted = nil
	for o := range wire.FetchedOffsets(answer) {
		if _, in := m.c.inboundOf(o); in != nil && o.Err == 0 {
			in.committed = max(o.Offset, position.Unknown)
			in.commitKnown = true
			m.awaitStart(o, now)
		}
	}
}

// retryingCommit reports whether a commit has failed and is still being tried.
func (m *member) retryingCommit(now time.Time) bool {
	s := &m.commits.errors
	return s.within(hindered, now) || s.open() && m.committing > 0
}

// dropMootCommits ends the streak once none of its offsets is left to commit:
// nothing retries, and the partitions are gone, or were regained and start afresh.
func (m *member) dropMootCommits(now time.Time) {
	if m.retryingCommit(now) {
		return
	}
	for _, o := range m.commits.wanted {
		if t := m.c.topics.lookup(o.Topic, o.TopicID); t != nil && m.owns(t, o.Partition) {
			if in := m.c.inbound(t, o.Partition); in != nil && in.position >= 0 {
				return
			}
		}
	}
	m.commits = commits{}
}

package membership

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/hooks/internal/network"
	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/timing"
	"example.com/kmon/internal/wire"
)

// commits is the state of a member's offset commits.
type commits struct {
	inFlight int       // for any group
	sentAt   time.Time // the last for this group
	errors   timing.Streak
	wanted   []wire.GroupOffset // the offsets of the last commit sent, until one succeeds

	crossings timing.Streak // refusals that name a rebalance which the member did not know of
}

// forget ends the failures, along with the offsets that they were about.
func (c *commits) forget() {
	c.errors.Reset()
	c.wanted = nil
	c.crossings.Reset()
}

// retrying reports whether a commit has failed and is still being tried.
func (c *commits) retrying(now time.Time) bool {
	return c.errors.FailedWithin(network.RetryWindow, now) || c.errors.Active() && c.inFlight > 0
}

func (m *Member) commitSent(r *wire.Request) {
	m.commits.inFlight++
	group, offsets := wire.CommitOffsets(r.Message)
	if group != m.config.Group {
		return
	}
	m.commits.wanted = offsets
	m.commits.sentAt = r.At
	m.fetcher.CommitSent(offsets)
}

func (m *Member) commitAnswered(r *wire.Request, code int16, now time.Time) {
	if code == 0 || crossedRebalance(code) {
		m.reachedAt = now
	}
	group, offsets := wire.CommitOffsets(r.Message)
	if group != m.config.Group {
		return
	}
	m.commitWait.answered(code)
	c := &m.commits
	switch {
	case code == 0:
		c.forget()
		m.commitAccepted(r, offsets)
	case !crossedRebalance(code):
		c.errors.Fail(causes.OfCode(code), r.At, now, timing.Forever)
	default:
		m.commitCrossedRebalance(causes.OfCode(code), r.At, now)
		// Crossing a rebalance is no success, but in time it outdates an earlier error.
		if !c.errors.FailedWithin(timing.FailureTTL, now) {
			c.errors.Reset()
		}
	}
}

func (m *Member) commitAccepted(r *wire.Request, offsets []wire.GroupOffset) {
	if request, ok := r.Message.(*kmsg.TxnOffsetCommitRequest); ok {
		m.offsetsAddedToTransaction(request, offsets)
		return
	}
	m.supersedeTransaction(offsets)
	m.fetcher.CommitAccepted(offsets)
}

// crossedRebalance reports whether a commit was refused with an error that an ordinary rebalance causes.
func crossedRebalance(code int16) bool {
	switch kerr.TypedErrorForCode(code) {
	case kerr.RebalanceInProgress, kerr.IllegalGeneration, kerr.UnknownMemberID, kerr.StaleMemberEpoch, kerr.FencedMemberEpoch:
		return true
	}
	return false
}

// dropObsoleteCommits ends the failures once none of their offsets is left to commit.
// That is so when nothing retries, and each partition is gone or was regained and starts afresh.
func (m *Member) dropObsoleteCommits(now time.Time) {
	// franz-go rejoins after some refusals, and regaining its partitions then mends nothing.
	if m.commits.retrying(now) || m.commits.crossings.FailedWithin(timing.FailureTTL, now) {
		return
	}
	for _, o := range m.commits.wanted {
		t := m.topology.Lookup(o.Topic, o.TopicID)
		if t != nil && m.owned.Includes(t, o.Partition) && m.fetcher.HasPosition(t, o.Partition) {
			return
		}
	}
	m.commits.forget()
}

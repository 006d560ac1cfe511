package membership

import (
	"slices"
	"time"

	"example.com/kmon/hooks/internal/failure"
	"example.com/kmon/hooks/internal/progress"
	"example.com/kmon/hooks/internal/topology"
	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/wire"
)

// uncommittedTTL is how long a revoke that left work uncommitted is reported.
const uncommittedTTL = 5 * time.Minute

// revokes follows the partitions that a member gives up, until its callback for
// them has returned.
type revokes struct {
	released topology.Assignment // taken away by the coordinator, and not yet let go of
	lost     bool                // that was by eviction, after which no commit is possible

	uncommitted []failure.Failure // left by the latest revoke that left any
	lastAt      time.Time         // when that was
	firstAt     time.Time         // the first in a run of them, each within uncommittedTTL of the last
}

// release notes the partitions that the member has, and next does not.
func (m *Member) release(next topology.Assignment) {
	if m.revokes.released == nil {
		m.revokes.released = topology.Assignment{}
	}
	givenUp := topology.Assignment{}
	for ref, partitions := range m.owned {
		kept := func(index int32) bool { return next.Has(ref, index) }
		givenUp.Add(ref, slices.DeleteFunc(slices.Clone(partitions), kept))
		m.revokes.released.Add(ref, givenUp[ref])
	}
	m.progress.Revoked(func(yield func(progress.View) bool) {
		for t, index := range m.topology.PartitionsOf(givenUp) {
			if view := m.fetcher.Progress(t, index); view.Partition != nil && !yield(view) {
				return
			}
		}
	})
}

// revokeEnded takes the request that shows the member to have let go of the
// released partitions. It must be called before clearStepDue.
func (m *Member) revokeEnded(now time.Time) {
	r := &m.revokes
	if m.shouldHaveCommitted() {
		since := r.firstAt
		if now.Sub(r.lastAt) > uncommittedTTL {
			since = now
		}
		if found := m.leftUncommitted(since, now); found != nil {
			r.uncommitted = found
			r.firstAt = since
			r.lastAt = now
		}
	}
	r.released = nil
	r.lost = false
}

// shouldHaveCommitted reports whether the application's callback had to commit
// the released partitions, and had the chance to.
func (m *Member) shouldHaveCommitted() bool {
	askedFor := m.hasStepDue() // otherwise the application dropped them itself
	networkFailed := !m.network.Failures().Last.Before(m.stepDueSince)
	couldCommit := !m.revokes.lost && !networkFailed && !m.commits.errors.Active()
	return m.config.RevokeMustCommit && askedFor && couldCommit
}

func (m *Member) leftUncommitted(since, now time.Time) []failure.Failure {
	cause := causes.PolledRecords
	if m.config.CommitsMarks {
		cause = causes.MarkedRecords
	}
	justCommitted := now.Sub(m.commits.sentAt) < m.config.Period/4
	var found failure.Set
	for t, index := range m.topology.PartitionsOf(m.revokes.released) {
		view := m.fetcher.Progress(t, index)
		if view.Fetched && m.stillSubscribes(t) && m.progress.LeftUncommitted(view, justCommitted) {
			found.Add(t.Name, index, wire.NoBroker, cause, since)
		}
	}
	return found.Sorted()
}

// stillSubscribes is always true under a regular expression, which the broker may resolve.
func (m *Member) stillSubscribes(t *topology.Topic) bool {
	return m.topology.Subscription.Regex || slices.Contains(m.subscribed(), t.Key)
}

func (r *revokes) recentlyUncommitted(now time.Time) []failure.Failure {
	if now.Sub(r.lastAt) > uncommittedTTL {
		return nil
	}
	list := slices.Clone(r.uncommitted)
	for i := range list {
		list[i].Partitions = slices.Clone(list[i].Partitions)
	}
	return list
}

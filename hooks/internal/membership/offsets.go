package membership

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/hooks/internal/topology"
	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/timing"
	"example.com/kmon/internal/wire"
)

// offsetFetches is the state of fetching the committed offsets of newly assigned partitions.
//
// franz-go stops a member for good if OnOffsetsFetched or AdjustFetchOffsetsFn
// returns context.Canceled. On the wire that looks like a static member leaving,
// except that the partitions whose offsets it had just fetched never start.
type offsetFetches struct {
	failures timing.Streak
	broker   int32 // where the last of them failed

	// unstarted are the partitions whose offsets last went to those callbacks. It
	// is empty once they are seen to start, and for a client with no such callback.
	unstarted   []topology.TopicPartition
	unstartedAt time.Time // when their offsets arrived
}

func (o *offsetFetches) fail(cause string, r *wire.Request, now time.Time) {
	o.failures.Fail(cause, r.At, now, timing.FailureTTL)
	o.broker = r.Broker
}

func (m *Member) asksForOwnOffsets(r *wire.Request) bool {
	request, ok := r.Message.(*kmsg.OffsetFetchRequest)
	if !ok {
		return false
	}
	// From version 8 on, a request has a list of groups.
	listsOnlyOwn := len(request.Groups) == 1 && request.Groups[0].Group == m.config.Group
	return listsOnlyOwn || request.Group == m.config.Group
}

func (m *Member) offsetsFetched(r *wire.Request, answer *kmsg.OffsetFetchResponse, code int16, now time.Time) {
	if !m.asksForOwnOffsets(r) {
		return
	}
	// Other errors end the session, and an unstable commit only waits for a transaction.
	if code == 0 {
		m.offsets.failures.Reset()
	} else if isRetriable(code) && code != kerr.UnstableOffsetCommit.Code {
		m.offsets.fail(causes.OfCode(code), r, now)
	}
	m.offsets.unstarted = nil
	for o := range wire.FetchedOffsets(answer) {
		applied := m.fetcher.CommitFetched(o)
		if applied && m.config.OffsetCallbacks {
			m.awaitStart(o, now)
		}
	}
}

func (m *Member) awaitStart(o wire.GroupOffset, now time.Time) {
	t := m.topology.Lookup(o.Topic, o.TopicID)
	if t != nil && m.owned.Includes(t, o.Partition) {
		m.offsets.unstarted = append(m.offsets.unstarted, topology.TopicPartition{Topic: t, Index: o.Partition})
		m.offsets.unstartedAt = now
	}
}

// AwaitsStart reports whether the member needs StartSampled.
func (m *Member) AwaitsStart() bool { return len(m.offsets.unstarted) > 0 }

// StartSampled forgets the unstarted partitions once the callbacks are known to
// have returned, or if nothing would show that they had.
func (m *Member) StartSampled(started, fetchable func(topology.TopicPartition) bool) {
	o := &m.offsets
	// A session that outlasts the offsets by this much has callbacks that dropped the partitions.
	sessionWentOn := m.acceptedAt.Sub(o.unstartedAt) >= m.config.Grace/2
	if sessionWentOn || slices.ContainsFunc(o.unstarted, started) || !slices.ContainsFunc(o.unstarted, fetchable) {
		o.unstarted = nil
	}
}

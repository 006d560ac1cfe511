package membership

import (
	"cmp"
	"maps"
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
	failures timing.Streak // of whole requests
	unstable timing.Streak // answers that a transaction has yet to commit or abort an offset
	broker   int32         // where the last of either came from
	// evictions are the answers that did not know the member. Under KIP-848 it then joins
	// with a new ID, and has nothing to ask for until the session of the old one is over.
	evictions timing.Streak
	// refused are the partitions that had an error of their own. franz-go goes on
	// without such a partition, and asks again only if it is assigned anew.
	refused map[topology.TopicPartition]timing.Streak

	// unstarted are the partitions whose offsets last went to those callbacks. It
	// is empty once they are seen to start, and for a client with no such callback.
	unstarted   []topology.TopicPartition
	unstartedAt time.Time // when their offsets arrived
}

func (o *offsetFetches) fail(cause string, r *wire.Request, now time.Time) {
	o.failures.Fail(cause, r.At, now, timing.FailureTTL)
	o.broker = r.Broker
}

// evictionTTL is how far apart two evictions may be and still make a streak.
const evictionTTL = 2 * brokerSession

func (o *offsetFetches) keepEvicting(grace time.Duration, now time.Time) bool {
	return o.evictions.Spans(grace) && o.evictions.FailedWithin(evictionTTL, now)
}

// offsetFetchFailures leaves out the wait for a transaction, for as long as that is excused.
func (m *Member) offsetFetchFailures() timing.Streak {
	o := &m.offsets
	if o.unstable.Spans(m.longestExcuse()) && !o.failures.Spans(m.config.Grace) {
		return o.unstable
	}
	return o.failures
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

// asksWhereToStart tells franz-go's own OffsetFetch from one with which the
// application reads its lag. franz-go requires stable offsets wherever the version can.
func (m *Member) asksWhereToStart(r *wire.Request) bool {
	const requireStableFrom = 7
	request, ok := r.Message.(*kmsg.OffsetFetchRequest)
	if !ok || !m.asksForOwnOffsets(r) {
		return false
	}
	return request.RequireStable || request.Version < requireStableFrom
}

func (m *Member) offsetsFetched(r *wire.Request, answer *kmsg.OffsetFetchResponse, now time.Time) {
	if !m.asksForOwnOffsets(r) {
		return
	}
	var starts bool
	if m.asksWhereToStart(r) {
		starts = m.startOffsetsFetched(r, answer, now)
		m.offsets.unstarted = nil
	}
	for o := range wire.FetchedOffsets(answer) {
		applied := m.fetcher.CommitFetched(o)
		if applied && starts && m.config.OffsetCallbacks {
			m.awaitStart(o, now)
		}
	}
	if starts && m.AwaitsStart() {
		m.epochOffsetsFetched(r.At, now)
	}
}

// startOffsetsFetched notes the answer's errors, and reports whether franz-go goes on with its offsets.
func (m *Member) startOffsetsFetched(r *wire.Request, answer *kmsg.OffsetFetchResponse, now time.Time) bool {
	o := &m.offsets
	code := wholeRequestError(answer)
	switch code {
	case 0:
		o.failures.Reset()
		o.unstable.Reset()
		o.evictions.Reset()
		m.noteRefusedOffsets(r, answer, now)
	case kerr.UnstableOffsetCommit.Code:
		o.failures.Reset()
		o.unstable.Fail(causes.OfCode(code), r.At, now, timing.FailureTTL)
		o.broker = r.Broker
	case kerr.UnknownMemberID.Code:
		o.evictions.Fail(causes.OfCode(code), r.At, now, evictionTTL)
		o.fail(causes.OfCode(code), r, now)
	default:
		o.fail(causes.OfCode(code), r, now)
	}
	return code == 0
}

// wholeRequestError returns the code that keeps all of an answer's partitions
// from starting, or 0. One unstable offset does, since franz-go asks for all again.
func wholeRequestError(answer *kmsg.OffsetFetchResponse) int16 {
	code := answer.ErrorCode
	for _, g := range answer.Groups {
		code = cmp.Or(code, g.ErrorCode)
	}
	for o := range wire.FetchedOffsets(answer) {
		if o.Err == kerr.UnstableOffsetCommit.Code {
			return cmp.Or(code, o.Err)
		}
	}
	return code
}

func (m *Member) noteRefusedOffsets(r *wire.Request, answer *kmsg.OffsetFetchResponse, now time.Time) {
	o := &m.offsets
	for fetched := range wire.FetchedOffsets(answer) {
		tp := m.partitionOf(fetched)
		if fetched.Err == 0 || tp.Topic == nil || !m.owned.Includes(tp.Topic, tp.Index) {
			delete(o.refused, tp)
			continue
		}
		if o.refused == nil {
			o.refused = map[topology.TopicPartition]timing.Streak{}
		}
		refusals := o.refused[tp]
		refusals.Fail(causes.OfCode(fetched.Err), r.At, now, timing.Forever)
		o.refused[tp] = refusals
		o.broker = r.Broker
	}
}

// dropLostRefusals waits for a rebalance to end, since an eager member owns nothing during one.
func (m *Member) dropLostRefusals() {
	if m.state != active {
		return
	}
	maps.DeleteFunc(m.offsets.refused, func(tp topology.TopicPartition, _ timing.Streak) bool {
		return !m.owned.Includes(tp.Topic, tp.Index)
	})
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

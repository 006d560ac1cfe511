package membership

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/hooks/internal/failure"
	"example.com/kmon/hooks/internal/topology"
	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/timing"
	"example.com/kmon/internal/wire"
)

// acknowledgements is the state of a share member's acknowledgements, which are its commits.
type acknowledgements struct {
	// refused has the owned partitions whose last acknowledgements were refused.
	refused map[topology.TopicPartition]*refusals
	// all has the answers that refused some since any were accepted. A slow member of
	// many partitions may lose all its work, and yet seldom be refused for any one of them.
	all refusals
	// held has the partitions whose records were acquired since their last acknowledgement, with the broker of each.
	held map[topology.TopicPartition]int32
	// codes has the errors in the answer at hand, and is empty between answers.
	codes map[topology.TopicPartition]int16
}

// refusals are those with no acceptance between them.
type refusals struct {
	errors timing.Streak
	moves  timing.Streak // those that follow from a new leader or a new connection
}

// ShareFetchAnswered takes the answer to a ShareFetch, which may have carried acknowledgements.
func (m *Member) ShareFetchAnswered(r *wire.Request, a *wire.Answer) {
	for i := range a.Topics {
		t := &a.Topics[i]
		for j := range t.Partitions {
			m.noteAcknowledgeCode(t.ID, t.Partitions[j].Index, t.Partitions[j].AcknowledgeErr)
		}
	}
	result := acknowledgeResult{broker: r.Broker, topLevel: a.Err, at: a.At}
	for i := range r.Topics {
		t := &r.Topics[i]
		for j := range t.Partitions {
			m.settleAcknowledgement(m.partitionByID(t.ID, t.Partitions[j].Index), &result)
		}
	}
	m.finishAcknowledgements(&result)
	m.holdAcquired(r.Broker, a)
}

func (m *Member) holdAcquired(broker int32, a *wire.Answer) {
	acks := &m.acknowledgements
	if acks.held == nil {
		acks.held = map[topology.TopicPartition]int32{}
	}
	for i := range a.Topics {
		t := &a.Topics[i]
		for j := range t.Partitions {
			if t.Partitions[j].Acquired == 0 {
				continue
			}
			if tp := m.partitionByID(t.ID, t.Partitions[j].Index); m.ownsShared(tp) {
				acks.held[tp] = broker
			}
		}
	}
}

// partitionByID has a nil Topic if the ID is unknown.
func (m *Member) partitionByID(id topology.ID, index int32) topology.TopicPartition {
	return topology.TopicPartition{Topic: m.topology.Lookup("", id), Index: index}
}

func (m *Member) ownsShared(tp topology.TopicPartition) bool {
	return tp.Topic != nil && m.owned.Includes(tp.Topic, tp.Index)
}

func (m *Member) shareAcknowledgeAnswered(r *wire.Request, answer *kmsg.ShareAcknowledgeResponse, now time.Time) {
	request, ok := r.Message.(*kmsg.ShareAcknowledgeRequest)
	if !ok || request.GroupID == nil || *request.GroupID != m.config.Group {
		return
	}
	for _, t := range answer.Topics {
		for _, p := range t.Partitions {
			m.noteAcknowledgeCode(t.TopicID, p.Partition, p.ErrorCode)
		}
	}
	result := acknowledgeResult{broker: r.Broker, topLevel: answer.ErrorCode, at: now}
	for _, t := range request.Topics {
		for _, p := range t.Partitions {
			m.settleAcknowledgement(m.partitionByID(t.TopicID, p.Partition), &result)
		}
	}
	m.finishAcknowledgements(&result)
}

// An acknowledgeResult sums up one answer.
type acknowledgeResult struct {
	broker   int32
	topLevel int16 // refuses all of the request's partitions
	at       time.Time

	acceptedAny bool
	refusal     int16 // the first for a partition that the member owns
}

// noteAcknowledgeCode puts an error aside, since a broker answers in an order of its own.
func (m *Member) noteAcknowledgeCode(id topology.ID, index int32, code int16) {
	if code == 0 {
		return
	}
	acks := &m.acknowledgements
	if acks.codes == nil {
		acks.codes = map[topology.TopicPartition]int16{}
	}
	acks.codes[m.partitionByID(id, index)] = code
}

// settleAcknowledgement takes a partition for which the request had acknowledgements.
func (m *Member) settleAcknowledgement(tp topology.TopicPartition, result *acknowledgeResult) {
	acks := &m.acknowledgements
	delete(acks.held, tp)
	code := cmp.Or(result.topLevel, acks.codes[tp])
	if code == 0 {
		result.acceptedAny = true
		delete(acks.refused, tp)
		return
	}
	if !m.ownsShared(tp) {
		return
	}
	result.refusal = cmp.Or(result.refusal, code)
	if acks.refused == nil {
		acks.refused = map[topology.TopicPartition]*refusals{}
	}
	if acks.refused[tp] == nil {
		acks.refused[tp] = new(refusals)
	}
	acks.refused[tp].add(code, result.at, m.longestExcuse())
}

func (m *Member) finishAcknowledgements(result *acknowledgeResult) {
	acks := &m.acknowledgements
	if endsSession(result.topLevel) {
		// franz-go drops the acknowledgements of a lost session's records without sending them.
		for tp, broker := range acks.held {
			if broker == result.broker {
				m.settleAcknowledgement(tp, result)
			}
		}
	}
	clear(acks.codes)
	switch {
	case result.acceptedAny:
		acks.all = refusals{}
	case result.refusal != 0:
		acks.all.add(result.refusal, result.at, m.longestExcuse())
	}
}

// add goes by the time of the answer, since a ShareFetch may have been held as a long poll.
func (r *refusals) add(code int16, now time.Time, ttl time.Duration) {
	streak := &r.errors
	if followsMove(code) {
		streak = &r.moves
	}
	streak.Fail(causes.OfCode(code), now, now, ttl)
}

// followsMove reports whether an acknowledgement was refused with an error that a rolling restart causes.
func followsMove(code int16) bool {
	switch kerr.TypedErrorForCode(code) {
	case kerr.NotLeaderForPartition, kerr.FencedLeaderEpoch, kerr.FencedStateEpoch:
		return true
	}
	return endsSession(code)
}

func endsSession(code int16) bool {
	return code == kerr.ShareSessionNotFound.Code || code == kerr.InvalidShareSessionEpoch.Code
}

// dropObsoleteAcknowledgements forgets the partitions that are gone, and those whose records have
// not come back. Another member has then taken them, or they have reached the delivery limit.
func (m *Member) dropObsoleteAcknowledgements(now time.Time) {
	acks := &m.acknowledgements
	maps.DeleteFunc(acks.held, func(tp topology.TopicPartition, _ int32) bool { return !m.ownsShared(tp) })
	maps.DeleteFunc(acks.refused, func(tp topology.TopicPartition, r *refusals) bool {
		last := timing.Latest(r.errors.Last, r.moves.Last)
		return now.Sub(last) > m.longestExcuse() || !m.ownsShared(tp)
	})
	if len(acks.refused) == 0 {
		acks.all = refusals{}
	}
}

// lastingRefusals returns nil unless the refusals have lasted for too long to be one mishap.
func (m *Member) lastingRefusals(r *refusals) *timing.Streak {
	switch {
	case r.errors.Count >= severalRefusals && r.errors.Spans(m.config.Grace):
		return &r.errors
	case r.moves.Count >= severalRefusals && r.moves.Spans(m.longestExcuse()):
		return &r.moves
	}
	return nil
}

// acknowledgementFailure names the topic whose acknowledgements have been refused for longest, or is nil.
func (m *Member) acknowledgementFailure() *failure.Failure {
	acks := &m.acknowledgements
	var topics failure.Set
	for tp, r := range acks.refused {
		if streak := cmp.Or(m.lastingRefusals(&acks.all), m.lastingRefusals(r)); streak != nil {
			topics.Add(tp.Topic.Name, tp.Index, wire.NoBroker, streak.Cause, streak.First)
		}
	}
	if len(topics) == 0 {
		return nil
	}
	return new(slices.MinFunc(topics.Sorted(), func(a, b failure.Failure) int { return a.Since.Compare(b.Since) }))
}

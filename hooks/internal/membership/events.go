package membership

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/timing"
	"example.com/kmon/internal/wire"
)

// Sent takes any request but Produce and Fetch.
func (m *Member) Sent(r *wire.Request) {
	// Acknowledgements are a share consumer's marks.
	if r.Key == kmsg.ShareAcknowledge || r.Acknowledges {
		m.progress.Progressed()
	}
	if m.isSessionRequest(r) {
		m.sessionRequestSent(r)
		return
	}
	switch request := r.Message.(type) {
	case *kmsg.OffsetCommitRequest, *kmsg.TxnOffsetCommitRequest:
		m.commitSent(r)
	case *kmsg.EndTxnRequest:
		m.endTxnSent(request)
	case *kmsg.LeaveGroupRequest:
		m.leaveSent(request)
	}
}

// Answered takes an answer that kmsg has decoded, with its first error code.
func (m *Member) Answered(r *wire.Request, a *wire.Answer, code int16) {
	m.requestEnded(r, a.At)
	if m.isSessionRequest(r) {
		m.sessionRequestAnswered(r, a, code)
		return
	}
	switch answer := a.Message.(type) {
	case *kmsg.OffsetCommitResponse, *kmsg.TxnOffsetCommitResponse:
		m.commitAnswered(r, code, a.At)
	case *kmsg.EndTxnResponse:
		m.endTxnAnswered(r, code)
	case *kmsg.ShareAcknowledgeResponse:
		m.shareAcknowledgeAnswered(r, answer, a.At)
	case *kmsg.OffsetFetchResponse:
		m.offsetsFetched(r, answer, a.At)
	case *kmsg.FindCoordinatorResponse:
		m.lookupAnswered(r, answer, code, a.At)
	}
}

// Abandoned takes a request whose answer will not be seen.
func (m *Member) Abandoned(r *wire.Request, now time.Time) {
	m.requestEnded(r, now)
	// An OffsetFetch that was merely cancelled is followed by a success.
	if m.asksWhereToStart(r) {
		m.offsets.fail(causes.NoResponse, r, now)
	}
}

// RequestFailed takes the cause of any request that got no answer, from franz-go's hook.
func (m *Member) RequestFailed(key kmsg.Key, cause string, sentAt, now time.Time) {
	switch key {
	case kmsg.OffsetCommit, kmsg.TxnOffsetCommit:
		m.commits.errors.Fail(cause, sentAt, now, timing.Forever)
		m.commitWait.lastIsRetried = true
	case kmsg.JoinGroup, kmsg.SyncGroup:
		m.joinFailed(cause, sentAt, now)
		if cause == causes.ConnectionClosed {
			m.heartbeats.rejoinedAt = time.Time{} // it was written to a dead connection, and so was no rejoin
		}
	case kmsg.Heartbeat, kmsg.ConsumerGroupHeartbeat, kmsg.ShareGroupHeartbeat:
		m.heartbeatFailed(cause, sentAt, now)
	}
}

// FoundTransactional is for a client whose options did not tell that it has a
// transactional ID. Its offsets are committed by its transactions.
func (m *Member) FoundTransactional() { m.config.RevokeMustCommit = false }

// Closed records a rebalance that has ended, and was only waiting for a second round.
func (m *Member) Closed() { m.rebalances.conclude() }

// isSessionRequest reports whether a request is a heartbeat, join or sync of this
// group. An application may send those of other groups through the same client.
func (m *Member) isSessionRequest(r *wire.Request) bool {
	switch request := r.Message.(type) {
	case *kmsg.JoinGroupRequest:
		return request.Group == m.config.Group
	case *kmsg.SyncGroupRequest:
		return request.Group == m.config.Group
	case *kmsg.HeartbeatRequest:
		return request.Group == m.config.Group
	case *kmsg.ConsumerGroupHeartbeatRequest:
		return request.Group == m.config.Group
	case *kmsg.ShareGroupHeartbeatRequest:
		return request.GroupID == m.config.Group
	}
	return false
}

func (m *Member) sessionRequestSent(r *wire.Request) {
	m.inFlight++
	m.triedAt = r.At
	m.silence = silence{}
	m.coordinatorFound(r.Broker)
	m.askedBroker = r.Broker
	switch request := r.Message.(type) {
	case *kmsg.JoinGroupRequest:
		m.joinSent(request, r.At)
	case *kmsg.SyncGroupRequest:
		m.syncSent(request, r.At)
	case *kmsg.ConsumerGroupHeartbeatRequest:
		m.consumerHeartbeatSent(request, r.At)
	case *kmsg.ShareGroupHeartbeatRequest:
		m.epochSent(Share, request.MemberID, request.MemberEpoch, request.SubscribedTopicNames, r.At)
	}
}

func (m *Member) sessionRequestAnswered(r *wire.Request, a *wire.Answer, code int16) {
	if m.state == left {
		return
	}
	if code != 0 && isRetriable(code) {
		m.network.PrerequisiteFailed(causes.OfCode(code), r.At, a.At)
	} else {
		m.heardAt = a.At
		m.reachedAt = a.At
	}
	switch answer := a.Message.(type) {
	case *kmsg.JoinGroupResponse:
		m.joinAnswered(answer, r.At, a.At)
	case *kmsg.SyncGroupResponse:
		m.syncAnswered(answer, r.At, a.At)
	case *kmsg.HeartbeatResponse:
		m.classicHeartbeatAnswered(code, r.At, a.At)
	case *kmsg.ConsumerGroupHeartbeatResponse:
		m.epochAnswered(consumerAnswer(answer), r.At, a.At)
	case *kmsg.ShareGroupHeartbeatResponse:
		m.epochAnswered(shareAnswer(answer), r.At, a.At)
	}
}

// requestEnded notes that a request is no longer in flight.
func (m *Member) requestEnded(r *wire.Request, now time.Time) {
	if r.Key == kmsg.OffsetCommit || r.Key == kmsg.TxnOffsetCommit {
		m.commits.inFlight = max(m.commits.inFlight-1, 0)
	}
	if m.isSessionRequest(r) {
		m.inFlight--
		m.triedAt = now
	}
}

func (m *Member) lookupAnswered(r *wire.Request, answer *kmsg.FindCoordinatorResponse, code int16, now time.Time) {
	if code == 0 {
		m.lookups.Reset()
	} else {
		m.lookups.Fail(causes.OfCode(code), r.At, now, timing.FailureTTL)
	}

	const groupCoordinator = 0
	request, ok := r.Message.(*kmsg.FindCoordinatorRequest)
	if !ok || request.CoordinatorType != groupCoordinator {
		return
	}
	// From version 4 on, one request can ask for several groups.
	if request.Version < 4 && request.CoordinatorKey == m.config.Group && answer.ErrorCode == 0 {
		m.coordinatorFound(answer.NodeID)
	}
	for _, found := range answer.Coordinators {
		if found.Key == m.config.Group && found.ErrorCode == 0 {
			m.coordinatorFound(found.NodeID)
		}
	}
}

func (m *Member) coordinatorFound(id int32) {
	if m.coordinator != wire.NoBroker && m.coordinator != id {
		m.commitWait.mayBeAtFormerCoordinator = true
	}
	m.coordinator = id
}

// isRetriable takes a code other than 0.
func isRetriable(code int16) bool { return kerr.TypedErrorForCode(code).Retriable }

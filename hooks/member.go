package hooks

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/wire"
)

type status int

const (
	outside status = iota // not in the group, and not waiting to get in
	joining               // in a classic join or sync, where no heartbeat is due
	inside
	left
)

// A lull is what is known of the time since a member last reached its coordinator.
type lull struct {
	cutOff   bool // it began with an outage, which would have swallowed a request to leave
	silent   bool // it has gone on with nothing in the member's way
	vanished bool // the member is taken to have left
}

// A member is the state of a client's place in its group, as the coordinator's
// answers show it. classic.go and reconcile.go feed it, one for each protocol.
type member struct {
	c     *client
	group string

	protocol    Protocol
	status      status
	id          string
	generation  int32
	coordinator int32
	askedBroker int32 // had the last heartbeat, join or sync
	subscribed  []string
	owned       assignment

	interval        time.Duration // between heartbeats
	acceptedAt      time.Time
	heardAt         time.Time // the last answer that was the coordinator's own verdict
	reachedAt       time.Time // the same, or such an answer to a commit
	heartbeats      streak    // only an accepted heartbeat ends it; a rejoin does not
	heartbeatBroker int32     // where the last of them failed, which may no longer be the coordinator
	rejoinedAt      time.Time // the first rejoin since the last failed heartbeat

	lookups streak // errors in finding the coordinator
	joins   streak
	// sessionFailing is set when joins succeed and the sessions then fail, so that
	// only one that lasts proves anything.
	sessionFailing bool
	sessionStart   time.Time

	pending           int       // heartbeats, joins and syncs in flight
	triedAt           time.Time // the last one to start or end
	hinderedAt        time.Time // the network last explained why nothing is tried
	excusedAt         time.Time // the same, unless the member was known to be blocked by then
	owesSince         time.Time // must rejoin or give up partitions
	offsetFetches     streak
	offsetFetchBroker int32            // where the last of them failed
	unstarted         []topicPartition // whose offsets were fetched last, until they are seen to start
	unstartedAt       time.Time        // when that was
	committing        int              // commits in flight
	commitSentAt      time.Time
	lastCommitSample  commitSample // only taken where the wire does not show commits
	lull              lull

	classic  classic
	commits  commits
	episodes episodes
	work     work
	stall    stall
	revokes  revokes
}

func newMember(c *client, group string) *member {
	m := &member{c: c, group: group, coordinator: wire.NoBroker, askedBroker: wire.NoBroker, interval: c.settings.HeartbeatInterval}
	m.episodes.c = c
	m.classic.cooperative = map[string]bool{}
	for _, b := range c.settings.Balancers {
		name := b.ProtocolName()
		m.classic.offered, m.classic.cooperative[name] = append(m.classic.offered, name), b.IsCooperative()
	}
	return m
}

// concerns reports whether a request is a heartbeat, join or sync of this
// group. An application may send others through the same client.
func (m *member) concerns(r *wire.Request) bool {
	switch q := r.Message.(type) {
	case *kmsg.JoinGroupRequest:
		return q.Group == m.group
	case *kmsg.SyncGroupRequest:
		return q.Group == m.group
	case *kmsg.HeartbeatRequest:
		return q.Group == m.group
	case *kmsg.ConsumerGroupHeartbeatRequest:
		return q.Group == m.group
	case *kmsg.ShareGroupHeartbeatRequest:
		return q.GroupID == m.group
	}
	return false
}

func (m *member) sent(r *wire.Request) {
	switch q := r.Message.(type) {
	case *kmsg.OffsetCommitRequest, *kmsg.TxnOffsetCommitRequest:
		m.committing++
		m.commitSent(r)
	case *kmsg.LeaveGroupRequest:
		m.leaveSent(q)
	}
	// Acknowledgements are a share consumer's marks.
	if r.Key == kmsg.ShareAcknowledge || r.Acknowledges {
		m.c.polls.progressed()
	}
	if !m.concerns(r) {
		return
	}
	m.pending++
	m.triedAt = r.At
	m.lull = lull{}
	m.coordinator = r.Broker
	m.askedBroker = r.Broker
	switch q := r.Message.(type) {
	case *kmsg.JoinGroupRequest:
		m.joinSent(q, r.At)
	case *kmsg.SyncGroupRequest:
		m.syncSent(q, r.At)
	case *kmsg.ConsumerGroupHeartbeatRequest:
		m.consumerHeartbeatSent(q, r.At)
	case *kmsg.ShareGroupHeartbeatRequest:
		m.epochSent(ShareProtocol, q.MemberID, q.MemberEpoch, q.SubscribedTopicNames, r.At)
	}
}

// ended notes that a request is no longer in flight, and reports whether it is
// one of those that concern the member.
func (m *member) ended(r *wire.Request) bool {
	if r.Key == kmsg.OffsetCommit || r.Key == kmsg.TxnOffsetCommit {
		m.committing = max(m.committing-1, 0)
	}
	if !m.concerns(r) {
		return false
	}
	m.pending--
	m.triedAt = time.Now()
	return true
}

// abandoned takes a request that got no answer. An OffsetFetch that was merely
// cancelled is followed by a success.
func (m *member) abandoned(r *wire.Request, now time.Time) {
	m.ended(r)
	if m.asksForOwnOffsets(r) {
		m.offsetFetches.fail(causes.NoResponse, r.At, now, recent)
		m.offsetFetchBroker = r.Broker
	}
}

func (m *member) answered(r *wire.Request, a *wire.Answer, code int16) {
	switch answer := a.Message.(type) {
	case *kmsg.OffsetCommitResponse, *kmsg.TxnOffsetCommitResponse:
		m.commitAnswered(r, code, a.At)
	case *kmsg.OffsetFetchResponse:
		m.offsetsFetched(r, answer, code, a.At)
	case *kmsg.FindCoordinatorResponse:
		m.coordinatorFound(r.Message.(*kmsg.FindCoordinatorRequest), answer)
		if code == 0 {
			m.lookups = streak{}
		} else {
			m.lookups.fail(causes.OfCode(code), r.At, a.At, recent)
		}
	}
	if !m.ended(r) || m.status == left {
		return
	}
	if code != 0 && kerr.TypedErrorForCode(code).Retriable {
		m.c.requests.setback.fail(causes.OfCode(code), r.At, a.At, recent)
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
		m.heartbeatAnswered(code, r.At, a.At)
	case *kmsg.ConsumerGroupHeartbeatResponse:
		m.epochAnswered(consumerVerdict(answer), r.At, a.At)
	case *kmsg.ShareGroupHeartbeatResponse:
		m.epochAnswered(shareVerdict(answer), r.At, a.At)
	}
}

func (m *member) coordinatorFound(q *kmsg.FindCoordinatorRequest, a *kmsg.FindCoordinatorResponse) {
	if q.CoordinatorType != 0 {
		return
	}
	if q.Version < 4 && q.CoordinatorKey == m.group && a.ErrorCode == 0 {
		m.coordinator = a.NodeID
	}
	for _, found := range a.Coordinators {
		if found.Key == m.group && found.ErrorCode == 0 {
			m.coordinator = found.NodeID
		}
	}
}

// requestFailed takes a request that got no answer.
func (m *member) requestFailed(key kmsg.Key, cause string, sentAt, now time.Time) {
	switch key {
	case kmsg.OffsetCommit, kmsg.TxnOffsetCommit:
		m.commits.errors.fail(cause, sentAt, now, forever)
	case kmsg.JoinGroup, kmsg.SyncGroup:
		m.joinFailed(cause, sentAt, now)
		if cause == causes.ConnectionClosed {
			m.rejoinedAt = time.Time{} // written to a dead connection, it was no rejoin
		}
	case kmsg.Heartbeat, kmsg.ConsumerGroupHeartbeat, kmsg.ShareGroupHeartbeat:
		m.heartbeatFailed(cause, sentAt, now)
	}
}

func (m *member) joinFailed(cause string, sentAt, now time.Time) {
	if m.status != left {
		m.status = outside
		m.joins.fail(cause, sentAt, now, forever)
	}
}

// heartbeatFailed counts a first join as a join, although under KIP-848 it is a
// heartbeat like any other.
func (m *member) heartbeatFailed(cause string, sentAt, now time.Time) {
	if m.acceptedAt.IsZero() {
		m.joinFailed(cause, sentAt, now)
		return
	}
	if m.status == inside {
		sentAt = earliest(sentAt, m.acceptedAt.Add(m.interval))
	}
	m.heartbeats.fail(cause, sentAt, now, forever)
	m.heartbeatBroker = m.askedBroker
	if m.c.unreachable(m.coordinator, now) != nil {
		m.heartbeatBroker = m.coordinator
	}
	m.rejoinedAt = time.Time{}
}

func (m *member) heartbeatAccepted(now time.Time) {
	m.status = inside
	m.acceptedAt = now
	m.heartbeats = streak{}
	if !m.sessionFailing || now.Sub(m.sessionStart) > m.patience()/2 {
		m.joins = streak{}
		m.sessionFailing = false
	}
}

func (m *member) joined(now time.Time) {
	m.status = inside
	m.acceptedAt = now
	m.sessionStart = now
	holdSince(&m.rejoinedAt, true, now)
	if !m.sessionFailing {
		m.joins = streak{}
	}
}

// evicted takes an error after which franz-go gives up its partitions, runs the
// application's callback for them, and then rejoins.
func (m *member) evicted(now time.Time) {
	m.dropOut(now)
	if m.protocol != ShareProtocol { // which has no callback to wait for
		m.owe(now)
	}
}

func (m *member) dropOut(now time.Time) {
	m.status = outside
	if m.protocol != "" {
		m.episodes.begin(triggerError, now)
		m.lose()
	}
}

// sessionFailed takes franz-go's own word that the session has ended, which
// comes once the application's callback has returned.
func (m *member) sessionFailed(cause string, now time.Time) {
	if m.status == left || m.protocol == ShareProtocol {
		return
	}
	switch overdue := m.status == inside && now.Sub(m.acceptedAt) > 2*m.interval; {
	case overdue, m.status == inside && m.c.unreachable(m.coordinator, now) != nil:
		m.heartbeatFailed(cause, now, now)
	case m.status == inside && (!m.heartbeats.open() || !m.rejoinedAt.IsZero()), m.status == joining:
		m.joinFailed(cause, now, now)
		m.sessionFailing = true
	}
	if !m.owesSince.IsZero() && m.heartbeats.count == 1 {
		holdSince(&m.rejoinedAt, true, now) // the time in the callback was no attempt
	}
	if s := &m.joins; s.count == 1 {
		s.first = s.first.Add(now.Sub(s.last))
		s.last = now // nor was it a time of failing to join
	}
	m.dropOut(now)
	m.owesSince = time.Time{}
	m.triedAt = now
	m.episodes.enter("", now)
}

// owe notes that the member must rejoin or give up partitions.
func (m *member) owe(now time.Time) {
	holdSince(&m.owesSince, true, now)
	m.episodes.enter(phaseRevoke, now)
}

func (m *member) leave() {
	m.assign(nil)
	m.episodes.conclude()
	m.status = left
	m.owesSince = time.Time{}
	m.heartbeats = streak{}
	m.joins = streak{}
	m.commits = commits{}
	m.classic.assignment = nil
	m.revokes.released = nil
}

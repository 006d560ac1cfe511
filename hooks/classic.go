package hooks

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/wire"
)

// classic is the part of a member's state that only the classic protocol has.
type classic struct {
	cooperative map[string]bool // by the names of the client's balancers
	offered     []string
	balancer    string

	members    []kmsg.JoinGroupResponseMember // a leader's, from join to sync
	planned    *Assignment                    // a leader's, while its sync is in flight
	withholds  bool                           // the plan needs a second round
	assignment *Assignment
}

func (m *member) joinSent(q *kmsg.JoinGroupRequest, now time.Time) {
	m.protocol = ClassicProtocol
	m.status = joining
	holdSince(&m.rejoinedAt, true, now)
	m.episodes.begin(m.ownTrigger(), now)
	m.episodes.enter(phaseJoin, now)

	cl := &m.classic
	cl.members = nil
	cl.planned = nil
	cl.withholds = false
	cl.assignment = nil
	if len(q.Protocols) > 0 {
		m.subscribed, _ = decodeSubscription(q.Protocols[0].Metadata)
	}
	m.assign(m.kept(q))
	m.revokeEnded(now)
	m.owesSince = time.Time{}
}

// eager reports whether the member gives up all its partitions in each rebalance.
func (m *member) eager() bool {
	return m.protocol == ClassicProtocol && !m.classic.cooperative[m.classic.balancer]
}

// kept returns the partitions that a joining member still has. A cooperative
// one lists them, which is the only sign of a topic that it has purged and added again.
func (m *member) kept(q *kmsg.JoinGroupRequest) assignment {
	kept := assignment{}
	chosen := slices.IndexFunc(q.Protocols, func(p kmsg.JoinGroupRequestProtocol) bool { return p.Name == m.classic.balancer })
	if m.eager() || chosen < 0 {
		return kept
	}
	_, claimed := decodeSubscription(q.Protocols[chosen].Metadata)
	for _, name := range m.subscribed {
		ref := topicRef{name: name}
		dropped := func(index int32) bool { return claimed != nil && !claimed.has(ref, index) }
		kept.add(ref, slices.DeleteFunc(slices.Clone(m.owned[ref]), dropped))
	}
	return kept
}

func (m *member) ownTrigger() string {
	if m.acceptedAt.IsZero() {
		return triggerFirstJoin
	}
	return triggerMember
}

func (m *member) joinAnswered(a *kmsg.JoinGroupResponse, sentAt, now time.Time) {
	if a.ErrorCode == kerr.MemberIDRequired.Code {
		m.id = a.MemberID
		return
	}
	m.episodes.enter("", now)
	if a.ErrorCode != 0 {
		m.joinRefused(a.ErrorCode, sentAt, now)
		return
	}
	m.id = a.MemberID
	m.generation = a.Generation
	m.acceptedAt = now
	if a.Protocol != nil {
		m.classic.balancer = *a.Protocol
	}
	m.classic.members = a.Members
}

// joinRefused takes the error of a join or a sync. After one that it does not
// retry, franz-go runs the application's callback for the partitions that it has.
func (m *member) joinRefused(code int16, sentAt, now time.Time) {
	m.joinFailed(causes.OfCode(code), sentAt, now)
	if !kerr.TypedErrorForCode(code).Retriable && len(m.owned) > 0 {
		m.evicted(now)
	}
}

func (m *member) syncSent(q *kmsg.SyncGroupRequest, now time.Time) {
	m.status = joining
	m.episodes.enter(phaseSync, now)
	if cl := &m.classic; len(q.GroupAssignment) > 0 {
		cl.planned, cl.withholds = newAssignment(cl.members, q.GroupAssignment)
		cl.withholds = cl.withholds && cl.cooperative[cl.balancer]
	}
}

func (m *member) syncAnswered(a *kmsg.SyncGroupResponse, sentAt, now time.Time) {
	m.episodes.enter("", now)
	switch a.ErrorCode {
	case 0:
	case kerr.RebalanceInProgress.Code: // the join starts again
		return
	default:
		m.joinRefused(a.ErrorCode, sentAt, now)
		return
	}
	m.joined(now)
	next, ok := decodeAssignment(a.MemberAssignment)
	if !ok {
		m.c.sight.miss(kmsg.SyncGroup, wire.Malformed, now)
	}

	cl := &m.classic
	planned := cl.planned
	cl.members = nil
	cl.planned = nil
	if !cl.withholds {
		cl.assignment = planned
	}
	cooperative := cl.cooperative[cl.balancer]
	switch revoked := m.assign(next); {
	case revoked > 0 && cooperative:
		m.episodes.rounds++
		m.owe(now)
	case cl.withholds:
		m.episodes.rest(m.c.settings.RebalanceTimeout, now)
	case planned != nil || !cooperative || m.episodes.rounds > 0:
		m.episodes.rest(0, now)
	default:
		m.episodes.rest(m.secondRoundWithin(now), now)
	}
}

// pollInHand is allowed for members that revoke only once a poll's records are done.
const pollInHand = 5 * time.Second

// secondRoundWithin is for a follower, which cannot know whether others are giving
// up partitions. If so, it hears of the second round with a heartbeat once they
// have, and those who were slow to join this round will be as slow with that.
func (m *member) secondRoundWithin(now time.Time) time.Duration {
	slowest := min(m.episodes.age(now), m.c.settings.RebalanceTimeout)
	if m.c.settings.BlockRebalance {
		slowest = max(slowest, pollInHand) // the first round may have met the end of their polls
	}
	return m.interval + time.Second + slowest
}

func (m *member) heartbeatAnswered(code int16, sentAt, now time.Time) {
	switch code {
	case 0:
		m.heartbeatAccepted(now)
	case kerr.RebalanceInProgress.Code:
		m.heartbeatAccepted(now)
		m.classic.assignment = nil
		m.episodes.begin(triggerGroup, now)
		m.owe(now)
	default:
		m.heartbeatFailed(causes.OfCode(code), sentAt, now)
		if !kerr.TypedErrorForCode(code).Retriable {
			m.evicted(now)
		}
	}
}

func (m *member) leaveSent(q *kmsg.LeaveGroupRequest) {
	own := func(leaving kmsg.LeaveGroupRequestMember) bool { return leaving.MemberID == m.id }
	if q.Group == m.group && m.id != "" && (q.MemberID == m.id || slices.ContainsFunc(q.Members, own)) {
		m.leave()
	}
}

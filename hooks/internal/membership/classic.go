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

// classic is the part of a member's state that only the classic protocol has.
type classic struct {
	offered     []string        // the names of the client's balancers
	cooperative map[string]bool // by those names
	balancer    string          // the one that the group chose; empty before the first join
	// converted is true if the last round's assignment comes from the broker, under
	// KIP-848. Then balancer has not run, and may be only the member's own first choice.
	converted bool

	// Only a group's leader has these.
	members   []kmsg.JoinGroupResponseMember // from the join's answer until the sync's
	proposed  *Plan                          // while its sync is in flight
	withholds bool                           // the plan holds partitions back for a second round
	plan      *Plan                          // while the group is settled
}

func newClassic(balancers []Balancer) classic {
	c := classic{cooperative: map[string]bool{}}
	for _, b := range balancers {
		c.offered = append(c.offered, b.Name)
		c.cooperative[b.Name] = b.Cooperative
	}
	return c
}

func (c *classic) isCooperative() bool { return c.cooperative[c.balancer] }

// learnBalancers goes by a join, which lists them. Only a cooperative one claims
// partitions there, and until it has had some the two kinds behave alike.
func (c *classic) learnBalancers(join *kmsg.JoinGroupRequest) {
	c.offered = nil
	for _, protocol := range join.Protocols {
		c.offered = append(c.offered, protocol.Name)
		if _, claimed := decodeSubscription(protocol.Metadata); len(claimed) > 0 {
			c.cooperative[protocol.Name] = true
		}
	}
}

// isEager reports whether the member gives up all its partitions in each rebalance.
func (m *Member) isEager() bool { return m.protocol == Classic && !m.classic.isCooperative() }

func (m *Member) isConverted() bool { return m.protocol == Classic && m.classic.converted }

// InConvertedGroup reports whether a Snapshot would have Converted set and Left unset.
// That is not known while the group's requests cannot be followed.
func (m *Member) InConvertedGroup(now time.Time) (converted, known bool) {
	if !m.network.Gaps.SeesGroup() {
		return false, false
	}
	return m.isConverted() && !m.HasLeft(now), true
}

func (m *Member) joinSent(join *kmsg.JoinGroupRequest, now time.Time) {
	c := &m.classic
	if m.config.BalancersUnreadable {
		c.learnBalancers(join)
	}
	m.protocol = Classic
	m.classicJoinUnderWay()
	m.noteRejoin(now)
	m.rebalances.begin(m.ownTrigger(), now)
	m.rebalances.enterPhase(phaseJoin, now)

	c.members = nil
	c.proposed = nil
	c.withholds = false
	c.plan = nil
	if len(join.Protocols) > 0 {
		topics, _ := decodeSubscription(join.Protocols[0].Metadata)
		m.subscribe(topics)
	}
	m.assign(m.keptThrough(join))
	m.revokeEnded(now)
	m.clearStepDue()
}

// keptThrough returns the partitions that a joining member still has. A cooperative
// one lists them, which is the only sign of a topic that it has purged and added again.
func (m *Member) keptThrough(join *kmsg.JoinGroupRequest) topology.Assignment {
	kept := topology.Assignment{}
	chosen := slices.IndexFunc(join.Protocols, func(p kmsg.JoinGroupRequestProtocol) bool { return p.Name == m.classic.balancer })
	if m.isEager() || chosen < 0 {
		return kept
	}
	_, claimed := decodeSubscription(join.Protocols[chosen].Metadata)
	for _, name := range m.subscribed() {
		ref := topology.Ref{Name: name}
		dropped := func(index int32) bool { return claimed != nil && !claimed.Has(ref, index) }
		kept.Add(ref, slices.DeleteFunc(slices.Clone(m.owned[ref]), dropped))
	}
	return kept
}

// ownTrigger names a rebalance that the member has begun by itself.
func (m *Member) ownTrigger() string {
	if m.acceptedAt.IsZero() {
		return triggerFirstJoin
	}
	return triggerMember
}

func (m *Member) joinAnswered(answer *kmsg.JoinGroupResponse, sentAt, now time.Time) {
	if answer.ErrorCode == kerr.MemberIDRequired.Code {
		m.id = answer.MemberID
		m.joinRestarted(kerr.MemberIDRequired.Message, sentAt, now)
		return
	}
	m.rebalances.endPhase(now)
	if answer.ErrorCode != 0 {
		m.joinRefused(answer.ErrorCode, sentAt, now)
		return
	}
	m.id = answer.MemberID
	m.generation = answer.Generation
	m.acceptedAt = now
	if answer.Protocol != nil {
		m.classic.balancer = *answer.Protocol
	}
	m.classic.members = answer.Members
	m.classic.converted = answer.LeaderID == "" // a classic group always has a leader
}

// joinRefused takes the error of a join or a sync. After one that it does not
// retry, franz-go runs the application's callback for the partitions that it has.
func (m *Member) joinRefused(code int16, sentAt, now time.Time) {
	m.joinFailed(causes.OfCode(code), sentAt, now)
	if !isRetriable(code) && len(m.owned) > 0 {
		m.evicted(now)
	}
}

func (m *Member) syncSent(sync *kmsg.SyncGroupRequest, now time.Time) {
	m.classicJoinUnderWay()
	m.rebalances.enterPhase(phaseSync, now)
	if len(sync.GroupAssignment) == 0 {
		return // only the leader sends a plan
	}
	c := &m.classic
	plan, takesClaimed := readPlan(c.members, sync.GroupAssignment)
	c.proposed = plan
	c.withholds = takesClaimed && c.isCooperative()
}

func (m *Member) syncAnswered(answer *kmsg.SyncGroupResponse, sentAt, now time.Time) {
	m.rebalances.endPhase(now)
	if answer.ErrorCode == kerr.RebalanceInProgress.Code {
		m.joinRestarted(kerr.RebalanceInProgress.Message, sentAt, now)
		return
	}
	if answer.ErrorCode != 0 {
		m.joinRefused(answer.ErrorCode, sentAt, now)
		return
	}
	m.joined(now)
	next, ok := decodeAssignment(answer.MemberAssignment)
	if !ok {
		m.network.Gaps.Missed(kmsg.SyncGroup, wire.Malformed, now)
	}

	c := &m.classic
	if isLeftFromConversion(c.balancer, answer.MemberAssignment) {
		c.converted = true
	}
	isLeader := c.proposed != nil
	if !c.withholds {
		c.plan = c.proposed
	}
	c.members = nil
	c.proposed = nil
	revoked := m.assign(next)
	m.classicRoundEnded(revoked, isLeader, now)
}

// classicRoundEnded decides whether the rebalance is over, or a second round may follow.
func (m *Member) classicRoundEnded(revoked int, isLeader bool, now time.Time) {
	cooperative := m.classic.isCooperative()
	switch {
	case revoked > 0 && cooperative:
		m.rebalances.rounds++
		m.stepDue(phaseRevoke, now)
	case m.classic.withholds:
		m.rebalances.endUnlessContinued(m.config.RebalanceTimeout, now)
	case isLeader || !cooperative || m.rebalances.rounds > 0:
		m.rebalances.end(now)
	default:
		m.rebalances.endUnlessContinued(m.secondRoundWithin(now), now)
	}
}

// pollInHand is allowed for members that revoke only once a poll's records are done.
const pollInHand = 5 * time.Second

// secondRoundWithin is for a follower, which cannot know whether others are giving
// up partitions. If so, it hears of the second round with a heartbeat once they
// have, and those who were slow to join this round will be as slow with that.
func (m *Member) secondRoundWithin(now time.Time) time.Duration {
	slowest := min(m.rebalances.age(now), m.config.RebalanceTimeout)
	if m.config.BlockRebalance {
		slowest = max(slowest, pollInHand) // the first round may have met the end of their polls
	}
	return m.heartbeats.interval + time.Second + slowest
}

func (m *Member) classicHeartbeatAnswered(code int16, sentAt, now time.Time) {
	switch code {
	case 0:
		m.heartbeatAccepted(now)
		m.heartbeats.rejoinOrders.Reset()
	case kerr.RebalanceInProgress.Code:
		m.heartbeatAccepted(now)
		if !m.hasStepDue() {
			m.heartbeats.rejoinOrders.Fail(causes.OfCode(code), sentAt, now, timing.Forever)
		}
		m.classic.plan = nil
		m.rebalances.begin(triggerGroup, now)
		m.stepDue(phaseRevoke, now)
	default:
		m.heartbeatFailed(causes.OfCode(code), sentAt, now)
		if !isRetriable(code) {
			m.evicted(now)
		}
	}
}

func (m *Member) leaveSent(leave *kmsg.LeaveGroupRequest) {
	if leave.Group != m.config.Group || m.id == "" {
		return
	}
	isOwn := func(leaving kmsg.LeaveGroupRequestMember) bool { return leaving.MemberID == m.id }
	if leave.MemberID == m.id || slices.ContainsFunc(leave.Members, isOwn) {
		m.leave()
	}
}

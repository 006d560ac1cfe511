package membership

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/hooks/internal/topology"
	"example.com/kmon/internal/causes"
)

// KIP-848 and share groups have no join or sync. A heartbeat with epoch 0 joins,
// one with a negative epoch leaves, and an answer may carry a new assignment. A
// KIP-848 member then acknowledges it, once its callbacks have returned.

// brokerSession is the default session timeout of these groups. It is the
// broker's to set, and is not told to the client.
const brokerSession = 45 * time.Second

// An epochAnswer is a heartbeat's answer, in one shape for both protocols.
type epochAnswer struct {
	code       int16
	epoch      int32
	interval   time.Duration
	assignment topology.Assignment // nil if it is unchanged
}

func consumerAnswer(a *kmsg.ConsumerGroupHeartbeatResponse) epochAnswer {
	answer := epochAnswer{code: a.ErrorCode, epoch: a.MemberEpoch, interval: time.Duration(a.HeartbeatIntervalMillis) * time.Millisecond}
	if a.Assignment != nil {
		answer.assignment = topology.Assignment{}
		for _, t := range a.Assignment.Topics {
			answer.assignment.Add(topology.Ref{ID: t.TopicID}, t.Partitions)
		}
	}
	return answer
}

func shareAnswer(a *kmsg.ShareGroupHeartbeatResponse) epochAnswer {
	answer := epochAnswer{code: a.ErrorCode, epoch: a.MemberEpoch, interval: time.Duration(a.HeartbeatIntervalMillis) * time.Millisecond}
	if a.Assignment != nil {
		answer.assignment = topology.Assignment{}
		for _, t := range a.Assignment.TopicPartitions {
			answer.assignment.Add(topology.Ref{ID: t.TopicID}, t.Partitions)
		}
	}
	return answer
}

func (m *Member) consumerHeartbeatSent(heartbeat *kmsg.ConsumerGroupHeartbeatRequest, now time.Time) {
	m.epochSent(Consumer, heartbeat.MemberID, heartbeat.MemberEpoch, heartbeat.SubscribedTopicNames, now)
	if heartbeat.MemberEpoch <= 0 || m.state != active || !m.hasStepDue() {
		return
	}
	// While franz-go revokes, its heartbeats list no partitions. What a later one
	// lists is no guide, since it can name a recreated topic by either ID.
	if heartbeat.Topics == nil && len(m.revokes.released) > 0 {
		return
	}
	m.epochStepTaken(now)
}

// epochOffsetsFetched takes offsets that go to a callback, whose error can stop the member
// before it has acknowledged its partitions. It is not blocked then, since franz-go asks
// for offsets only after OnPartitionsAssigned has returned.
func (m *Member) epochOffsetsFetched(sentAt, now time.Time) {
	onlyGained := m.protocol == Consumer && m.state == active && len(m.revokes.released) == 0
	if onlyGained && m.hasStepDue() && !sentAt.Before(m.stepDueSince) {
		m.epochStepTaken(now)
	}
}

func (m *Member) epochStepTaken(now time.Time) {
	m.revokeEnded(now)
	m.clearStepDue()
	m.rebalances.end(now)
}

// epochSent takes a heartbeat, whose subscribed topics are nil if they are unchanged.
func (m *Member) epochSent(protocol Protocol, id string, epoch int32, subscribed []string, now time.Time) {
	m.protocol = protocol
	m.id = id
	if epoch < 0 {
		m.leave()
		return
	}
	if subscribed != nil {
		m.subscribe(subscribed)
	}
	m.generation = epoch
	if epoch == 0 {
		m.epochJoinUnderWay()
		m.clearStepDue()
		m.rebalances.begin(m.ownTrigger(), now)
		m.rebalances.enterPhase(phaseJoin, now)
		m.loseAll()
		m.revokeEnded(now)
	}
}

func (m *Member) epochAnswered(answer epochAnswer, sentAt, now time.Time) {
	if answer.code != 0 {
		m.epochRefused(answer.code, sentAt, now)
		return
	}
	wasJoining := m.generation == 0
	m.generation = answer.epoch
	if answer.interval > 0 {
		m.heartbeats.interval = answer.interval
	}
	if wasJoining {
		m.joined(now)
		m.epochAssigned(answer.assignment, true, now)
		return
	}
	m.heartbeatAccepted(now)
	switch {
	case answer.assignment == nil:
	case m.ownsExactly(answer.assignment):
		m.owned = answer.assignment // a recreated topic has a new ID
	default:
		m.epochAssigned(answer.assignment, false, now)
	}
}

func (m *Member) epochAssigned(next topology.Assignment, justJoined bool, now time.Time) {
	m.rebalances.begin(triggerGroup, now)
	revoked := m.assign(next)
	joinedEmpty := justJoined && len(m.owned) == 0
	switch {
	case joinedEmpty && m.protocol == Share:
		// A share group has no idle members, so its partitions are still being set up.
		m.rebalances.endUnlessContinued(brokerSession, now)
	case joinedEmpty:
		// The others hear of the newcomer with their next heartbeat, and it hears of
		// what they gave up with the one after.
		m.rebalances.endUnlessContinued(2*m.heartbeats.interval+time.Second, now)
	case m.protocol == Share:
		m.revokeEnded(now)
		m.rebalances.end(now)
	case revoked > 0:
		m.stepDue(phaseRevoke, now)
	default:
		m.stepDue(phaseSync, now)
	}
}

func (m *Member) epochRefused(code int16, sentAt, now time.Time) {
	m.heartbeatFailed(causes.OfCode(code), sentAt, now)
	fenced := code == kerr.UnknownMemberID.Code || code == kerr.FencedMemberEpoch.Code
	endsSession := fenced || m.protocol == Consumer && !isRetriable(code)
	if m.state == active && endsSession {
		m.evicted(now)
	}
}

package hooks

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/causes"
)

// KIP-848 and share groups have no join or sync. A heartbeat with epoch 0 joins,
// one with a negative epoch leaves, and an answer may carry a new assignment. A
// KIP-848 member then acknowledges it, once its callbacks have returned.

// A verdict is a heartbeat's answer, in one shape for both protocols.
type verdict struct {
	code       int16
	epoch      int32
	interval   time.Duration
	assignment assignment // nil if unchanged
}

func consumerVerdict(a *kmsg.ConsumerGroupHeartbeatResponse) verdict {
	v := verdict{code: a.ErrorCode, epoch: a.MemberEpoch, interval: time.Duration(a.HeartbeatIntervalMillis) * time.Millisecond}
	if a.Assignment != nil {
		v.assignment = assignment{}
		for _, t := range a.Assignment.Topics {
			v.assignment.add(topicRef{id: t.TopicID}, t.Partitions)
		}
	}
	return v
}

func shareVerdict(a *kmsg.ShareGroupHeartbeatResponse) verdict {
	v := verdict{code: a.ErrorCode, epoch: a.MemberEpoch, interval: time.Duration(a.HeartbeatIntervalMillis) * time.Millisecond}
	if a.Assignment != nil {
		v.assignment = assignment{}
		for _, t := range a.Assignment.TopicPartitions {
			v.assignment.add(topicRef{id: t.TopicID}, t.Partitions)
		}
	}
	return v
}

func (m *member) consumerHeartbeatSent(q *kmsg.ConsumerGroupHeartbeatRequest, now time.Time) {
	m.epochSent(ConsumerProtocol, q.MemberID, q.MemberEpoch, q.SubscribedTopicNames, now)
	if q.MemberEpoch <= 0 || m.status != inside || m.owesSince.IsZero() {
		return
	}
	// While franz-go revokes, its heartbeats list no partitions. What a later one
	// lists is no guide, since it can name a recreated topic by either ID.
	if q.Topics == nil && len(m.revokes.released) > 0 {
		return
	}
	m.revokeEnded(now)
	m.owesSince = time.Time{}
	m.episodes.rest(0, now)
}

func (m *member) epochSent(protocol Protocol, id string, epoch int32, subscribed []string, now time.Time) {
	m.protocol = protocol
	m.id = id
	if epoch < 0 {
		m.leave()
		return
	}
	if subscribed != nil {
		m.subscribed = subscribed
	}
	m.generation = epoch
	if epoch == 0 {
		m.status = outside
		m.owesSince = time.Time{}
		m.episodes.begin(m.ownTrigger(), now)
		m.episodes.enter(phaseJoin, now)
		m.lose()
		m.revokeEnded(now)
	}
}

func (m *member) epochAnswered(v verdict, sentAt, now time.Time) {
	if v.code != 0 {
		m.epochRefused(v.code, sentAt, now)
		return
	}
	joined := m.generation == 0
	m.generation = v.epoch
	if v.interval > 0 {
		m.interval = v.interval
	}
	if joined {
		m.joined(now)
	} else if m.heartbeatAccepted(now); v.assignment == nil {
		return
	} else if m.holdsJust(v.assignment) {
		m.owned = v.assignment
		return
	}

	m.episodes.begin(triggerGroup, now)
	switch revoked := m.assign(v.assignment); {
	case joined && len(m.owned) == 0 && m.protocol == ShareProtocol:
		m.episodes.rest(brokerSession, now) // it has no standbys; its partitions are being set up
	case joined && len(m.owned) == 0:
		// Others hear of the newcomer with their next heartbeat, and it hears of
		// what they gave up with the one after.
		m.episodes.rest(2*m.interval+time.Second, now)
	case m.protocol == ShareProtocol:
		m.revokeEnded(now)
		m.episodes.rest(0, now)
	case revoked > 0:
		m.owe(now)
	default:
		holdSince(&m.owesSince, true, now)
		m.episodes.enter(phaseSync, now)
	}
}

func (m *member) epochRefused(code int16, sentAt, now time.Time) {
	m.heartbeatFailed(causes.OfCode(code), sentAt, now)
	err := kerr.TypedErrorForCode(code)
	fenced := err == kerr.UnknownMemberID || err == kerr.FencedMemberEpoch
	if m.status == inside && (fenced || m.protocol == ConsumerProtocol && !err.Retriable) {
		m.evicted(now)
	}
}

package membership_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/hooks/internal/failure"
	"example.com/kmon/hooks/internal/liveness"
	"example.com/kmon/hooks/internal/membership"
	"example.com/kmon/hooks/internal/topology"
	"example.com/kmon/internal/wire"
)

// sendEpoch sends a KIP-848 heartbeat, which lists the member's partitions if it acknowledges them.
func sendEpoch(acknowledges bool) event {
	return func(s *script) {
		request := &kmsg.ConsumerGroupHeartbeatRequest{Group: group, MemberID: memberID, MemberEpoch: s.epoch, SubscribedTopicNames: []string{"orders"}}
		if acknowledges {
			request.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{{TopicID: ordersID, Partitions: s.owned}}
		}
		send(request)(s)
	}
}

func epochHeartbeat(err *kerr.Error) event {
	return func(s *script) {
		all(sendEpoch(false), reply(&kmsg.ConsumerGroupHeartbeatResponse{ErrorCode: code(err), MemberEpoch: s.epoch}))(s)
	}
}

func acknowledge() event {
	return func(s *script) {
		all(sendEpoch(true), reply(&kmsg.ConsumerGroupHeartbeatResponse{MemberEpoch: s.epoch}))(s)
	}
}

func assignByID(id topology.ID, partitions ...int32) event {
	return func(s *script) {
		sendEpoch(false)(s)
		s.epoch++
		s.owned = partitions
		topics := []kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic{{TopicID: id, Partitions: partitions}}
		reply(&kmsg.ConsumerGroupHeartbeatResponse{MemberEpoch: s.epoch, Assignment: &kmsg.ConsumerGroupHeartbeatResponseAssignment{Topics: topics}})(s)
	}
}

func assign(partitions ...int32) event { return assignByID(ordersID, partitions...) }

func setEpoch(epoch int32) event { return func(s *script) { s.epoch = epoch } }

func shareAssign(partitions ...int32) event {
	return func(s *script) {
		send(&kmsg.ShareGroupHeartbeatRequest{GroupID: group, MemberID: memberID, MemberEpoch: s.epoch})(s)
		s.epoch++
		topics := []kmsg.ShareGroupHeartbeatResponseAssignmentTopicPartition{{TopicID: ordersID, Partitions: partitions}}
		reply(&kmsg.ShareGroupHeartbeatResponse{MemberEpoch: s.epoch, Assignment: &kmsg.ShareGroupHeartbeatResponseAssignment{TopicPartitions: topics}})(s)
	}
}

func TestEpochs(t *testing.T) {
	joined := all(assign(0, 1), acknowledge())
	recreated := describe(wire.Topic{Name: []byte("orders"), ID: topology.ID{2}})
	run(t, map[string]testCase{
		"it joins and acknowledges": {
			events: []event{joined, repeat(100, wait(interval), epochHeartbeat(nil))},
			want:   outcome{heartbeat: liveness.Active, owned: []int32{0, 1}},
		},
		"a refused first heartbeat is a refused join": {
			events: []event{repeat(8, epochHeartbeat(kerr.GroupMaxSizeReached), wait(5))},
			want:   outcome{heartbeat: liveness.Idle, joinFailure: &failure.Failure{Cause: "GROUP_MAX_SIZE_REACHED", Since: start}},
		},
		"it heartbeats, but does not let a partition go": {
			events: []event{joined, assign(0), repeat(20, wait(interval), epochHeartbeat(nil))},
			want:   outcome{heartbeat: liveness.Active, owned: first, blockedSince: start, hungSince: start},
		},
		"it lets it go": {
			events: []event{joined, assign(0), repeat(20, wait(interval), epochHeartbeat(nil)), acknowledge()},
			want:   outcome{heartbeat: liveness.Active, owned: first},
		},
		"it stops on its offsets before it has acknowledged": {
			config: membership.Config{OffsetCallbacks: true},
			events: []event{assign(0), fetchOffsets(), wait(20)},
			want:   outcome{heartbeat: liveness.Active, owned: first, silentSince: at(interval), hungSince: at(interval)},
		},
		"a recreated topic's new ID is no new assignment": {
			events: []event{joined, recreated, assignByID(topology.ID{2}, 0, 1), wait(1)},
			want:   outcome{heartbeat: liveness.Active, owned: []int32{0, 1}},
		},
		"it is fenced, and its callback runs": {
			events: []event{joined, epochHeartbeat(kerr.FencedMemberEpoch), wait(2)},
			want:   outcome{heartbeat: liveness.Idle, blockedSince: start, hungSince: start},
		},
		"it is fenced, and joins again": {
			events: []event{joined, epochHeartbeat(kerr.FencedMemberEpoch), setEpoch(0), assign(0), acknowledge()},
			want:   outcome{heartbeat: liveness.Active, owned: first},
		},
		"it leaves": {
			events: []event{joined, setEpoch(-1), epochHeartbeat(nil), wait(300)},
			want:   outcome{heartbeat: liveness.Idle, left: true},
		},
		"a share member has no callback to wait for": {
			events: []event{shareAssign(0, 1), shareAssign(0), wait(1)},
			want:   outcome{heartbeat: liveness.Active, owned: first},
		},
		"a silent share member has left": {
			events: []event{shareAssign(0, 1), wait(10)},
			want:   outcome{heartbeat: liveness.Idle, left: true},
		},
	})
}

func TestANewcomersWaitForItsPartitionsIsPartOfItsJoin(t *testing.T) {
	s := newScript(membership.Config{})
	all(assign(), wait(2*interval), assign(2, 3), wait(1), acknowledge())(s)
	require.Len(t, s.recorded, 1)
	r := s.recorded[0]
	assert.Equal(t, membership.Rebalance{Trigger: "first_join", Start: start, End: at(7), Gained: 2, Phases: r.Phases}, r)
}

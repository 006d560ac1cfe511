package membership_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	fair "example.com/kmon/assign"
	"example.com/kmon/hooks/internal/failure"
	"example.com/kmon/hooks/internal/liveness"
	"example.com/kmon/hooks/internal/membership"
	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/wire"
)

func subscription(claimed ...int32) []byte {
	metadata := kmsg.ConsumerMemberMetadata{Version: 1, Topics: []string{"orders"}}
	metadata.OwnedPartitions = []kmsg.ConsumerMemberMetadataOwnedPartition{{Topic: "orders", Partitions: claimed}}
	return metadata.AppendTo(nil)
}

func assignment(partitions ...int32) []byte {
	return (&kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: "orders", Partitions: partitions}}}).AppendTo(nil)
}

func sendJoin() event {
	return func(s *script) {
		protocol := kmsg.JoinGroupRequestProtocol{Name: s.config.Balancers[0].Name, Metadata: subscription(s.owned...)}
		send(&kmsg.JoinGroupRequest{Group: group, Protocols: []kmsg.JoinGroupRequestProtocol{protocol}})(s)
	}
}

func answerJoin(members ...kmsg.JoinGroupResponseMember) event {
	return func(s *script) {
		protocol := &s.config.Balancers[0].Name
		reply(&kmsg.JoinGroupResponse{MemberID: memberID, LeaderID: "leader", Generation: 1, Protocol: protocol, Members: members})(s)
	}
}

func refuseJoin(err *kerr.Error) event {
	return all(sendJoin(), reply(&kmsg.JoinGroupResponse{ErrorCode: err.Code}))
}

func answerSync(partitions ...int32) event {
	return func(s *script) {
		s.owned = partitions
		reply(&kmsg.SyncGroupResponse{MemberAssignment: assignment(partitions...)})(s)
	}
}

// join is one round of a rebalance, as a follower.
func join(partitions ...int32) event {
	return all(sendJoin(), answerJoin(), send(&kmsg.SyncGroupRequest{Group: group}), answerSync(partitions...))
}

func heartbeat(err *kerr.Error) event {
	return all(send(&kmsg.HeartbeatRequest{Group: group}), reply(&kmsg.HeartbeatResponse{ErrorCode: code(err)}))
}

// heartbeats go on for that many seconds, each with the same answer.
func heartbeats(seconds int, err *kerr.Error) event {
	return repeat(seconds/interval, wait(interval), heartbeat(err))
}

// An outcome is the part of a Snapshot that says whether the member is well.
type outcome struct {
	heartbeat liveness.State
	owned     []int32
	left      bool

	waitingSince time.Time
	blockedSince time.Time
	silentSince  time.Time
	hungSince    time.Time

	heartbeatFailure *failure.Failure
	joinFailure      *failure.Failure
	commitFailure    *failure.Failure
}

type testCase struct {
	config membership.Config
	events []event
	want   outcome
}

func run(t *testing.T, cases map[string]testCase) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			s := newScript(c.config)
			all(c.events...)(s)
			got := s.read()
			assert.Equal(t, c.want, outcome{
				heartbeat:        got.Heartbeat,
				owned:            append([]int32(nil), got.Owned["orders"]...),
				left:             got.Left,
				waitingSince:     got.WaitingSince,
				blockedSince:     got.BlockedSince,
				silentSince:      got.SilentSince,
				hungSince:        got.HungSince,
				heartbeatFailure: got.HeartbeatFailure,
				joinFailure:      got.JoinFailure,
				commitFailure:    got.CommitFailure,
			})
		})
	}
}

func atCoordinator(cause string, since time.Time) *failure.Failure {
	return &failure.Failure{Cause: cause, Since: since, Broker: new(int32(coordinator))}
}

var first = []int32{0}

func TestClassicJoins(t *testing.T) {
	missing := describe(wire.Topic{Name: []byte("orders"), Err: kerr.UnknownTopicOrPartition.Code})
	run(t, map[string]testCase{
		"before the first join": {
			events: []event{wait(100)},
			want:   outcome{heartbeat: liveness.Idle},
		},
		"its topic does not exist, so it never tries": {
			events: []event{missing, wait(31)},
			want:   outcome{heartbeat: liveness.Idle, joinFailure: &failure.Failure{Cause: "UNKNOWN_TOPIC_OR_PARTITION", Since: at(1), Topic: "orders"}},
		},
		"it waits in a join for the others": {
			events: []event{sendJoin(), wait(200)},
			want:   outcome{heartbeat: liveness.Waiting, waitingSince: start},
		},
		"it joins and heartbeats": {
			events: []event{join(0, 2), heartbeats(300, nil)},
			want:   outcome{heartbeat: liveness.Active, owned: []int32{0, 2}},
		},
		"its joins are refused": {
			events: []event{repeat(8, refuseJoin(kerr.GroupAuthorizationFailed), wait(5))},
			want:   outcome{heartbeat: liveness.Idle, joinFailure: &failure.Failure{Cause: "GROUP_AUTHORIZATION_FAILED", Since: start}},
		},
		"and then one is accepted": {
			events: []event{repeat(8, refuseJoin(kerr.GroupAuthorizationFailed), wait(5)), join(0)},
			want:   outcome{heartbeat: liveness.Active, owned: first},
		},
		"a dead predecessor may still hold its instance ID": {
			events: []event{repeat(10, refuseJoin(kerr.UnreleasedInstanceID), wait(5))},
			want:   outcome{heartbeat: liveness.Idle},
		},
		"each session fails right after its join": {
			events: []event{repeat(8, join(0), heartbeat(nil), sessionFails(causes.ClientError), wait(5))},
			want:   outcome{heartbeat: liveness.Idle, joinFailure: &failure.Failure{Cause: causes.ClientError, Since: start}},
		},
		"it leaves": {
			events: []event{join(0), send(&kmsg.LeaveGroupRequest{Group: group, MemberID: memberID}), wait(300)},
			want:   outcome{heartbeat: liveness.Idle, left: true},
		},
		"the application removes another member, and heartbeats for another group": {
			events: []event{join(0), send(&kmsg.LeaveGroupRequest{Group: group, MemberID: "other"}),
				send(&kmsg.HeartbeatRequest{Group: "other"}), reply(&kmsg.HeartbeatResponse{ErrorCode: kerr.UnknownMemberID.Code})},
			want: outcome{heartbeat: liveness.Active, owned: first},
		},
		"its assignment cannot be read": {
			events: []event{sendJoin(), answerJoin(), send(&kmsg.SyncGroupRequest{Group: group}), reply(&kmsg.SyncGroupResponse{MemberAssignment: []byte{0}})},
			want:   outcome{heartbeat: liveness.Unknown},
		},
	})
}

func TestClassicHeartbeats(t *testing.T) {
	evictedAndBack := all(wait(interval), heartbeat(kerr.UnknownMemberID), sessionFails("UNKNOWN_MEMBER_ID"), join(0))
	run(t, map[string]testCase{
		"refused for less than the limit": {
			events: []event{join(0), heartbeats(30, kerr.CoordinatorLoadInProgress)},
			want:   outcome{heartbeat: liveness.Active, owned: first},
		},
		"refused for the limit": {
			events: []event{join(0), heartbeats(33, kerr.CoordinatorLoadInProgress)},
			want:   outcome{heartbeat: liveness.Stuck, owned: first, heartbeatFailure: atCoordinator("COORDINATOR_LOAD_IN_PROGRESS", at(3))},
		},
		"a short session has a shorter limit": {
			config: membership.Config{SessionTimeout: 18 * time.Second},
			events: []event{join(0), heartbeats(12, kerr.CoordinatorLoadInProgress)},
			want:   outcome{heartbeat: liveness.Stuck, owned: first, heartbeatFailure: atCoordinator("COORDINATOR_LOAD_IN_PROGRESS", at(3))},
		},
		"one that is accepted ends the failure": {
			events: []event{join(0), heartbeats(60, kerr.CoordinatorLoadInProgress), heartbeat(nil)},
			want:   outcome{heartbeat: liveness.Active, owned: first},
		},
		"a heartbeat gets no answer": {
			events: []event{join(0), wait(interval), send(&kmsg.HeartbeatRequest{Group: group}), wait(30)},
			want:   outcome{heartbeat: liveness.Stuck, owned: first, heartbeatFailure: atCoordinator(causes.NoResponse, at(3))},
		},
		"the coordinator refuses connections": {
			events: []event{join(0), repeat(11, wait(interval), dialFails())},
			want:   outcome{heartbeat: liveness.Stuck, owned: first, heartbeatFailure: atCoordinator(causes.DialFailed, at(3))},
		},
		"evicted once": {
			events: []event{join(0), evictedAndBack, heartbeats(60, nil)},
			want:   outcome{heartbeat: liveness.Active, owned: first},
		},
		"evicted after each join": {
			events: []event{join(0), repeat(11, evictedAndBack)},
			want:   outcome{heartbeat: liveness.Stuck, owned: first, heartbeatFailure: atCoordinator("UNKNOWN_MEMBER_ID", at(3))},
		},
		"evicted, and then kept in a long join": {
			events: []event{join(0), wait(interval), heartbeat(kerr.UnknownMemberID), sessionFails("UNKNOWN_MEMBER_ID"), sendJoin(), wait(200)},
			want:   outcome{heartbeat: liveness.Waiting, waitingSince: at(3)},
		},
		"the process was not running": {
			events: []event{join(0), suspend(100), wait(1)},
			want:   outcome{heartbeat: liveness.Active, owned: first},
		},
	})
}

func TestBothRoundsOfACooperativeRebalanceAreOne(t *testing.T) {
	s := newScript(membership.Config{ListsMoves: true})
	all(join(0, 1, 2, 3), heartbeats(60, nil))(s)
	all(heartbeat(kerr.RebalanceInProgress), wait(1), sendJoin(), wait(2), answerJoin(), send(&kmsg.SyncGroupRequest{Group: group}), answerSync(0, 1), wait(4))(s)
	got := s.read()
	require.NotNil(t, got.Rebalancing)
	assert.Equal(t, membership.Phase{Name: "revoke", Start: at(63)}, got.OpenPhase)

	join(0, 1)(s)
	assert.Nil(t, s.read().Rebalancing)
	require.Len(t, s.recorded, 2)
	assert.Equal(t, membership.Rebalance{Trigger: "group", Start: at(60), End: at(67), Revoked: 2, Phases: []membership.Phase{
		{Name: "revoke", Start: at(60), End: at(61)},
		{Name: "join", Start: at(61), End: at(63)},
		{Name: "sync", Start: at(63), End: at(63)},
		{Name: "revoke", Start: at(63), End: at(67)},
		{Name: "join", Start: at(67), End: at(67)},
		{Name: "sync", Start: at(67), End: at(67)},
	}}, s.recorded[1])
	assert.Equal(t, membership.Moves{Revoked: []string{"orders-2", "orders-3"}}, s.moves[1])
}

func TestOnlyAdvanceConcludesARebalance(t *testing.T) {
	s := newScript(membership.Config{})
	join()(s)
	later := at(60)
	assert.NotNil(t, s.Snapshot(later).JustEnded, "a second round may follow")
	assert.Empty(t, s.recorded)

	s.Advance(later)
	assert.Nil(t, s.Snapshot(later).JustEnded)
	assert.Len(t, s.recorded, 1)
	assert.Equal(t, s.recorded, s.Snapshot(later).Concluded)
}

func TestAFollowerMergesTheSecondRoundThatOthersCause(t *testing.T) {
	s := newScript(membership.Config{})
	all(join(), wait(interval), heartbeat(kerr.RebalanceInProgress), join(2, 3))(s)
	require.Len(t, s.recorded, 1)
	assert.Equal(t, "first_join", s.recorded[0].Trigger)
	assert.Equal(t, 2, s.recorded[0].Gained)
}

func TestAnEagerMemberGivesUpEverything(t *testing.T) {
	s := newScript(membership.Config{Balancers: eager})
	all(join(0, 1), heartbeat(kerr.RebalanceInProgress), join(0, 1))(s)
	require.Len(t, s.recorded, 2)
	assert.Equal(t, []int{2, 2}, []int{s.recorded[1].Revoked, s.recorded[1].Gained})
}

func TestAJoinWithoutALeaderShowsAConvertedGroup(t *testing.T) {
	s := newScript(membership.Config{})
	all(join(0, 1), refuseJoin(kerr.MemberIDRequired), refuseJoin(kerr.CoordinatorNotAvailable))(s)
	assert.False(t, s.read().Converted, "a refusal names no leader either")

	leaderless := &kmsg.JoinGroupResponse{MemberID: memberID, Generation: 1, Protocol: &cooperative[0].Name}
	all(sendJoin(), reply(leaderless), send(&kmsg.SyncGroupRequest{Group: group}), answerSync(0, 1))(s)
	assert.True(t, s.read().Converted)
	assert.Empty(t, s.read().Balancer)

	all(heartbeat(kerr.RebalanceInProgress), sendJoin())(s)
	assert.True(t, s.read().Converted, "a rebalance does not end it")
	assert.Equal(t, []int32{0, 1}, s.read().Owned["orders"], "the member is still cooperative")

	answerJoin()(s)
	assert.False(t, s.read().Converted)
	assert.Equal(t, "cooperative-sticky", s.read().Balancer)
}

func TestAStaticMemberCanBeHandedTheAssignmentOfAConvertedGroup(t *testing.T) {
	inVersion := func(version int16) event {
		encoded := (&kmsg.ConsumerMemberAssignment{Version: version}).AppendTo(nil)
		return all(sendJoin(), answerJoin(), send(&kmsg.SyncGroupRequest{Group: group}), reply(&kmsg.SyncGroupResponse{MemberAssignment: encoded}))
	}
	s := newScript(membership.Config{Balancers: []membership.Balancer{{Name: fair.Protocol, Cooperative: true}}})
	inVersion(3)(s)
	assert.True(t, s.read().Converted)
	inVersion(0)(s)
	assert.False(t, s.read().Converted)

	s = newScript(membership.Config{})
	inVersion(3)(s)
	assert.False(t, s.read().Converted, "a Java leader encodes in that version too")
}

func TestOnlyRecentRebalancesAreKept(t *testing.T) {
	s := newScript(membership.Config{Balancers: eager})
	repeat(30, join(0))(s)
	kept := s.read().Concluded
	require.Len(t, kept, 30)
	assert.Empty(t, kept[19].Phases)
	assert.NotEmpty(t, kept[20].Phases)

	heartbeats(16*60, nil)(s)
	assert.Len(t, s.read().Concluded, 10)
}

func TestALeaderSeesThePlanOnceTheGroupHasSettled(t *testing.T) {
	lead := func(ownClaim []int32, own ...int32) event {
		members := []kmsg.JoinGroupResponseMember{
			{MemberID: memberID, ProtocolMetadata: subscription(ownClaim...)},
			{MemberID: "idle", ProtocolMetadata: subscription()},
		}
		plan := []kmsg.SyncGroupRequestGroupAssignment{{MemberID: memberID, MemberAssignment: assignment(own...)}}
		return all(sendJoin(), answerJoin(members...), send(&kmsg.SyncGroupRequest{Group: group, GroupAssignment: plan}), answerSync(own...))
	}
	s := newScript(membership.Config{})
	lead(nil, 0, 1, 2, 3)(s)
	plan := s.read().Plan
	require.NotNil(t, plan)
	assert.Equal(t, membership.Plan{Members: plan.Members, Partitions: 4, Spread: 4, Idle: 1, Usable: 0.5}, *plan)
	topics, assigned := plan.Members[1].Encoded.Decode()
	assert.Equal(t, []string{"orders"}, topics)
	assert.Equal(t, map[string][]int32{"orders": {0, 1, 2, 3}}, assigned)

	lead([]int32{0, 1, 2, 3}, 0, 1)(s)
	assert.Nil(t, s.read().Plan, "two partitions are held back for a second round")
}

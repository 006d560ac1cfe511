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
	"example.com/kmon/internal/causes"
)

func TestJoinsThatStartAgain(t *testing.T) {
	refuseSync := all(sendJoin(), answerJoin(), send(&kmsg.SyncGroupRequest{Group: group}),
		reply(&kmsg.SyncGroupResponse{ErrorCode: kerr.RebalanceInProgress.Code}))
	toldToRejoin := all(wait(interval), heartbeat(kerr.RebalanceInProgress), join(0))
	run(t, map[string]testCase{
		"it is always told to use a member ID": {
			events: []event{repeat(31, refuseJoin(kerr.MemberIDRequired), wait(1))},
			want:   outcome{heartbeat: liveness.Waiting, joinFailure: &failure.Failure{Cause: "MEMBER_ID_REQUIRED", Since: start}},
		},
		"newcomers overtake its sync for two minutes": {
			events: []event{repeat(12, wait(5), sendJoin(), wait(5), answerJoin(), refuseSync)},
			want:   outcome{heartbeat: liveness.Waiting},
		},
		"and for five": {
			events: []event{refuseSync, repeat(5, sendJoin(), wait(60), answerJoin(), refuseSync)},
			want:   outcome{heartbeat: liveness.Waiting, joinFailure: &failure.Failure{Cause: "REBALANCE_IN_PROGRESS", Since: start}},
		},
		"until one succeeds": {
			events: []event{repeat(60, refuseSync, wait(1)), join(0)},
			want:   outcome{heartbeat: liveness.Active, owned: first},
		},
		"each session is told to rejoin, for four minutes": {
			events: []event{join(0), repeat(80, toldToRejoin)},
			want:   outcome{heartbeat: liveness.Active, owned: first},
		},
		"each session is told to rejoin, for five": {
			events: []event{join(0), repeat(100, toldToRejoin)},
			want:   outcome{heartbeat: liveness.Stuck, owned: first, heartbeatFailure: atCoordinator("REBALANCE_IN_PROGRESS", at(3))},
		},
		"until the group settles": {
			events: []event{join(0), repeat(100, toldToRejoin), heartbeat(nil)},
			want:   outcome{heartbeat: liveness.Active, owned: first},
		},
	})
}

func TestCommitsThatNameARebalance(t *testing.T) {
	refused := all(commit(1, kerr.IllegalGeneration), heartbeats(6, nil))
	overtaken := all(refused, heartbeat(kerr.RebalanceInProgress), join(0))
	failing := outcome{heartbeat: liveness.Active, owned: first, commitFailure: &failure.Failure{Cause: "ILLEGAL_GENERATION", Since: start}}
	well := outcome{heartbeat: liveness.Active, owned: first}
	run(t, map[string]testCase{
		"for four minutes":            {events: []event{join(0), repeat(40, overtaken)}, want: well},
		"for five":                    {events: []event{join(0), repeat(51, overtaken)}, want: failing},
		"for five, with no rebalance": {events: []event{join(0), repeat(51, refused)}, want: failing},
		"until one succeeds":          {events: []event{join(0), repeat(51, refused), commit(1, nil)}, want: well},
		"until their partition has gone": {
			events: []event{join(0), repeat(51, refused), join(1), join(1), heartbeats(45, nil)},
			want:   outcome{heartbeat: liveness.Active, owned: []int32{1}},
		},
		"two rare commits each meet one": {events: []event{join(0), repeat(2, overtaken, heartbeats(600, nil))}, want: well},
		"the application blocks the rebalance": {
			events: []event{join(0), repeat(120, heartbeat(kerr.RebalanceInProgress), commit(0, kerr.RebalanceInProgress), wait(interval))},
			want:   outcome{heartbeat: liveness.Active, owned: first, blockedSince: start, hungSince: start},
		},
	})
}

func TestAHeartbeatFailureLastsUntilTheStallIsReported(t *testing.T) {
	s := newScript(membership.Config{})
	all(join(0), keepFetching(), repeat(11, wait(interval), dialFails()))(s)
	for range 60 {
		got := s.read()
		require.NotNil(t, got.HeartbeatFailure)
		if got.BlockedSince.IsZero() || s.now.Sub(got.BlockedSince) <= s.config.Grace {
			require.Equal(t, atCoordinator(causes.DialFailed, at(3)), got.HeartbeatFailure)
		}
		wait(1)(s)
	}
	assert.Equal(t, causes.NotSent, s.read().HeartbeatFailure.Cause)
}

// answerOffsets answers franz-go's own OffsetFetch, with an error for the group or for partition 1.
func answerOffsets(ofGroup, ofPartition *kerr.Error) event {
	partitions := []kmsg.OffsetFetchResponseGroupTopicPartition{{Partition: 0}, {Partition: 1, ErrorCode: code(ofPartition)}}
	return all(
		send(&kmsg.OffsetFetchRequest{Version: 9, RequireStable: true, Groups: []kmsg.OffsetFetchRequestGroup{{Group: group}}}),
		reply(&kmsg.OffsetFetchResponse{Groups: []kmsg.OffsetFetchResponseGroup{
			{ErrorCode: code(ofGroup), Topics: []kmsg.OffsetFetchResponseGroupTopic{{Topic: "orders", Partitions: partitions}}},
		}}),
	)
}

func TestOffsetFetchErrors(t *testing.T) {
	beat := heartbeats(interval, nil)
	unstable := all(answerOffsets(nil, kerr.UnstableOffsetCommit), beat)
	moved := answerOffsets(kerr.NotCoordinator, nil)
	denied := answerOffsets(nil, kerr.TopicAuthorizationFailed)
	readsLag := all(send(&kmsg.OffsetFetchRequest{Version: 7, Group: group}), reply(&kmsg.OffsetFetchResponse{}))
	for name, c := range map[string]struct {
		events  []event
		failing string
		refused []int32
	}{
		"a transaction of four minutes":           {events: []event{repeat(80, unstable)}},
		"with some other errors in between":       {events: []event{repeat(8, moved, repeat(10, unstable)), moved}},
		"a transaction of five":                   {events: []event{repeat(100, unstable)}, failing: "UNSTABLE_OFFSET_COMMIT"},
		"while the application reads its own lag": {events: []event{repeat(100, unstable, readsLag)}, failing: "UNSTABLE_OFFSET_COMMIT"},
		"it ends":                         {events: []event{repeat(100, unstable), answerOffsets(nil, nil)}},
		"an error that ends each session": {events: []event{repeat(11, answerOffsets(kerr.UnknownMemberID, nil), beat)}, failing: "UNKNOWN_MEMBER_ID"},
		"one partition is refused, once":  {events: []event{denied, heartbeats(600, nil)}, refused: []int32{1}},
		"it stays with the member":        {events: []event{denied, sendJoin(), wait(5), answerJoin(), join(0, 1), beat}, refused: []int32{1}},
		"it goes to another":              {events: []event{denied, join(0), join(0), beat}},
		"its offset comes after all":      {events: []event{denied, answerOffsets(nil, nil)}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(membership.Config{Balancers: eager})
			join(0, 1)(s)
			all(c.events...)(s)
			got := s.Group()
			var failing string
			if got.OffsetFetches.KeepsFailing(s.config.Grace, s.now) {
				failing = got.OffsetFetches.Cause
			}
			var refused []int32
			for tp := range got.RefusedOffsets {
				refused = append(refused, tp.Index)
			}
			assert.Equal(t, c.failing, failing)
			assert.Equal(t, c.refused, refused)
		})
	}
}

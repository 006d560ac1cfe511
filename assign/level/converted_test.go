//go:build synctests

package level_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/assign/level"
	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon"
	"example.com/kmon/kmon/health"
)

// A conversion answers joins and syncs as Kafka does once a KIP-848 member has joined,
// since kfake converts no group. Every member is given the partitions that it has.
type conversion struct {
	// inLeadersVersion hides the conversion from the syncs, so that only the joins show it.
	inLeadersVersion bool

	ended atomic.Bool
	joins atomic.Int32
	notes atomic.Int32
	// owned is by member ID. Only kfake's goroutine uses it.
	owned map[string]kmsg.ConsumerMemberAssignment
}

func (s *simulation) convert() *conversion { return s.convertAs(&conversion{}) }

func (s *simulation) convertAs(c *conversion) *conversion {
	c.owned = map[string]kmsg.ConsumerMemberAssignment{}
	s.Kfake().Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		s.Kfake().KeepControl()
		response := c.answer(request)
		return response, nil, response != nil
	})
	for _, m := range s.members {
		m.ForceRebalance()
	}
	return c
}

// answer returns nil for a request that is left to kfake.
func (c *conversion) answer(request kmsg.Request) kmsg.Response {
	if c.ended.Load() {
		return nil
	}
	switch request := request.(type) {
	case *kmsg.JoinGroupRequest:
		return c.answerJoin(request)
	case *kmsg.SyncGroupRequest:
		assignment := c.owned[request.MemberID]
		return &kmsg.SyncGroupResponse{Version: request.Version, MemberAssignment: assignment.AppendTo(nil)}
	case *kmsg.OffsetCommitRequest:
		if metadata := request.Topics[0].Partitions[0].Metadata; metadata != nil && strings.HasPrefix(*metadata, "kmon-level/") {
			c.notes.Add(1)
		}
	}
	return nil
}

func (c *conversion) answerJoin(join *kmsg.JoinGroupRequest) kmsg.Response {
	c.joins.Add(1)
	first := join.Protocols[0]
	var metadata kmsg.ConsumerMemberMetadata
	if metadata.ReadFrom(first.Metadata) != nil {
		return nil
	}
	assignment := kmsg.ConsumerMemberAssignment{Version: metadata.Version}
	if c.inLeadersVersion {
		assignment.Version = 0
	}
	for _, owned := range metadata.OwnedPartitions {
		assignment.Topics = append(assignment.Topics, kmsg.ConsumerMemberAssignmentTopic(owned))
	}
	c.owned[join.MemberID] = assignment
	return &kmsg.JoinGroupResponse{Version: join.Version, MemberID: join.MemberID, Generation: metadata.Generation, Protocol: &first.Name}
}

func (s *simulation) holds() (holds []level.Hold) {
	for _, m := range s.members {
		holds = append(holds, m.balancer.Status().Hold)
	}
	return holds
}

func (s *simulation) inactiveCauses() (causes []string) {
	for _, f := range s.Monitor.Report().Findings {
		if f.Code == health.BalancerInactive {
			causes = append(causes, f.Cause)
		}
	}
	return causes
}

func withMonitor(sc *scenario) { sc.monitored = true }

func TestAConvertedGroupIsNotLeveledUntilItIsClassicAgain(t *testing.T) {
	inSmallGroup(t, withMonitor, func(t *testing.T, s *simulation) {
		s.produceUntil(1, level.CaughtUp)
		require.NotContains(t, s.holds(), level.GroupConverted)

		converted := s.convert()
		s.produceFor(1, 10)
		require.EqualValues(t, 4, converted.joins.Load())
		converted.notes.Store(0)
		s.produceFor(overload, 120)
		assert.Equal(t, slices.Repeat([]level.Hold{level.GroupConverted}, 4), s.holds())
		assert.Equal(t, slices.Repeat([]string{"group_converted"}, 4), s.inactiveCauses())
		s.RequireMetric(metrics.LevelHolding.Name, 4, metrics.KeyHold.String("group_converted"))
		assert.EqualValues(t, 4, converted.joins.Load(), "no member starts a rebalance")
		assert.Zero(t, converted.notes.Load(), "there is no leader to read a note")

		converted.ended.Store(true)
		s.members[0].ForceRebalance()
		s.produceFor(overload, 120)
		assert.NotContains(t, s.holds(), level.GroupConverted)
		assert.Empty(t, s.inactiveCauses())
		assert.Positive(t, s.status().Rebalances)
	})
}

func TestAConversionThatOnlyTheJoinsShowIsReported(t *testing.T) {
	inSmallGroup(t, withMonitor, func(t *testing.T, s *simulation) {
		converted := s.convertAs(&conversion{inLeadersVersion: true})
		time.Sleep(time.Minute)
		require.Equal(t, slices.Repeat([]string{"group_converted"}, 4), s.inactiveCauses())
		assert.Equal(t, slices.Repeat([]level.Hold{level.GroupConverted}, 4), s.holds())
		s.RequireMetric(metrics.LevelHolding.Name, 4, metrics.KeyHold.String("group_converted"))

		s.members[3].LeaveGroup()
		time.Sleep(time.Second)
		require.Len(t, s.inactiveCauses(), 3)
		assert.Equal(t, level.NotLeader, s.members[3].balancer.Status().Hold)

		converted.ended.Store(true)
		s.members[0].ForceRebalance()
		time.Sleep(2 * time.Minute)
		require.Empty(t, s.inactiveCauses())
		assert.NotContains(t, s.holds(), level.GroupConverted)
	})
}

func TestABalancerThatIsListedSecondReportsAConversion(t *testing.T) {
	inSmallGroup(t, withMonitor, func(t *testing.T, s *simulation) {
		second, err := level.New()
		require.NoError(t, err)
		cl := s.newClient(kgo.ConsumerGroup(groupID), kgo.ConsumeTopics(s.topics()...),
			kgo.Balancers(kgo.CooperativeStickyBalancer(), second), kgo.BlockRebalanceOnPoll())
		s.WaitSettled(groupID, 5)
		s.convert()
		cl.ForceRebalance()
		time.Sleep(time.Minute)
		require.Equal(t, slices.Repeat([]string{"group_converted"}, 5), s.inactiveCauses())

		go func() { assert.NoError(t, second.Run(t.Context(), cl)) }()
		time.Sleep(time.Second)
		assert.Equal(t, level.GroupConverted, second.Status().Hold)
	})
}

func TestABalancerGoesByItsSyncsWhereAMonitorCannotSeeTheGroup(t *testing.T) {
	inSmallGroup(t, unchanged, func(t *testing.T, s *simulation) {
		blind, err := kmon.New(kmon.WithHooksOnly())
		require.NoError(t, err)
		defer blind.Close()
		balancer, err := level.New()
		require.NoError(t, err)
		cl, err := blind.NewClient(append(s.ClientOptions(), kgo.ConsumerGroup(groupID), kgo.ConsumeTopics(s.topics()...),
			kgo.Balancers(balancer), kgo.BlockRebalanceOnPoll())...)
		require.NoError(t, err)
		defer cl.Close()
		go func() { assert.NoError(t, balancer.Run(t.Context(), cl)) }()
		s.WaitSettled(groupID, 5)
		require.Equal(t, level.NotLeader, balancer.Status().Hold)

		s.convert()
		cl.ForceRebalance()
		time.Sleep(time.Minute)
		assert.Equal(t, level.GroupConverted, balancer.Status().Hold)
	})
}

func TestTheFormerLeaderOfAConvertedGroupExportsNoGain(t *testing.T) {
	inSmallGroup(t, unchanged, func(t *testing.T, s *simulation) {
		s.produceUntil(overload, level.Rebalancing)
		s.produceUntil(overload, level.CoolingDown)
		s.produceFor(overload, 15)
		s.RequireMetric(metrics.LevelGain.Name, s.members[0].balancer.Status().ExpectedGain.Seconds())

		s.convert()
		s.produceFor(overload, 10)
		assert.Equal(t, level.GroupConverted, s.members[0].balancer.Status().Hold)
		assert.False(t, s.HasMetric(metrics.LevelGain.Name), "only a leader exports it")
	})
}

func TestAGroupThatComesBackOnAnotherBalancerIsNoLongerConverted(t *testing.T) {
	inSmallGroup(t, withMonitor, func(t *testing.T, s *simulation) {
		converted := s.convert()
		time.Sleep(time.Minute)
		require.Contains(t, s.holds(), level.GroupConverted)

		converted.ended.Store(true)
		workload.Poll(t, s.newClient(kgo.ConsumerGroup(groupID), kgo.ConsumeTopics(s.topics()...)))
		time.Sleep(time.Minute)
		assert.Equal(t, slices.Repeat([]level.Hold{level.NotLeader}, 4), s.holds())
		assert.Equal(t, slices.Repeat([]string{"other_balancer"}, 4), s.inactiveCauses())
	})
}

func TestStaticMembersThatRestartAreNotTakenForConverted(t *testing.T) {
	static := func(sc *scenario) {
		sc.monitored = true
		sc.memberOpts = func(member int) []kgo.Opt { return []kgo.Opt{kgo.InstanceID(fmt.Sprint("instance-", member))} }
	}
	inSmallGroup(t, static, func(t *testing.T, s *simulation) {
		for _, m := range s.members {
			s.leave(m)
			s.join(1, m.opts...)
			time.Sleep(time.Minute)
			assert.NotContains(t, s.holds(), level.GroupConverted)
			assert.Contains(t, s.holds(), level.CaughtUp)
			assert.Empty(t, s.inactiveCauses())
		}
	})
}

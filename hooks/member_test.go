//go:build synctests

package hooks_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.opentelemetry.io/otel/attribute"

	"example.com/kmon/hooks"
	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/kmontest"
)

func change(name string) attribute.KeyValue  { return metrics.KeyChange.String(name) }
func trigger(name string) attribute.KeyValue { return metrics.KeyTrigger.String(name) }
func phase(name string) attribute.KeyValue   { return metrics.KeyPhase.String(name) }

func TestAScaleOutIsOneRebalanceForEachMember(t *testing.T) {
	eachProtocol(t, func(t *testing.T, r fixture, protocol kgo.Opt) {
		slowRevoke := kgo.OnPartitionsRevoked(func(_ context.Context, _ *kgo.Client, revoked map[string][]int32) {
			if len(revoked) > 0 {
				time.Sleep(2 * time.Second)
			}
		})
		r.member("a", protocol, slowRevoke)
		time.Sleep(time.Minute)
		r.RequireMetric(metrics.PartitionsOwned.Name, 6, of("a"), metrics.KeyGroup.String(group), metrics.KeyTopic.String(topic))
		r.RequireMetric(metrics.RebalanceDuration.Name, 1)

		b, _ := r.member("b", protocol)
		time.Sleep(time.Minute)
		r.RequireMetric(metrics.PartitionsOwned.Name, 3, of("a"))
		r.RequireMetric(metrics.PartitionsOwned.Name, 3, of("b"))
		r.RequireMetric(metrics.RebalanceDuration.Name, 2, of("a"))
		r.RequireMetric(metrics.RebalanceDuration.Name, 1, of("b"))
		r.RequireMetric(metrics.RebalanceEpisodes.Name, 2, trigger("first_join"))
		r.RequireMetric(metrics.RebalanceEpisodes.Name, 1, trigger("group"))
		r.RequireMetric(metrics.PartitionChanges.Name, 3, of("a"), change("revoked"))
		r.RequireMetric(metrics.PartitionChanges.Name, 9, change("gained"))
		r.RequireMetric(metrics.PartitionChanges.Name, 0, change("lost"))
		assert.InDelta(t, 2, r.HistogramSum(metrics.PhaseDuration.Name, of("a"), phase("revoke")), 0.01)
		assert.GreaterOrEqual(t, r.HistogramSum(metrics.RebalanceDuration.Name, of("b")), 2.0, "it waits for the revoke")
		r.RequireMetric(metrics.RebalanceAge.Name, 0, of("a"))
		assert.False(t, r.HasMetric(metrics.RequestErrors.Name), "a rebalance is no error")

		b.Close()
		time.Sleep(time.Minute)
		r.RequireMetric(metrics.PartitionsOwned.Name, 6)
		r.RequireMetric(metrics.RebalanceDuration.Name, 3, of("a"))
	})
}

func TestAnEagerMemberGivesUpEverything(t *testing.T) {
	virtual(t, func(_ *testing.T, r fixture) {
		cl, _ := r.member("a", kgo.Balancers(kgo.RangeBalancer()))
		time.Sleep(10 * time.Second)
		cl.ForceRebalance()
		time.Sleep(10 * time.Second)
		r.RequireMetric(metrics.PartitionsOwned.Name, 6)
		r.RequireMetric(metrics.PartitionChanges.Name, 6, change("revoked"))
		r.RequireMetric(metrics.RebalanceEpisodes.Name, 1, trigger("member"))
		r.RequireMetric(metrics.PhaseDuration.Name, 2, phase("join"))
		r.RequireMetric(metrics.PhaseDuration.Name, 2, phase("sync"))
	})
}

func TestTheLeaderSeesEveryMember(t *testing.T) {
	virtual(t, func(t *testing.T, r fixture) {
		require.NoError(t, r.Kfake().CreateTopic("audit", 1, nil))
		for _, name := range []string{"a", "b", "c", "d", "e", "f", "g"} {
			r.member(name, kgo.Balancers(kgo.RangeBalancer()), kgo.ConsumeTopics(topic, "audit"))
			time.Sleep(10 * time.Second)
		}
		r.RequireMetric(metrics.AssignmentMembers.Name, 7)
		r.RequireMetric(metrics.AssignmentIdle.Name, 1)
		r.RequireMetric(metrics.AssignmentSpread.Name, 2)
		r.RequireMetric(metrics.AssignmentUsable.Name, 0.5)
		r.RequireMetric(metrics.PartitionsOwned.Name, 0, of("g"), metrics.KeyTopic.String("audit"))

		var seen *hooks.Assignment
		owned := map[string]int{}
		for _, c := range r.Monitor.Report().Clients {
			owned[c.Member.ID] = len(c.Member.Owned[topic]) + len(c.Member.Owned["audit"])
			if c.Member.Assignment != nil {
				require.Nil(t, seen, "one leader")
				seen = c.Member.Assignment
			}
		}
		require.Len(t, seen.Members, 7)
		for _, share := range seen.Members {
			assert.Equal(t, owned[share.ID], share.Partitions)
			subscribed, _ := share.Topics()
			assert.Equal(t, []string{"audit", topic}, subscribed)
		}
	})
}

func TestRefusedHeartbeatsAreNotAlive(t *testing.T) {
	eachProtocol(t, func(t *testing.T, r fixture, protocol kgo.Opt) {
		r.member("a", protocol)
		time.Sleep(time.Minute)
		r.RequireMetric(metrics.HeartbeatAlive.Name, 1)
		assert.LessOrEqual(t, r.Metric(metrics.HeartbeatAge.Name), 5.0)

		fault := r.FailHeartbeats(group, kerr.UnknownMemberID)
		time.Sleep(25 * time.Second)
		r.RequireMetric(metrics.HeartbeatAlive.Name, 1)
		time.Sleep(15 * time.Second)
		r.RequireMetric(metrics.HeartbeatAlive.Name, 0)
		r.RequireMetric(metrics.RequestErrors.Name, float64(fault.Hits()), errorType("UNKNOWN_MEMBER_ID"))
		assert.GreaterOrEqual(t, r.Metric(metrics.PartitionChanges.Name, change("lost")), 6.0)
		assert.Equal(t, "UNKNOWN_MEMBER_ID", r.facts("a").Member.HeartbeatFailure.Cause)

		fault.Undo()
		time.Sleep(15 * time.Second)
		r.RequireMetric(metrics.HeartbeatAlive.Name, 1)
	})
}

func TestAShortSessionShowsSooner(t *testing.T) {
	virtual(t, func(t *testing.T, r fixture) {
		r.member("a", kgo.SessionTimeout(12*time.Second))
		time.Sleep(time.Minute)
		fault := r.SilenceBroker(kmontest.AllBrokers, kmsg.Heartbeat)
		time.Sleep(8 * time.Second)
		require.Positive(t, fault.Hits())
		r.RequireMetric(metrics.HeartbeatAlive.Name, 0)
		assert.GreaterOrEqual(t, r.Metric(metrics.HeartbeatAge.Name), 8.0)
	})
}

func TestWaitingInAJoinIsAlive(t *testing.T) {
	virtual(t, func(t *testing.T, r fixture) {
		gate := workload.NewGate(t)
		r.member("a", kgo.OnPartitionsRevoked(gate.Callback))
		time.Sleep(10 * time.Second)
		gate.Shut()
		r.member("b")
		time.Sleep(50 * time.Second)
		require.Positive(t, gate.Held.Load())

		r.RequireMetric(metrics.HeartbeatAlive.Name, 1, of("b"))
		assert.InDelta(t, 50, r.Metric(metrics.RebalanceAge.Name, of("b")), 0.1)
		assert.Equal(t, hooks.Waiting, r.facts("b").Member.Heartbeat)
		assert.NotZero(t, r.facts("a").Member.BlockedSince)
		assert.Zero(t, r.facts("b").Member.BlockedSince)
	})
}

func TestAMemberThatLeftIsIdleAndOwnsNothing(t *testing.T) {
	for name, opts := range map[string][]kgo.Opt{
		"classic":        nil,
		"static":         {kgo.InstanceID("pod-1")},
		"KIP-848":        {kgo.ServerSideBalancer()},
		"static KIP-848": {kgo.ServerSideBalancer(), kgo.InstanceID("pod-1")},
	} {
		t.Run(name, func(t *testing.T) {
			virtual(t, func(t *testing.T, r fixture) {
				cl, _ := r.member("a", opts...)
				r.WaitMetric(metrics.PartitionsOwned.Name, 6)
				time.Sleep(10 * time.Second)
				cl.LeaveGroup()
				time.Sleep(10 * time.Minute)
				r.RequireMetric(metrics.PartitionsOwned.Name, 0)
				r.RequireMetric(metrics.HeartbeatAlive.Name, 1)
				assert.False(t, r.HasMetric(metrics.HeartbeatAge.Name))
				assert.True(t, r.facts("a").Member.Left)
			})
		})
	}
}

func TestShareGroups(t *testing.T) {
	virtual(t, func(t *testing.T, r fixture) {
		polls := workload.Poll(t, r.NewClient(kgo.ClientID("a"), kgo.ShareGroup(group), kgo.ConsumeTopics(topic)))
		r.WaitMetric(metrics.PartitionsOwned.Name, 6)
		time.Sleep(20 * time.Second)
		workload.Send(t, r.producer(), topic, 4, 25)
		time.Sleep(20 * time.Second)
		require.EqualValues(t, 25, polls.Done.Load())
		r.RequireMetric(metrics.ConsumedMessages.Name, 25)
		r.RequireMetric(metrics.HeartbeatAlive.Name, 1)
		assert.Equal(t, hooks.ShareProtocol, r.facts("a").Member.Protocol)

		fault := r.FailHeartbeats(group, kerr.GroupAuthorizationFailed)
		time.Sleep(40 * time.Second)
		require.Positive(t, fault.Hits())
		r.RequireMetric(metrics.HeartbeatAlive.Name, 0)
		fault.Undo()
		r.WaitMetric(metrics.HeartbeatAlive.Name, 1)
		r.RequireMetric(metrics.PartitionsOwned.Name, 6)
	})
}

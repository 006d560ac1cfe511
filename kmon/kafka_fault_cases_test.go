//go:build synctests

package kmon_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/kmontest"
)

// These cases check that a fault in Kafka is not mistaken for one in the process.

// produceSlowly produces to every partition every two seconds.
func (s *fixture) produceSlowly(opts ...kgo.Opt) {
	workload.Produce(s.t, s.producer(opts...), orders, 6, 2*time.Second)
}

func TestUnansweredCommitsDoNotBlameTheMember(t *testing.T) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		s.produceSlowly()
		s.member("a")
		time.Sleep(20 * time.Second)
		fault := s.SilenceBroker(kmontest.AllBrokers, kmsg.OffsetCommit)
		assert.Equal(t, "no_response", s.requireFindingAfterGrace("a", health.CommitFailing).Cause)
		require.Positive(t, fault.Hits())
		s.requireFindingLasts("a", health.CommitFailing, 2*time.Minute)
		s.requireLiveFor(stuck)
		s.requireOnly(health.CommitFailing, health.HeartbeatFailing, health.JoinFailing, health.RebalanceStorm)
		fault.Undo()
		time.Sleep(clearIn)
		assert.Zero(t, s.active("a", health.CommitFailing))
	})
}

func TestARevokeThatWaitsOutFailingCommitsStaysLive(t *testing.T) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		s.produceSlowly()
		s.member("a", kgo.DisableAutoCommit(), kgo.OnPartitionsRevoked(func(_ context.Context, cl *kgo.Client, _ map[string][]int32) {
			for kerr.IsRetriable(cl.CommitUncommittedOffsets(t.Context())) {
				time.Sleep(time.Second)
			}
		}))
		time.Sleep(20 * time.Second)
		fault := s.FailCommits(billing, kerr.CoordinatorNotAvailable)
		s.member("b", kgo.DisableAutoCommit())
		s.requireFindingAfterGrace("a", health.RebalanceBlocked)
		require.Positive(t, fault.Hits())
		s.requireLiveFor(stuck + time.Minute)
		s.requireFindingLasts("a", health.RebalanceBlocked, time.Second)
		s.requireFindingLasts("a", health.CommitFailing, time.Second)
		fault.Undo()
		s.requireLiveFor(time.Minute)
	})
}

func TestAPollLoopThatWaitsOutAStalledTransactionStaysLive(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		s.produceSlowly()
		cl := s.idleMember("a", kgo.TransactionalID("a"), workload.Manual())
		workload.Repeat(t, time.Second, func(ctx context.Context, _ *workload.Loop) {
			cl.PollFetches(ctx)
			if cl.BeginTransaction() == nil {
				cl.ProduceSync(ctx, workload.Record(orders, 0))
				_ = cl.EndTransaction(ctx, kgo.TryCommit) // the findings say how it went
			}
		})
		time.Sleep(20 * time.Second)
		fault := s.FailRequests(kmsg.EndTxn, kerr.ConcurrentTransactions)
		s.requireFindingAfterGrace("a", health.TransactionStalled)
		require.Positive(t, fault.Hits())
		s.requireLiveFor(2 * time.Minute)
		assert.Equal(t, health.TransactionStalled, s.requireFindingLasts("a", health.PollStalled, time.Second).SymptomOf)
	}, kmon.WithMaxPollInterval(time.Minute))
}

func TestLeavingDuringAnOutageIsNotStopping(t *testing.T) {
	for name, into := range map[string]time.Duration{"early": time.Second, "late": 70 * time.Second} {
		t.Run(name, func(t *testing.T) {
			withBothProtocols(t, func(t *testing.T, s *fixture) {
				cl := s.member("a")
				time.Sleep(20 * time.Second)
				fault := s.RefuseDials()
				time.Sleep(into)
				require.Error(t, cl.LeaveGroupContext(t.Context()))
				time.Sleep(time.Minute)
				fault.Undo()
				time.Sleep(clearIn)
				s.RequireQuiet(stuck)

				again := s.RefuseDials()
				s.RequireQuiet(stuck + time.Minute)
				require.Positive(t, again.Hits())
			})
		})
	}
}

func TestALostCallbackThatBlocksBeyondAnOutage(t *testing.T) {
	for name, opt := range map[string]kgo.Opt{"dynamic": kgo.WithHooks(), "static": kgo.InstanceID("a")} {
		t.Run(name, func(t *testing.T) {
			withBothProtocols(t, func(t *testing.T, s *fixture) {
				gate := workload.NewGate(t)
				gate.Shut()
				s.member("a", opt, kgo.OnPartitionsLost(gate.Callback))
				time.Sleep(20 * time.Second)
				fault := s.RefuseDials()
				time.Sleep(100 * time.Second)
				fault.Undo()
				f := s.requireFindingWithin("a", health.RebalanceBlocked, grace, time.Minute)
				require.Positive(t, gate.Held.Load())
				s.requireProbeFailsAfter(f, stuck)
			})
		})
	}
}

func TestOneRefusedHeartbeatAndALateRejoinIsNotFailing(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		gate := workload.NewGate(t)
		gate.Shut()
		s.member("a", kgo.OnPartitionsLost(gate.Callback))
		time.Sleep(20 * time.Second)
		fault := s.FailHeartbeats(billing, kerr.UnknownMemberID)
		s.requireFindingAfterGrace("a", health.RebalanceBlocked)
		require.Equal(t, 1, fault.Hits())
		s.RequireMetric(metrics.HeartbeatAlive.Name, 0)
		fault.Undo()
		gate.Open()
		for range 100 {
			time.Sleep(100 * time.Millisecond)
			f, found := s.find("a", health.HeartbeatFailing)
			require.False(t, found, "%v", f)
		}
		s.RequireMetric(metrics.PartitionsOwned.Name, 6)
	})
}

func TestADeadCoordinatorStopsTheHeartbeatBeingAlive(t *testing.T) {
	// It matters which request finds the connection dead.
	for name, after := range map[string]time.Duration{"a heartbeat": 20500 * time.Millisecond, "a commit": 19 * time.Second} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, func(t *testing.T, s *fixture) {
				s.produceSlowly()
				s.member("a")
				time.Sleep(after)
				fault := s.RefuseDials(s.Kfake().CoordinatorFor(billing))
				assert.Equal(t, "dial_failed", s.requireFindingWithin("a", health.HeartbeatFailing, grace-5*time.Second, grace+maxDelay).Cause)
				require.Positive(t, fault.Hits())
				s.requireFindingLasts("a", health.HeartbeatFailing, time.Minute)
				s.RequireMetric(metrics.HeartbeatAlive.Name, 0)
			})
		})
	}
}

func TestARecreatedTopicBlocksNoRebalance(t *testing.T) {
	for name, partitions := range map[string]int32{"same size": 6, "smaller": 3, "larger": 9} {
		t.Run(name, func(t *testing.T) {
			withBothProtocols(t, func(t *testing.T, s *fixture) {
				s.member("a")
				time.Sleep(30 * time.Second)
				admin := kadm.NewClient(s.producer())
				_, err := admin.DeleteTopic(t.Context(), orders)
				require.NoError(t, err)
				time.Sleep(2 * time.Second)
				_, err = admin.CreateTopic(t.Context(), partitions, 1, nil, orders)
				require.NoError(t, err)
				time.Sleep(2 * time.Minute)
				s.requireOnly(health.FetchFailing)
			})
		})
	}
}

//go:build synctests

package kmon_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.opentelemetry.io/otel/attribute"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/task"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/kmontest"
)

func named(client string) attribute.KeyValue { return metrics.KeyClient.String(client) }

func TestFailingHeartbeats(t *testing.T) {
	stages := map[string]func(*fixture) *kmontest.Fault{
		"no_response": func(s *fixture) *kmontest.Fault {
			return s.SilenceBroker(kmontest.AllBrokers, kmsg.Heartbeat, kmsg.ConsumerGroupHeartbeat)
		},
	}
	for _, err := range []*kerr.Error{kerr.UnknownMemberID, kerr.CoordinatorNotAvailable, kerr.GroupAuthorizationFailed, kerr.FencedInstanceID} {
		stages[err.Message] = func(s *fixture) *kmontest.Fault { return s.FailHeartbeats(billing, err) }
	}
	for cause, stage := range stages {
		t.Run(cause, func(t *testing.T) {
			withBothProtocols(t, func(t *testing.T, s *fixture) {
				s.member("a")
				time.Sleep(time.Minute)
				fault := stage(s)
				want := health.Finding{Severity: health.Critical, Cause: cause, Group: billing, Broker: new(s.Kfake().CoordinatorFor(billing))}
				assertFinding(t, want, s.requireFindingAfterGrace("a", health.HeartbeatFailing))
				require.Positive(t, fault.Hits())
				s.RequireMetric(metrics.HeartbeatAlive.Name, 0)
				assertFinding(t, want, s.requireFindingLasts("a", health.HeartbeatFailing, 6*time.Minute))
				s.requireProbes(http.StatusOK)
				s.requireOnly(health.HeartbeatFailing)

				fault.Undo()
				time.Sleep(clearIn)
				assert.Zero(t, s.active("a", health.HeartbeatFailing))
				s.requireClearsWithin(stuck) // a storm clears within its window
			})
		})
	}
}

func TestABlockedRevoke(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		gate := workload.NewGate(t)
		s.traffic()
		s.member("a", kgo.OnPartitionsRevoked(gate.Callback))
		time.Sleep(time.Minute)
		gate.Shut()
		s.member("b")

		blocked := s.requireFindingAfterGrace("a", health.RebalanceBlocked)
		require.Positive(t, gate.Held.Load())
		assert.Equal(t, health.Warning, blocked.Severity)
		assert.Equal(t, health.Info, s.requireFindingWithin("b", health.RebalanceSlow, 0, 0).Severity)
		s.RequireMetric(metrics.HeartbeatAlive.Name, 1, named("a"))
		s.RequireMetric(metrics.HeartbeatAlive.Name, 1, named("b"))
		assert.Equal(t, health.Critical, s.requireFindingLasts("a", health.RebalanceBlocked, time.Minute).Severity, "evicted by now")
		s.RequireMetric(metrics.PartitionsOwned.Name, 6, named("b"))
		s.requireProbeFailsAfter(blocked, stuck)

		gate.Open()
		time.Sleep(clearIn)
		assert.Zero(t, s.active("a", health.RebalanceBlocked))
		s.requireOnly(health.RebalanceBlocked, health.RebalanceStorm)
		s.requireClearsWithin(stuck)
	})
}

func TestEveryWayToBlockARebalance(t *testing.T) {
	for name, block := range map[string]func(*fixture, *workload.Gate){
		"revoke of partitions": func(s *fixture, gate *workload.Gate) {
			s.member("a", kgo.OnPartitionsRevoked(func(_ context.Context, _ *kgo.Client, revoked map[string][]int32) {
				if len(revoked) > 0 {
					gate.Pass()
				}
			}))
		},
		"assigned callback": func(s *fixture, gate *workload.Gate) { s.member("a", kgo.OnPartitionsAssigned(gate.Callback)) },
		"static member": func(s *fixture, gate *workload.Gate) {
			s.member("a", kgo.InstanceID("a"), kgo.OnPartitionsRevoked(gate.Callback))
		},
		"poll": func(s *fixture, gate *workload.Gate) {
			cl := s.idleMember("a", kgo.BlockRebalanceOnPoll())
			workload.Repeat(s.t, time.Second, func(ctx context.Context, _ *workload.Loop) {
				cl.PollFetches(ctx)
				gate.Pass()
				cl.AllowRebalance()
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			withBothProtocols(t, func(t *testing.T, s *fixture) {
				gate := workload.NewGate(t)
				s.traffic()
				block(s, gate)
				time.Sleep(time.Minute)
				gate.Shut()
				time.Sleep(2 * time.Second)
				b := s.member("b")
				if name == "assigned callback" && !s.classic { // it blocks the rebalance after the one that calls it
					time.Sleep(15 * time.Second)
					b.Close()
				}
				f := s.requireFindingAfterGrace("a", health.RebalanceBlocked)
				require.Positive(t, gate.Held.Load())
				s.requireProbeFailsAfter(f, stuck)
				assert.Zero(t, s.active("a", health.MemberStopped))
				gate.Open()
				s.requireClearsWithin(stuck)
			})
		})
	}
}

func TestARevokeThatWaitsOutAnOutageStaysLive(t *testing.T) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		gate := workload.NewGate(t)
		cl := s.member("a", workload.Manual(), kgo.OnPartitionsRevoked(func(_ context.Context, cl *kgo.Client, _ map[string][]int32) {
			gate.Pass()
			_ = cl.Flush(t.Context())
		}))
		time.Sleep(time.Minute)
		gate.Shut()
		s.member("b")
		time.Sleep(10 * time.Second)
		require.Positive(t, gate.Held.Load())
		fault := s.RefuseDials()
		cl.Produce(context.Background(), workload.Record(orders, 0), nil)
		gate.Open()

		s.requireLiveFor(10 * time.Minute)
		s.requireFindingWithin("a", health.ProduceStalled, 0, 0)
		fault.Undo()
		s.requireLiveFor(2 * time.Minute)
	})
}

func TestAConsumerInAnOutageStaysLive(t *testing.T) {
	for cause, stage := range map[string]func(*fixture) *kmontest.Fault{
		"dial_failed": func(s *fixture) *kmontest.Fault { return s.RefuseDials() },
		"no_response": func(s *fixture) *kmontest.Fault { return s.SilenceBroker(kmontest.AllBrokers) },
	} {
		t.Run(cause, func(t *testing.T) {
			withBothProtocols(t, func(t *testing.T, s *fixture) {
				s.member("a")
				time.Sleep(time.Minute)
				fault := stage(s)
				assert.Equal(t, cause, s.requireFindingAfterGrace("a", health.HeartbeatFailing).Cause)
				s.requireFindingWithin("a", health.BrokerUnreachable, 0, maxDelay)
				assert.Equal(t, health.Critical, s.requireFindingLasts("a", health.BrokerUnreachable, 10*time.Minute).Severity)
				assert.Equal(t, health.BrokerUnreachable, s.Monitor.Report().Findings[0].Code)
				for _, f := range s.Monitor.Report().Findings {
					assert.False(t, f.Local, "%v", f)
				}
				fault.Undo()
				s.requireLiveFor(time.Minute)
				s.requireClearsWithin(stuck)
			})
		})
	}
}

func TestAMemberThatKeepsComingAndGoing(t *testing.T) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		s.member("a")
		time.Sleep(time.Minute)
		flapping := workload.Repeat(t, 5*time.Second, func(ctx context.Context, _ *workload.Loop) {
			cl := s.idleMember("flapper")
			task.Sleep(ctx, 5*time.Second)
			cl.Close()
		})
		assert.Equal(t, health.Warning, s.requireFindingWithin("a", health.RebalanceStorm, 2*time.Minute, 15*time.Minute).Severity)
		s.requireFindingLasts("a", health.RebalanceStorm, 5*time.Minute)
		s.requireProbes(http.StatusOK)
		flapping.Stop()
		s.requireClearsWithin(stuck)
		s.requireOnly(health.RebalanceStorm)
	})
}

func TestFailingCommits(t *testing.T) {
	for _, err := range []*kerr.Error{kerr.GroupAuthorizationFailed, kerr.OffsetMetadataTooLarge, kerr.CoordinatorLoadInProgress} {
		t.Run(err.Message, func(t *testing.T) {
			withBothProtocols(t, func(t *testing.T, s *fixture) {
				s.traffic()
				s.member("a")
				time.Sleep(time.Minute)
				fault := s.FailCommits(billing, err)
				assertFinding(t, health.Finding{Severity: health.Critical, Cause: err.Message, Group: billing}, s.requireFindingAfterGrace("a", health.CommitFailing))
				s.requireFindingLasts("a", health.CommitFailing, time.Minute)
				require.Positive(t, fault.Hits())
				fault.Undo()
				s.requireClearsWithin(clearIn)
				s.requireOnly(health.CommitFailing)
			})
		})
	}
}

func TestCommitFailingClearsWhenNothingIsLeftToCommit(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		s.FailCommits(billing, kerr.GroupAuthorizationFailed)
		workload.Send(t, s.producer(), orders, 0, 5)
		cl := s.member("a", kgo.GreedyAutoCommit())
		s.requireFindingAfterGrace("a", health.CommitFailing)
		cl.PurgeTopicsFromClient(orders)
		s.requireClearsWithin(clearIn)
	})
}

func TestCommitsThatCrossARebalanceAreNoFinding(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		fault := s.FailCommits(billing, kerr.RebalanceInProgress)
		s.traffic()
		s.member("a")
		s.RequireQuiet(3 * time.Minute)
		require.Greater(t, fault.Hits(), 10)
	})
}

func onOffsetsFetched(err error) kgo.Opt {
	return kgo.OnOffsetsFetched(func(context.Context, *kgo.Client, *kmsg.OffsetFetchResponse) error { return err })
}

func TestAMemberThatStops(t *testing.T) {
	for name, opt := range map[string]kgo.Opt{"dynamic": kgo.WithHooks(), "static": kgo.InstanceID("a")} {
		t.Run(name, func(t *testing.T) {
			withBothProtocols(t, func(t *testing.T, s *fixture) {
				s.member("a", opt, onOffsetsFetched(fmt.Errorf("loading state: %w", context.Canceled)))
				f := s.requireFindingAfterGrace("a", health.MemberStopped)
				assert.Equal(t, health.Critical, f.Severity)
				s.RequireMetric(metrics.HeartbeatAlive.Name, 0)
				s.requireProbeFailsAfter(f, stuck)
				require.Empty(t, s.Kfake().GroupInfo(billing).Members, "the coordinator has dropped it")
				s.requireOnly(health.MemberStopped)
			})
		})
	}
}

func TestAMemberThatCannotJoin(t *testing.T) {
	refuse := func(err *kerr.Error, keys ...kmsg.Key) func(*fixture) kgo.Opt {
		return func(s *fixture) kgo.Opt {
			for _, key := range keys {
				s.FailRequests(key, err)
			}
			return kgo.WithHooks()
		}
	}
	for cause, stage := range map[string]func(*fixture) kgo.Opt{
		"UNKNOWN_TOPIC_OR_PARTITION": func(*fixture) kgo.Opt { return kgo.ConsumeTopics("odrers") },
		"GROUP_AUTHORIZATION_FAILED": refuse(kerr.GroupAuthorizationFailed, kmsg.JoinGroup, kmsg.ConsumerGroupHeartbeat),
		"COORDINATOR_NOT_AVAILABLE":  refuse(kerr.CoordinatorNotAvailable, kmsg.FindCoordinator),
		"UNKNOWN_SERVER_ERROR":       refuse(kerr.UnknownServerError, kmsg.SyncGroup, kmsg.ConsumerGroupHeartbeat),
		"client_error":               func(*fixture) kgo.Opt { return onOffsetsFetched(errors.New("no state store")) },
	} {
		t.Run(cause, func(t *testing.T) {
			withBothProtocols(t, func(t *testing.T, s *fixture) {
				s.member("a", stage(s))
				want := health.Finding{Severity: health.Critical, Cause: cause, Group: billing}
				if cause == "UNKNOWN_TOPIC_OR_PARTITION" {
					want.Topic = "odrers"
				}
				assertFinding(t, want, s.requireFindingAfterGrace("a", health.JoinFailing))
				assertFinding(t, want, s.requireFindingLasts("a", health.JoinFailing, 6*time.Minute))
				s.requireProbes(http.StatusOK)
				s.requireOnly(health.JoinFailing)
			})
		})
	}
}

func TestJoinFailingClearsWhenTheTopicAppears(t *testing.T) {
	for severity, opts := range map[health.Severity][]kgo.Opt{
		health.Critical: {kgo.ConsumeTopics("audit")},
		health.Info:     {kgo.ConsumeTopics("^aud"), kgo.ConsumeRegex()},
	} {
		t.Run(severity.String(), func(t *testing.T) {
			withBothProtocols(t, func(t *testing.T, s *fixture) {
				cl := s.member("a", opts...)
				assert.Equal(t, severity, s.requireFindingAfterGrace("a", health.JoinFailing).Severity)
				require.NoError(t, s.Kfake().CreateTopic("audit", 2, nil))
				cl.ForceMetadataRefresh()
				time.Sleep(clearIn)
				assert.Empty(t, s.Monitor.Report().Findings)
				s.RequireMetric(metrics.PartitionsOwned.Name, 2)
			})
		})
	}
}

//go:build synctests

package kmon_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.opentelemetry.io/otel/attribute"

	"example.com/kmon/assign"
	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/kmontest"
)

func TestAnApplicationThatStopsPolling(t *testing.T) {
	stop := func(s *fixture) *kgo.Client {
		s.traffic()
		cl := s.idleMember("a")
		polls := workload.Poll(s.t, cl)
		time.Sleep(time.Minute)
		polls.Stop()
		require.Positive(s.t, polls.Done.Load())
		return cl
	}
	t.Run("is a warning", func(t *testing.T) {
		withBothProtocols(t, func(t *testing.T, s *fixture) {
			cl := stop(s)
			assert.Equal(t, health.Warning, s.requireFindingWithin("a", health.PollStalled, stuck, stuck+maxDelay).Severity)
			s.RequireMetric(metrics.HeartbeatAlive.Name, 1)
			s.requireLiveFor(10 * time.Minute)
			s.requireOnly(health.PollStalled)
			workload.Poll(t, cl)
			s.requireClearsWithin(clearIn)
		})
	})
	t.Run("fails the probes if asked to", func(t *testing.T) {
		withBothProtocols(t, func(_ *testing.T, s *fixture) {
			stop(s)
			s.requireProbeFailsAfter(s.requireFindingWithin("a", health.PollStalled, time.Minute, time.Minute+maxDelay), time.Minute)
		}, kmon.WithMaxPollInterval(time.Minute))
	})
}

func TestALongPollThatMakesProgressIsNotStalled(t *testing.T) {
	for name, c := range map[string]struct {
		opts []kgo.Opt
		done func(*kgo.Client, *kgo.Record)
	}{
		"marks":   {[]kgo.Opt{kgo.AutoCommitMarks(), kgo.AutoCommitInterval(time.Hour)}, func(cl *kgo.Client, r *kgo.Record) { cl.MarkCommitRecords(r) }},
		"commits": {[]kgo.Opt{kgo.DisableAutoCommit()}, func(cl *kgo.Client, r *kgo.Record) { _ = cl.CommitRecords(context.Background(), r) }},
	} {
		t.Run(name, func(t *testing.T) {
			withBothProtocols(t, func(t *testing.T, s *fixture) {
				producer := s.producer()
				workload.Send(t, producer, orders, 0, 100)
				cl := s.idleMember("a", c.opts...)
				records := cl.PollFetches(t.Context()).Records()
				workload.Send(t, producer, orders, 0, 1)
				for _, r := range records[:15] {
					time.Sleep(time.Minute)
					require.Positive(t, cl.BufferedFetchRecords())
					c.done(cl, r)
				}
				s.requireOnly()
			})
		})
	}
}

func TestFailingFetches(t *testing.T) {
	refuse := func(err *kerr.Error) func(*fixture) *kmontest.Fault {
		return func(s *fixture) *kmontest.Fault { return s.FailPartition(orders, 4, err, kmsg.Fetch) }
	}
	for cause, c := range map[string]struct {
		stage      func(*fixture) *kmontest.Fault
		partitions []int32
	}{
		"TOPIC_AUTHORIZATION_FAILED": {refuse(kerr.TopicAuthorizationFailed), []int32{4}},
		"KAFKA_STORAGE_ERROR":        {refuse(kerr.KafkaStorageError), []int32{4}},
		"no_response":                {func(s *fixture) *kmontest.Fault { return s.SilenceBroker(1, kmsg.Fetch) }, []int32{1, 4}},
	} {
		t.Run(cause, func(t *testing.T) {
			withBothProtocols(t, func(t *testing.T, s *fixture) {
				s.traffic()
				s.member("a")
				workload.Poll(t, s.NewClient(kgo.ClientID("direct"), kgo.ConsumeTopics(orders)))
				time.Sleep(time.Minute)
				fault := c.stage(s)
				want := health.Finding{Severity: health.Critical, Cause: cause, Group: billing, Topic: orders, Partitions: c.partitions, Broker: new(int32(1))}
				assertFinding(t, want, s.requireFindingAfterGrace("a", health.FetchFailing))
				assertFinding(t, want, s.requireFindingLasts("a", health.FetchFailing, 7*time.Minute))
				want.Group = ""
				assertFinding(t, want, s.requireFindingLasts("direct", health.FetchFailing, time.Minute))
				require.Positive(t, fault.Hits())
				fault.Undo()
				s.requireClearsWithin(clearIn)
				s.requireOnly(health.FetchFailing)
			})
		})
	}
}

func TestADeletedOrMissingTopic(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		workload.Poll(t, s.NewClient(kgo.ClientID("misspelt"), kgo.ConsumeTopics("odrers")))
		want := health.Finding{Severity: health.Critical, Cause: "UNKNOWN_TOPIC_OR_PARTITION", Topic: "odrers"}
		assertFinding(t, want, s.requireFindingAfterGrace("misspelt", health.FetchFailing))
		s.requireFindingLasts("misspelt", health.FetchFailing, 6*time.Minute)

		workload.Poll(t, s.NewClient(kgo.ClientID("direct"), kgo.ConsumeTopics(orders)))
		time.Sleep(time.Minute)
		require.NoError(t, s.Kfake().DeleteTopic(orders))
		assert.Contains(t, s.requireFindingAfterGrace("direct", health.FetchFailing).Cause, "UNKNOWN_TOPIC")
	})
}

func TestASkewedAssignment(t *testing.T) {
	for name, c := range map[string]struct {
		balancer   kgo.GroupBalancer
		partitions []int32
		want       []health.Severity
	}{
		"range gives 6 and 0":          {kgo.RangeBalancer(), []int32{1, 1, 1, 1, 1, 1}, []health.Severity{health.Warning}},
		"sticky leaves a topic uneven": {kgo.CooperativeStickyBalancer(), []int32{24, 24, 96}, []health.Severity{health.Info}},
		"fair":                         {assign.Fair(), []int32{24, 24, 96, 1, 1}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, func(t *testing.T, s *fixture) {
				var topics []string
				for i, n := range c.partitions {
					topics = append(topics, fmt.Sprint("t", i))
					require.NoError(t, s.Kfake().CreateTopic(topics[i], n, nil))
				}
				s.member("a", kgo.Balancers(c.balancer), kgo.ConsumeTopics(topics...))
				time.Sleep(10 * time.Second)
				s.member("b", kgo.Balancers(c.balancer), kgo.ConsumeTopics(topics...))
				time.Sleep(grace)
				require.Empty(t, s.Monitor.Report().Findings)
				time.Sleep(maxDelay)
				var got []health.Severity
				for _, f := range s.Monitor.Report().Findings {
					require.Equal(t, health.AssignmentSkewed, f.Code)
					got = append(got, f.Severity)
				}
				assert.Equal(t, c.want, got, "the leader alone shows it")
			})
		})
	}
}

func TestPartitionsThatDoNotDivide(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		for _, name := range []string{"a", "b", "c", "d"} {
			s.member(name)
		}
		f := s.WaitFinding(health.PartitionsNotMultiple)
		assert.Equal(t, health.Info, f.Severity)
		assert.Contains(t, f.Message, "75%")
		assert.Contains(t, f.Message, "3 or 6 members, or 4 or 8 partitions")
		s.member("e")
		s.member("f")
		time.Sleep(2 * time.Minute)
		assert.Empty(t, s.Monitor.Report().Findings)
	})
}

func TestAnInactiveBalancer(t *testing.T) {
	fairFirst := kgo.Balancers(assign.Fair(), kgo.CooperativeStickyBalancer())
	for cause, members := range map[string][][]kgo.Opt{
		"other_balancer":       {{fairFirst}, {}},
		"server_side_off":      {{fairFirst, kgo.ServerSideBalancer()}},
		"server_side_balancer": {{kgo.Balancers(kgo.CooperativeStickyBalancer(), assign.Fair()), kgo.ServerSideBalancer()}},
	} {
		t.Run(cause, func(t *testing.T) {
			withFixture(t, func(t *testing.T, s *fixture) {
				for i, opts := range members {
					s.member(fmt.Sprint(i), opts...)
				}
				assertFinding(t, health.Finding{Severity: health.Info, Cause: cause, Group: billing}, s.requireFindingAfterGrace("0", health.BalancerInactive))
			})
		})
	}
}

func TestADegradedMonitorSaysSoAndNothingElse(t *testing.T) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		s.traffic()
		s.member("a")
		assertFinding(t, health.Finding{Severity: health.Info, Cause: "hooks_only"}, s.requireFindingAfterGrace("a", health.MonitorDegraded))
		s.RequireQuiet(10 * time.Minute)
	}, kmon.WithHooksOnly())
}

func TestAShareFetchThatSlowConnectingCutsShortIsNoFailure(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		workload.Poll(t, s.NewClient(kgo.ClientID("a"), kgo.ShareGroup(billing), kgo.ConsumeTopics(orders), kgo.FetchMaxWait(25*time.Second)))
		time.Sleep(time.Minute)
		s.backlog(1)
		time.Sleep(time.Minute)
		broker := (s.Kfake().CoordinatorFor(billing) + 1) % 3
		timeouts := func() float64 {
			attrs := []attribute.KeyValue{metrics.KeyAPI.String("ShareFetch"), metrics.KeyError.String("no_response")}
			if !s.HasMetric(metrics.RequestErrors.Name, attrs...) {
				return 0
			}
			return s.Metric(metrics.RequestErrors.Name, attrs...)
		}
		fault := s.SilenceBroker(broker)
		for timeouts() == 0 {
			time.Sleep(time.Second)
		}
		time.Sleep(7 * time.Second)
		fault.Undo()
		s.RequireQuiet(2 * time.Minute)
		require.GreaterOrEqual(t, timeouts(), 2.0)

		s.SilenceBroker(broker, kmsg.ShareFetch)
		s.requireFindingWithin("a", health.FetchFailing, grace, 2*time.Minute)
	})
}

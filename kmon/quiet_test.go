//go:build synctests

package kmon_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/task"
	"example.com/kmon/internal/test/workload"
)

func TestQuietWhileIdle(t *testing.T) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		producer := s.producer()
		workload.Send(t, producer, orders, 0, 1)
		polls := workload.Poll(t, s.idleMember("a"))
		time.Sleep(6 * time.Hour)
		workload.Send(t, producer, orders, 3, 1)
		time.Sleep(10 * time.Minute)
		require.EqualValues(t, 2, polls.Done.Load())
		s.requireOnly()
	})
}

func TestQuietThroughScalingAndADeath(t *testing.T) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		s.traffic()
		s.member("a")
		time.Sleep(time.Minute)
		b := s.member("b")
		s.member("victim")
		s.WaitSettled(billing, 3)
		time.Sleep(time.Minute)
		b.Close()
		s.WaitSettled(billing, 2)

		require.Positive(t, s.KillMember("victim").Hits())
		s.member("c") // waits in its join until the victim's session ends
		time.Sleep(10 * time.Minute)
		s.WaitSettled(billing, 2)
		s.ignore("victim")
		s.requireOnly()
	})
}

func TestQuietThroughARolloutOf100Members(t *testing.T) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		require.NoError(t, s.Kfake().CreateTopic("wide", 200, nil))
		start := func(i int) *kgo.Client { return s.member(fmt.Sprint("pod", i), kgo.ConsumeTopics("wide")) }
		var old []*kgo.Client
		for i := range 100 {
			old = append(old, start(i))
		}
		s.WaitSettled(billing, 100)
		for i, cl := range old {
			if i%25 == 0 {
				time.Sleep(time.Minute)
			}
			go cl.Close()
			start(100 + i)
			time.Sleep(100 * time.Millisecond)
		}
		time.Sleep(2 * time.Minute)
		s.RequireMetric(metrics.PartitionsOwned.Name, 200)
		assert.Len(t, s.Monitor.Report().Clients, 100)
		s.requireOnly()
	})
}

func TestQuietThroughASlowJoin(t *testing.T) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		s.traffic()
		s.member("a", kgo.OnPartitionsRevoked(func(context.Context, *kgo.Client, map[string][]int32) {
			task.Sleep(t.Context(), 10*time.Second) // in each of two rounds
		}))
		time.Sleep(time.Minute)
		s.member("b")
		time.Sleep(5 * time.Minute)
		require.GreaterOrEqual(t, s.HistogramSum(metrics.RebalanceDuration.Name, named("a")), 20.0)
		s.requireOnly()
	})
}

func TestQuietStandby(t *testing.T) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		require.NoError(t, s.Kfake().CreateTopic("narrow", 2, nil))
		workload.Produce(t, s.producer(), "narrow", 2, time.Second)
		for _, name := range []string{"a", "b", "c"} {
			s.member(name, kgo.ConsumeTopics("narrow"))
			time.Sleep(time.Minute)
		}
		time.Sleep(20 * time.Minute)
		var standbys int
		for _, c := range s.Monitor.Report().Clients[:3] {
			s.RequireMetric(metrics.HeartbeatAlive.Name, 1, named(c.Name))
			if s.Metric(metrics.PartitionsOwned.Name, named(c.Name)) == 0 {
				standbys++
			}
		}
		assert.Equal(t, 1, standbys)
		s.requireOnly()
	})
}

func TestQuietWhenLeadersAndCoordinatorsMove(t *testing.T) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		s.traffic()
		s.member("a")
		s.member("b")
		for range 10 {
			time.Sleep(40 * time.Second)
			require.Positive(t, s.MoveLeaders().Hits())
			s.Kfake().RehashCoordinators()
		}
		time.Sleep(10 * time.Minute)
		require.Positive(t, s.Metric(metrics.RequestErrors.Name, metrics.KeyError.String("NOT_COORDINATOR")))
		s.requireOnly()
	})
}

func TestQuietProducerSettings(t *testing.T) {
	for name, opts := range map[string][]kgo.Opt{
		"acks=0":          {kgo.RequiredAcks(kgo.NoAck()), kgo.DisableIdempotentWrite()},
		"manual flushing": {kgo.ManualFlushing()},
		"a 60 s linger":   {kgo.ProducerLinger(time.Minute)},
	} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, func(t *testing.T, s *fixture) {
				cl := s.producer(opts...)
				load := workload.Produce(t, cl, orders, 6, 7*time.Second)
				for range 2 {
					time.Sleep(12 * time.Minute)
					require.NoError(t, cl.Flush(t.Context()))
				}
				require.Greater(t, load.Done.Load(), int64(1000))
				s.requireOnly()
			})
		})
	}
}

func TestQuietAfterLeaving(t *testing.T) {
	for name, leave := range map[string]func(*kgo.Client){"LeaveGroup": (*kgo.Client).LeaveGroup, "Close": (*kgo.Client).Close} {
		t.Run(name, func(t *testing.T) {
			withBothProtocols(t, func(t *testing.T, s *fixture) {
				s.traffic()
				members := []*kgo.Client{s.member("dynamic"), s.member("static", kgo.InstanceID("s"))}
				time.Sleep(time.Minute)
				for _, cl := range members {
					leave(cl)
				}
				s.requireLiveFor(10 * time.Minute)
				for _, member := range s.Kfake().GroupInfo(billing).Members {
					require.False(t, s.classic || member.InstanceID == nil, "kfake keeps only a static KIP-848 member's place")
				}
				s.requireOnly()
			})
		})
	}
}

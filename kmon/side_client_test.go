//go:build synctests

package kmon_test

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/options"
	"example.com/kmon/internal/side"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/kmontest"
)

// sideConns counts the connections of side clients that use its dialer.
type sideConns struct{ dialed, open atomic.Int64 }

type sideConn struct {
	net.Conn
	conns *sideConns
}

func (c sideConn) Close() error {
	c.conns.open.Add(-1)
	return c.Conn.Close()
}

func (c *sideConns) dialer(s *fixture) kgo.Opt {
	settings, err := options.Probe(s.ClientOptions()...)
	require.NoError(s.t, err)
	return kgo.Dialer(func(ctx context.Context, network, host string) (net.Conn, error) {
		conn, err := settings.Dial(ctx, network, host)
		if err != nil || !side.IsDial(ctx) {
			return conn, err
		}
		c.dialed.Add(1)
		c.open.Add(1)
		return sideConn{conn, c}, nil
	})
}

func TestTheSideClientAsksOnlyWhileFetchingHasStopped(t *testing.T) {
	for name, wait := range map[string]time.Duration{"default wait": 5 * time.Second, "long wait": 2 * time.Minute} {
		t.Run(name, func(t *testing.T) {
			withEachConsumerKind(t, func(t *testing.T, s *fixture, consumer func(...kgo.Opt) *kgo.Client) {
				var conns sideConns
				cl := consumer(conns.dialer(s), kgo.FetchMaxWait(wait))
				polls := workload.Poll(t, cl)
				time.Sleep(9 * time.Minute)
				s.RequireMetric(metrics.ConsumerLag.Name, 0, partition(5))
				s.traffic()
				time.Sleep(5 * time.Minute)
				polls.Stop()
				time.Sleep(29 * time.Second)
				require.Zero(t, conns.dialed.Load())

				listed := s.Metric(metrics.RequestDuration.Name, named("a"), metrics.KeyAPI.String("ListOffsets"))
				time.Sleep(3 * time.Minute)
				assert.InDelta(t, 5*4, conns.dialed.Load(), 6, "a seed and three brokers, every 30 to 40 s")
				s.RequireMetric(metrics.RequestDuration.Name, listed, named("a"), metrics.KeyAPI.String("ListOffsets"))
				assert.Len(t, s.Monitor.Report().Clients, 2)

				workload.Poll(t, cl)
				time.Sleep(5 * time.Second)
				dialed := conns.dialed.Load()
				time.Sleep(5 * time.Minute)
				assert.Equal(t, dialed, conns.dialed.Load())
				assert.Zero(t, conns.open.Load())
			})
		})
	}
}

func TestNoSideClientJoinsAnOutage(t *testing.T) {
	withEachConsumerKind(t, func(t *testing.T, s *fixture, consumer func(...kgo.Opt) *kgo.Client) {
		var conns sideConns
		workload.Poll(t, consumer(conns.dialer(s)))
		time.Sleep(time.Minute)
		fault := s.SilenceBroker(1)
		time.Sleep(5 * time.Minute)
		require.Positive(t, fault.Hits())
		assert.Zero(t, conns.dialed.Load())
	})
}

func TestWithoutASideClientLagBecomesUnknown(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		var conns sideConns
		s.traffic()
		s.idleMember("a", conns.dialer(s))
		time.Sleep(40 * time.Second)
		assert.True(t, s.HasMetric(metrics.ConsumerLag.Name))
		time.Sleep(10 * time.Second)
		assert.False(t, s.HasMetric(metrics.ConsumerLag.Name))
		time.Sleep(10 * time.Minute)
		assert.Zero(t, conns.dialed.Load())
		s.requireOnly(health.PollStalled)
	}, kmon.WithoutSideClient())
}

func TestADeniedSideClientBacksOffAndOnlyDegrades(t *testing.T) {
	withEachConsumerKind(t, func(t *testing.T, s *fixture, consumer func(...kgo.Opt) *kgo.Client) {
		s.traffic()
		cl := consumer()
		workload.Poll(t, cl)
		time.Sleep(time.Minute)
		fault := s.FailRequests(kmsg.ListOffsets, kerr.TopicAuthorizationFailed)
		cl.PauseFetchPartitions(map[string][]int32{orders: {2}})

		want := health.Finding{Severity: health.Info, Cause: "TOPIC_AUTHORIZATION_FAILED"}
		assertFinding(t, want, s.requireFindingWithin("a", health.MonitorDegraded, time.Minute, 70*time.Second+maxDelay))
		s.requireFindingLasts("a", health.MonitorDegraded, 20*time.Minute)
		assert.Len(t, s.Monitor.Report().Findings, 1)
		assert.False(t, s.HasMetric(metrics.ConsumerLag.Name, partition(2)))
		assert.True(t, s.HasMetric(metrics.ConsumerLag.Name, partition(5)))
		assert.InDelta(t, 20, fault.Hits(), 4, "two requests in each of about ten attempts")

		cl.ResumeFetchPartitions(map[string][]int32{orders: {2}})
		time.Sleep(clearIn)
		assert.Empty(t, s.Monitor.Report().Findings)
	})
}

type closingMechanism struct {
	sasl.Mechanism
	closed atomic.Bool
}

func (m *closingMechanism) Close() { m.closed.Store(true) }

func TestTheSideClientBorrowsTheCredentials(t *testing.T) {
	t.Parallel()
	kmontest.Virtual(t, func(t *testing.T) {
		k := kmontest.New(t, kmontest.WithTopic(orders, 1), kmontest.WithKfakeOptions(kfake.EnableSASL()))
		mechanism := &closingMechanism{Mechanism: scram.Auth{User: "admin", Pass: "admin"}.AsSha256Mechanism()}
		cl := k.NewClient(kgo.SASL(mechanism), kgo.ConsumeTopics(orders))
		workload.Send(t, cl, orders, 0, 1)
		time.Sleep(10 * time.Second)
		workload.Send(t, cl, orders, 0, 4)
		k.RequireMetric(metrics.ConsumerLag.Name, 1)
		k.WaitMetric(metrics.ConsumerLag.Name, 5)
		time.Sleep(10 * time.Second)
		assert.False(t, mechanism.closed.Load())
	})
}

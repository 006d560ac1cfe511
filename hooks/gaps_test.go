//go:build synctests

package hooks_test

import (
	"context"
	"encoding/binary"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"example.com/kmon/hooks"
	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon"
	"example.com/kmon/kmon/kmontest"
)

func memberAndProducer() []kgo.Opt {
	return []kgo.Opt{kgo.ClientID("a"), kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), workload.Manual()}
}

// requireBlind checks that the client works, and that what needs the wire is unknown.
func (r fixture) requireBlind(cl *kgo.Client, cause string) {
	r.t.Helper()
	polls := workload.Poll(r.t, cl)
	workload.Send(r.t, cl, topic, 0, 3)
	time.Sleep(time.Minute)
	require.EqualValues(r.t, 3, polls.Done.Load())

	facts := r.facts("a")
	require.Len(r.t, facts.Gaps, 1)
	assert.Equal(r.t, cause, facts.Gaps[0].Cause)
	assert.Equal(r.t, hooks.Unknown, facts.Member.Heartbeat)
	for _, unknown := range []string{metrics.HeartbeatAlive.Name, metrics.HeartbeatAge.Name, metrics.PartitionsOwned.Name, metrics.SenderInFlight.Name} {
		assert.False(r.t, r.HasMetric(unknown), unknown)
	}
	r.RequireMetric(metrics.ProduceDuration.Name, 1)
}

func TestHooksOnly(t *testing.T) {
	virtual(t, func(t *testing.T, r fixture) {
		cl := r.NewClient(memberAndProducer()...)
		r.requireBlind(cl, "hooks_only")

		fault := r.RefuseDials()
		cl.Produce(context.Background(), workload.Record(topic, 0), nil)
		time.Sleep(35 * time.Second)
		require.Positive(t, fault.Hits())
		r.RequireMetric(metrics.SenderAlive.Name, 0)
	}, kmontest.WithMonitorOptions(kmon.WithHooksOnly()))
}

func TestADialerAfterWrap(t *testing.T) {
	virtual(t, func(t *testing.T, r fixture) {
		opts, err := r.Monitor.Wrap(memberAndProducer()...)
		require.NoError(t, err)
		cl, err := kgo.NewClient(append(opts, r.ClientOptions()...)...)
		require.NoError(t, err)
		defer cl.Close()
		r.requireBlind(cl, "dialer_replaced")
	})
}

func TestASecondClientOnTheSameOptions(t *testing.T) {
	virtual(t, func(t *testing.T, r fixture) {
		cl := r.NewClient(memberAndProducer()...)
		second, err := kgo.NewClient(cl.Opts()...)
		require.NoError(t, err)
		second.Close()
		r.requireBlind(cl, "shared_options")
	})
}

func TestOptionsCanBeReusedAfterCloseOrWrappedAnew(t *testing.T) {
	virtual(t, func(t *testing.T, r fixture) {
		first := r.producer()
		copied, err := r.Monitor.NewClient(first.Opts()...)
		require.NoError(t, err)
		defer copied.Close()
		first.Close()
		reopened, err := kgo.NewClient(first.Opts()...)
		require.NoError(t, err)
		defer reopened.Close()

		workload.Send(t, reopened, topic, 0, 1)
		workload.Send(t, copied, topic, 0, 2)
		r.RequireMetric(metrics.SentMessages.Name, 1, of("producer"))
		r.RequireMetric(metrics.SentMessages.Name, 2, of("producer-2"))
		assert.Empty(t, r.facts("producer").Gaps)
		assert.Empty(t, r.facts("producer-2").Gaps)
	})
}

type spyConn struct {
	net.Conn
	written func([]byte)
}

func (c spyConn) Write(p []byte) (int, error) {
	c.written(p)
	return c.Conn.Write(p)
}

func TestADialerAfterWrapCannotTurnTLSOff(t *testing.T) {
	virtual(t, func(t *testing.T, r fixture) {
		plainDial := r.NewClient().OptValue(kgo.Dialer).(func(context.Context, string, string) (net.Conn, error))
		keys := make(chan kmsg.Key, 1000)
		late := kgo.Dialer(func(ctx context.Context, network, host string) (net.Conn, error) {
			conn, err := plainDial(ctx, network, host)
			return spyConn{conn, func(frame []byte) { keys <- kmsg.Key(binary.BigEndian.Uint16(frame[4:])) }}, err
		})
		for _, auth := range []kgo.Opt{kgo.SASL(), kgo.SASL(plain.Auth{User: "u", Pass: "secret"}.AsMechanism())} {
			opts, err := r.Monitor.Wrap(kgo.SeedBrokers(r.SeedBrokers()...), kgo.DialTLS(), auth, kgo.RecordDeliveryTimeout(5*time.Second))
			require.NoError(t, err)
			cl, err := kgo.NewClient(append(opts, late)...)
			require.NoError(t, err)
			require.Error(t, cl.ProduceSync(t.Context(), workload.Record(topic, 0)).FirstErr())
			cl.Close()
		}
		require.NotEmpty(t, keys)
		for len(keys) > 0 {
			require.Equal(t, kmsg.ApiVersions, <-keys)
		}
	})
}

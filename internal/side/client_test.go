//go:build synctests

package side_test

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"example.com/kmon/internal/options"
	"example.com/kmon/internal/side"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/kmontest"
)

// A closableMechanism is a SASL mechanism that franz-go closes along with its client.
type closableMechanism struct {
	sasl.Mechanism
	closed atomic.Bool
}

func (m *closableMechanism) Close() { m.closed.Store(true) }

type connectCounter struct{ atomic.Int64 }

func (c *connectCounter) OnBrokerConnect(kgo.BrokerMetadata, time.Duration, net.Conn, error) {
	c.Add(1)
}

func TestNewClientConnectsAsTheUsersDoes(t *testing.T) {
	server, trusting := workload.TLS()
	withCluster(t, func(t *testing.T, f *fixture) {
		mechanism := &closableMechanism{Mechanism: plain.Auth{User: "admin", Pass: "admin"}.AsMechanism()}
		user := f.client(kgo.SASL(mechanism), kgo.ClientID("billing"), kgo.MaxVersions(kversion.V2_4_0()))
		cl, err := side.NewClient(t.Context(), user)
		require.NoError(t, err)

		resp, err := kmsg.NewPtrMetadataRequest().RequestWith(t.Context(), cl)
		require.NoError(t, err)
		assert.Equal(t, int16(9), resp.Version)
		assert.Equal(t, "billing-kmon", cl.OptValue(kgo.ClientID))

		cl.Close()
		assert.False(t, mechanism.closed.Load(), "the user's client still needs it")
		user.Close()
		assert.True(t, mechanism.closed.Load())
	}, kmontest.WithTLS(server, trusting), kmontest.WithKfakeOptions(kfake.EnableSASL(), kfake.Superuser("PLAIN", "admin", "admin")))
}

func TestNewClientTakesNothingElse(t *testing.T) {
	withCluster(t, func(t *testing.T, f *fixture) {
		var hook connectCounter
		user := f.client(kgo.WithHooks(&hook), kgo.ConsumerGroup("billing"), kgo.AllowAutoTopicCreation())
		cl, err := side.NewClient(t.Context(), user)
		require.NoError(t, err)
		defer cl.Close()

		require.NoError(t, cl.Ping(t.Context()))
		assert.Zero(t, hook.Load())
		assert.Empty(t, cl.OptValue(kgo.ConsumerGroup))
		assert.Equal(t, false, cl.OptValue(kgo.AllowAutoTopicCreation))
	})
}

func TestNewClientEndsWithItsContext(t *testing.T) {
	withCluster(t, func(t *testing.T, f *fixture) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		cl, err := side.NewClient(ctx, f.client())
		require.NoError(t, err)
		defer cl.Close()
		f.SilenceBroker(kmontest.AllBrokers)

		began := time.Now()
		require.Error(t, ping(t, cl))
		assert.Equal(t, time.Second, time.Since(began))
	})
}

func TestIsDialTellsASideClientFromTheUsers(t *testing.T) {
	withCluster(t, func(t *testing.T, f *fixture) {
		var sideDials, userDials atomic.Int64
		user := f.client(f.onDial(func(ctx context.Context, _ string) {
			if side.IsDial(ctx) {
				sideDials.Add(1)
			} else {
				userDials.Add(1)
			}
		}))
		cl, err := side.NewClient(t.Context(), user)
		require.NoError(t, err)
		defer cl.Close()

		require.NoError(t, cl.Ping(t.Context()))
		assert.Equal(t, int64(1), sideDials.Load())
		assert.Zero(t, userDials.Load())
		require.NoError(t, user.Ping(t.Context()))
		assert.Equal(t, int64(1), sideDials.Load())
		assert.Positive(t, userDials.Load())
	})
}

func TestNoClientIsMadeFromIncompleteSettings(t *testing.T) {
	for _, option := range []string{"SeedBrokers", "Dialer", "SASL"} {
		require.ErrorContains(t, side.CanConnect(options.Settings{Unreadable: []string{option}}), "cannot read kgo."+option)
	}
	require.NoError(t, side.CanConnect(options.Settings{Unreadable: []string{"ClientID", "DialTLSConfig", "MaxVersions"}}))

	withCluster(t, func(t *testing.T, f *fixture) {
		_, err := side.NewClient(t.Context(), f.client(kgo.SASL(nil)))
		require.EqualError(t, err, "kgo.SASL: a mechanism is nil")
		_, err = side.NewCluster(append(f.ClientOptions(), kgo.SASL((*closableMechanism)(nil))))
		require.EqualError(t, err, "kgo.SASL: a mechanism is nil")
		_, err = side.NewCluster(append(f.ClientOptions(), kgo.SeedBrokers()))
		require.ErrorContains(t, err, "seed")
	})
}

//go:build synctests

package side_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestDiscoverFollowsTheClustersBrokers(t *testing.T) {
	withCluster(t, func(t *testing.T, f *fixture) {
		c := f.undiscovered(kgo.SeedBrokers(f.SeedBrokers()[0]))
		require.ErrorIs(t, ping(t, c.Broker(2)), kerr.BrokerNotAvailable)

		brokers, err := c.Discover(t.Context())
		require.NoError(t, err)
		assert.Equal(t, []int32{0, 1, 2}, brokers)
		require.NoError(t, ping(t, c.Broker(2)))

		require.NoError(t, f.Kfake().RemoveNode(2))
		brokers, err = c.Discover(t.Context())
		require.NoError(t, err)
		assert.Equal(t, []int32{0, 1}, brokers)
		require.ErrorIs(t, ping(t, c.Broker(2)), kerr.BrokerNotAvailable)
	})
}

func TestDiscoverOutlastsItsSeed(t *testing.T) {
	withCluster(t, func(t *testing.T, f *fixture) {
		c := f.discovered(kgo.SeedBrokers(f.SeedBrokers()[0]))
		f.RefuseDials(0)
		_, err := c.Discover(t.Context())
		require.NoError(t, err)
	})
}

func TestAFailedDiscoveryKeepsTheKnownBrokers(t *testing.T) {
	withCluster(t, func(t *testing.T, f *fixture) {
		c := f.discovered()
		f.Kfake().ControlKey(kmsg.Metadata.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
			f.Kfake().KeepControl()
			return req.ResponseKind(), nil, true // with no brokers
		})
		_, err := c.Discover(t.Context())
		require.ErrorIs(t, err, kerr.BrokerNotAvailable)
		require.NoError(t, ping(t, c.Broker(1)))
	})
}

func TestCloseFailsRequestsAtOnce(t *testing.T) {
	withCluster(t, func(t *testing.T, f *fixture) {
		c := f.discovered()
		f.SilenceBroker(1)
		underWay := make(chan error)
		go func() { underWay <- ping(t, c.Broker(1)) }()
		time.Sleep(time.Second)

		began := time.Now()
		c.Close()
		require.Error(t, <-underWay)
		assert.Zero(t, time.Since(began))
		require.ErrorIs(t, ping(t, c.Broker(0)), kgo.ErrClientClosed)
		_, err := c.Discover(t.Context())
		require.ErrorIs(t, err, kgo.ErrClientClosed)
	})
}

func TestAnotherClusterIsIndependent(t *testing.T) {
	withCluster(t, func(t *testing.T, f *fixture) {
		dialed := make(chan string, 10)
		c := f.undiscovered(f.onDial(func(_ context.Context, address string) { dialed <- address }))
		another := c.Another()
		defer another.Close()
		atLast := c.AnotherAt(f.SeedBrokers()[2])
		defer atLast.Close()
		c.Close()

		_, err := another.Discover(t.Context())
		require.NoError(t, err)
		assert.Equal(t, f.SeedBrokers()[0], <-dialed)
		_, err = atLast.Discover(t.Context())
		require.NoError(t, err)
		assert.Equal(t, f.SeedBrokers()[2], <-dialed)
	})
}

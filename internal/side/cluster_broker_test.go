//go:build synctests

package side_test

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/side"
)

func TestAFrozenBrokerTimesOutAndDelaysNoOther(t *testing.T) {
	withCluster(t, func(t *testing.T, f *fixture) {
		c := f.discovered()
		f.SilenceBroker(0)
		began := time.Now()
		frozen := make(chan error)
		go func() { frozen <- ping(t, c.Broker(0)) }()
		time.Sleep(time.Second)

		require.NoError(t, ping(t, c.Broker(1)))
		assert.Equal(t, time.Second, time.Since(began))
		assert.Equal(t, "no_response", side.Cause(<-frozen))
		assert.Equal(t, 10*time.Second, time.Since(began))
	})
}

func TestARequestIsSentAgainOnceIfItsConnectionCloses(t *testing.T) {
	withCluster(t, func(t *testing.T, f *fixture) {
		broker := f.discovered().Broker(0)
		var closesLeft atomic.Int64
		f.Kfake().ControlKey(kmsg.Metadata.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
			f.Kfake().KeepControl()
			if closesLeft.Add(-1) < 0 {
				return nil, nil, false
			}
			return nil, errors.New("closing the connection"), true
		})

		closesLeft.Store(1)
		require.NoError(t, ping(t, broker))
		closesLeft.Store(2)
		assert.Equal(t, "connection_closed", side.Cause(ping(t, broker)))
	})
}

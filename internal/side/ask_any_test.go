//go:build synctests

package side_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.opentelemetry.io/otel"

	"example.com/kmon/internal/side"
	"example.com/kmon/kmon/kmontest"
)

func TestAskAnyWaitsBrieflyForEachFrozenBroker(t *testing.T) {
	const ms = time.Millisecond
	for frozen, want := range map[int32]time.Duration{0: 0, 1: 250 * ms, 2: 750 * ms, 5: 5750 * ms} {
		withCluster(t, func(t *testing.T, f *fixture) {
			for id := range frozen {
				f.SilenceBroker(id)
			}
			c := f.undiscovered()
			timeFirst := func() time.Duration {
				began := time.Now()
				_, err := side.AskAny(t.Context(), c, func(via kmsg.Requestor) (struct{}, error) { return struct{}{}, ping(t, via) })
				require.NoError(t, err)
				return time.Since(began)
			}
			assert.Equal(t, want, timeFirst(), "%d frozen", frozen)
			assert.Zero(t, timeFirst(), "the broker that answered is asked first next time")
		}, kmontest.WithBrokers(6))
	}
}

func TestAskAnyLetsASlowCallFinish(t *testing.T) {
	withCluster(t, func(t *testing.T, f *fixture) {
		f.SlowBroker(0, time.Second)
		results := make(chan error, 3)
		_, err := side.AskAny(t.Context(), f.undiscovered(), func(via kmsg.Requestor) (struct{}, error) {
			err := ping(t, via)
			results <- err
			return struct{}{}, err
		})
		require.NoError(t, err)
		require.NoError(t, <-results)
		require.NoError(t, <-results)
		assert.Empty(t, results, "the third broker is not asked")
	})
}

func TestAskAnyReturnsTheFirstErrorIfAllFail(t *testing.T) {
	withCluster(t, func(t *testing.T, f *fixture) {
		c := f.discovered()
		var calls atomic.Int64
		began := time.Now()
		_, err := side.AskAny(t.Context(), c, func(kmsg.Requestor) (int, error) {
			return 0, fmt.Errorf("call %d", calls.Add(1))
		})
		require.EqualError(t, err, "call 1")
		assert.Equal(t, int64(3), calls.Load(), "a seed that is also a broker is asked once")
		assert.Zero(t, time.Since(began))
	})
}

func TestAskAnyGoesOnAfterAPanic(t *testing.T) {
	var reported error
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { reported = err }))
	withCluster(t, func(t *testing.T, f *fixture) {
		var calls atomic.Int64
		got, err := side.AskAny(t.Context(), f.undiscovered(), func(kmsg.Requestor) (string, error) {
			if calls.Add(1) == 1 {
				panic("bad answer")
			}
			return "second", nil
		})
		require.NoError(t, err)
		assert.Equal(t, "second", got)
	})
	assert.EqualError(t, reported, "kmon: panic while asking a broker: bad answer")
}

func TestAskAnyEndsWithItsContext(t *testing.T) {
	withCluster(t, func(t *testing.T, f *fixture) {
		f.SilenceBroker(kmontest.AllBrokers)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		began := time.Now()
		_, err := side.AskAny(ctx, f.undiscovered(), func(via kmsg.Requestor) (struct{}, error) { return struct{}{}, ping(t, via) })
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, time.Second, time.Since(began))
	})
}

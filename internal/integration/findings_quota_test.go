package integration

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/kmon/health"
)

func TestProduceQuotaIsAThrottleAndNoStall(t *testing.T) {
	// The broker throttles each record for longer than the grace period, which must not be reported as a stall.
	const leader, bytesPerSecond, recordBytes = int32(2), 4 << 10, 10 << 10
	c := newCluster(t)
	topic := c.newUnreplicatedTopic(leader)
	clientID := c.uniqueName()
	w := c.newFindingRecorder(shortThresholds()...)
	var throttles throttleCounter
	producer := w.newProducer(kgo.ClientID(clientID), kgo.WithHooks(&throttles), kgo.ProducerBatchCompression(kgo.NoCompression()))

	liftQuota := c.limitProduceRate(clientID, bytesPerSecond)
	var acknowledged atomic.Int64
	background(t, func(ctx context.Context) {
		pace := time.NewTicker(loadInterval)
		defer pace.Stop()
		for range maxLoadBatches {
			err := producer.ProduceSync(ctx, &kgo.Record{Topic: topic, Value: make([]byte, recordBytes)}).FirstErr()
			if err != nil {
				if ctx.Err() == nil {
					t.Errorf("producing: %v", err)
				}
				return
			}
			acknowledged.Add(1)
			<-pace.C
		}
	})
	w.awaitReported(health.Finding{
		Code: health.Throttled, Severity: health.Warning, Cause: "quota", Client: clientID, Broker: new(leader),
	})
	require.GreaterOrEqual(t, throttles.Load(), int64(2))

	liftQuota()
	w.awaitCleared()
	before := acknowledged.Load()
	eventually(t, "records still flow", func(t *assert.CollectT) { require.Greater(t, acknowledged.Load(), before) })
	w.assertOnly(health.Throttled)
	w.assertNothingLocal()
}

// throttleCounter counts the throttles that franz-go itself reports.
type throttleCounter struct{ atomic.Int64 }

func (c *throttleCounter) OnBrokerThrottle(kgo.BrokerMetadata, time.Duration, bool) { c.Add(1) }

// limitProduceRate sets a client's quota until lift is called or the test ends.
func (c *cluster) limitProduceRate(clientID string, bytesPerSecond float64) (lift func()) {
	c.t.Helper()
	alter := func(remove bool) {
		ctx, cancel := attemptContext()
		defer cancel()
		results, err := c.admin.AlterClientQuotas(ctx, []kadm.AlterClientQuotaEntry{{
			Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: &clientID}},
			Ops:    []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: bytesPerSecond, Remove: remove}},
		}})
		require.NoError(c.t, err)
		require.Len(c.t, results, 1)
		require.NoError(c.t, results[0].Err)
	}
	alter(false)
	lift = func() { alter(true) }
	c.t.Cleanup(lift)
	return lift
}

//go:build synctests

package kmon_test

import (
	"context"
	"log/slog"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"example.com/kmon/assign/level"
	"example.com/kmon/hooks"
	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/collected"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon"
	"example.com/kmon/kmon/canary"
	"example.com/kmon/kmon/cluster"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/kmontest"
	"example.com/kmon/lag"
)

func monitorOn(t *testing.T, provider *sdkmetric.MeterProvider) *kmon.Monitor {
	mon, err := kmon.New(kmon.WithMeterProvider(provider), kmon.WithLogger(slog.New(slog.DiscardHandler)))
	require.NoError(t, err)
	return mon
}

func producerOf(t *testing.T, build func(...kgo.Opt) (*kgo.Client, error), k *kmontest.Kit) *kgo.Client {
	cl, err := build(append(k.ClientOptions(), kgo.ClientID("producer"), workload.Manual())...)
	require.NoError(t, err)
	return cl
}

func TestClientNamesAreUniqueOnAProvider(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		second := monitorOn(t, s.Provider)
		defer second.Close()
		tracker, err := hooks.New(hooks.WithMeterProvider(s.Provider))
		require.NoError(t, err)
		defer tracker.Close()
		stalled := s.producer()
		defer producerOf(t, second.NewClient, s.Kit).Close()
		defer producerOf(t, tracker.NewClient, s.Kit).Close()
		assert.Equal(t, "producer-2", second.Report().Clients[0].Name)
		assert.Equal(t, "producer-3", tracker.Facts()[0].Name)

		s.SilenceBroker(0)
		stalled.Produce(context.Background(), workload.Record(orders, 0), nil)
		s.WaitFinding(health.ProduceStalled)
		s.RequireMetric(metrics.SenderAlive.Name, 0, metrics.KeyClient.String("producer"))
		s.RequireMetric(metrics.SenderAlive.Name, 1, metrics.KeyClient.String("producer-2"))

		second.Close()
		defer producerOf(t, tracker.NewClient, s.Kit).Close()
		assert.Equal(t, "producer-2", tracker.Facts()[0].Name, "a closed Monitor's names are free")
	})
}

func TestCountersCarryOnFromMonitorToMonitor(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		cumulative := sdkmetric.NewManualReader()
		delta := sdkmetric.NewManualReader(sdkmetric.WithTemporalitySelector(func(sdkmetric.InstrumentKind) metricdata.Temporality {
			return metricdata.DeltaTemporality
		}))
		provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(cumulative), sdkmetric.WithReader(delta))
		for iteration := 1; iteration <= 3; iteration++ {
			mon := monitorOn(t, provider)
			cl := producerOf(t, mon.NewClient, s.Kit)
			workload.Send(t, cl, orders, 0, 5)
			cl.Close()
			mon.Close()
			runtime.GC()
			assert.EqualValues(t, 5*iteration, collected.From(t, cumulative)[metrics.SentMessages.Name].Sum())
			assert.EqualValues(t, 5, collected.From(t, delta)[metrics.SentMessages.Name].Sum())
		}
	})
}

// liveHeap leaves out stacks, which come and go in pieces larger than what is measured.
func liveHeap() int64 {
	workload.Heap()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// The test is not parallel, since it measures the whole heap.
func TestAClosedPartLeavesUnderAKilobyteOnItsProvider(t *testing.T) {
	type provider = *sdkmetric.MeterProvider
	const lives = 40
	live := func(t *testing.T, part interface{ Close() }, err error) {
		require.NoError(t, err)
		time.Sleep(time.Second)
		part.Close()
	}
	for name, life := range map[string]func(*testing.T, *kmontest.Kit, provider){
		"Monitor": func(t *testing.T, k *kmontest.Kit, p provider) {
			mon := monitorOn(t, p)
			defer mon.Close()
			cl := producerOf(t, mon.NewClient, k)
			defer cl.Close()
			workload.Send(t, cl, orders, 0, 1)
		},
		"Tracker and Follower": func(t *testing.T, _ *kmontest.Kit, p provider) {
			tracker, err := hooks.New(hooks.WithMeterProvider(p))
			require.NoError(t, err)
			defer tracker.Close()
			follower, err := lag.NewFollower(tracker, lag.WithMeterProvider(p))
			live(t, follower, err)
		},
		"Watcher": func(t *testing.T, k *kmontest.Kit, p provider) {
			watcher, err := lag.NewWatcher(k.ClientOptions(), lag.WithMeterProvider(p))
			live(t, watcher, err)
		},
		"View": func(t *testing.T, k *kmontest.Kit, p provider) {
			view, err := cluster.New(k.ClientOptions(), cluster.WithMeterProvider(p))
			live(t, view, err)
		},
		"Canary": func(t *testing.T, k *kmontest.Kit, p provider) {
			probe, err := canary.New(k.ClientOptions(), orders, canary.WithMeterProvider(p))
			live(t, probe, err)
		},
		"Balancer that never ran": func(t *testing.T, _ *kmontest.Kit, p provider) {
			_, err := level.New(level.WithMeterProvider(p))
			require.NoError(t, err)
		},
		"Balancer": func(t *testing.T, k *kmontest.Kit, p provider) {
			balancer, err := level.New(level.WithMeterProvider(p))
			require.NoError(t, err)
			cl, err := kgo.NewClient(append(k.ClientOptions(), kgo.ConsumerGroup(billing), kgo.Balancers(balancer), kgo.BlockRebalanceOnPoll())...)
			require.NoError(t, err)
			time.AfterFunc(time.Second, cl.CloseAllowingRebalance)
			require.NoError(t, balancer.Run(t.Context(), cl))
		},
	} {
		t.Run(name, func(t *testing.T) {
			// What a provider holds is what goes when it is dropped. Its series are the
			// same after one part has closed as after many.
			heldAfter := func(n int) int64 {
				p := sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewManualReader()))
				kmontest.Virtual(t, func(t *testing.T) {
					k := kmontest.New(t, kmontest.WithBrokers(1), kmontest.WithTopic(orders, 1))
					for range n {
						life(t, k, p)
					}
					synctest.Wait()
				})
				with := liveHeap()
				runtime.KeepAlive(p)
				return with - liveHeap()
			}
			first := heldAfter(1)
			each := (heldAfter(1+lives) - first) / lives
			t.Logf("the first leaves %d bytes with its series and the provider, and each further one %d", first, each)
			assert.Positive(t, first)
			assert.Less(t, each, int64(1000))
		})
	}
}

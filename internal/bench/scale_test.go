//go:build unix

package bench_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/collected"
	"example.com/kmon/internal/test/workload"
)

// idleWindow holds a whole number of kmon's samples and of franz-go's fetches.
const idleWindow = 20 * time.Second

// A footprint is what some idle clients cost.
type footprint struct {
	heap int64
	cpu  time.Duration // in idleWindow
}

// idle opens consumers of a topic with no records.
func idle(b *testing.B, build builder, on broker, clients int) (_ footprint, closeAll func()) {
	before := workload.Heap()
	var open []*kgo.Client
	for range clients {
		cl, err := build(append([]kgo.Opt{kgo.ConsumeTopics(on.topic)}, on.opts...)...)
		require.NoError(b, err)
		open = append(open, cl)
		require.NoError(b, cl.Ping(b.Context()))
	}
	time.Sleep(15*time.Second + 800*time.Millisecond) // past the first answers, and between two samples
	heap := workload.Heap() - before
	cpuBefore := processCPU()
	time.Sleep(idleWindow)
	return footprint{heap: heap, cpu: processCPU() - cpuBefore}, func() {
		for _, cl := range open {
			cl.Close()
		}
		open = nil
	}
}

// A callbackRecorder is a provider that keeps kmon's callbacks, to time them without the SDK.
type callbackRecorder struct {
	metric.MeterProvider
	callbacks []metric.Callback
}

type recordingMeter struct {
	metric.Meter
	recorder *callbackRecorder
}

func (t *callbackRecorder) Meter(name string, opts ...metric.MeterOption) metric.Meter {
	return recordingMeter{t.MeterProvider.Meter(name, opts...), t}
}

func (m recordingMeter) RegisterCallback(f metric.Callback, instruments ...metric.Observable) (metric.Registration, error) {
	m.recorder.callbacks = append(m.recorder.callbacks, f)
	return m.Meter.RegisterCallback(f, instruments...)
}

func milliseconds(f func()) float64 {
	began := time.Now()
	f()
	return time.Since(began).Seconds() * 1000
}

// BenchmarkScale reports what idle consumers cost beyond bare ones, and the
// median time of a collection: whole, and kmon's part.
func BenchmarkScale(b *testing.B) {
	for _, size := range []struct{ clients, partitions int }{{1, 1}, {10, 1}, {100, 1}, {1, 1000}, {1, 10_000}, {1, 100_000}} {
		b.Run(fmt.Sprintf("%d_clients_%d_partitions", size.clients, size.partitions), func(b *testing.B) {
			on := fake{Partitions: int32(size.partitions)}.start(b)
			bare, closeBare := idle(b, kgo.NewClient, on, size.clients)
			closeBare()

			reader := sdkmetric.NewManualReader()
			provider := &callbackRecorder{MeterProvider: sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))}
			before := workload.Heap()
			mon := newMonitor(b, provider)
			monitor := workload.Heap() - before
			watched, closeWatched := idle(b, mon.NewClient, on, size.clients)
			defer closeWatched()
			for _, c := range mon.Report().Clients {
				require.Len(b, c.Lag.Partitions, size.partitions)
			}

			var reused metricdata.ResourceMetrics
			var whole, own []float64
			for b.Loop() {
				whole = append(whole, milliseconds(func() { check(b, reader.Collect(b.Context(), &reused)) }))
				own = append(own, milliseconds(func() {
					for _, callback := range provider.callbacks {
						check(b, callback(b.Context(), noop.Observer{}))
					}
				}))
			}
			series := collected.From(b, reader)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(whole), "ms-collection")
			b.ReportMetric(median(own), "ms-kmon")
			b.ReportMetric(float64(series.Count()), "series")
			b.ReportMetric(series[metrics.SeriesFolded.Name].Sum(), "folded")
			b.ReportMetric(float64(monitor), "B-monitor")
			b.ReportMetric(float64(watched.heap-bare.heap), "B-clients")
			b.ReportMetric(100*float64(watched.cpu-bare.cpu)/float64(idleWindow), "%core")
		})
	}
}

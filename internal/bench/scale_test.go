//go:build unix

package bench_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/workload"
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
	time.Sleep(15 * time.Second) // until the first fetches have been answered
	heap, cpu := workload.Heap()-before, processCPU()
	time.Sleep(idleWindow)
	return footprint{heap, processCPU() - cpu}, func() {
		for _, cl := range open {
			cl.Close()
		}
		open = nil
	}
}

// BenchmarkScale reports what idle consumers cost beyond bare ones, the Monitor
// included, and the time of a collection.
func BenchmarkScale(b *testing.B) {
	for _, size := range []struct{ clients, partitions int }{{1, 1}, {10, 1}, {100, 1}, {1, 1000}, {1, 10_000}, {1, 100_000}} {
		b.Run(fmt.Sprintf("%d_clients_%d_partitions", size.clients, size.partitions), func(b *testing.B) {
			on := fake{Partitions: int32(size.partitions)}.start(b)
			bare, closeBare := idle(b, kgo.NewClient, on, size.clients)
			closeBare()

			before := workload.Heap()
			mon, reader := newMonitor(b)
			monitor := workload.Heap() - before
			watched, closeWatched := idle(b, mon.NewClient, on, size.clients)
			defer closeWatched()
			for _, c := range mon.Report().Clients {
				require.Len(b, c.Lag.Partitions, size.partitions)
			}

			var collected metricdata.ResourceMetrics
			collect := func() { require.NoError(b, reader.Collect(context.Background(), &collected)) }
			collect()
			for b.Loop() {
				collect()
			}
			series := workload.Collect(b, reader)
			milliseconds := b.Elapsed().Seconds() * 1000 / float64(b.N)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(milliseconds, "ms/collection")
			b.ReportMetric(float64(series.Count()), "series")
			b.ReportMetric(series[metrics.SeriesFolded].Sum(), "folded")
			b.ReportMetric(float64(monitor), "B-monitor")
			b.ReportMetric(float64(watched.heap-bare.heap), "B-clients")
			b.ReportMetric(100*float64(watched.cpu-bare.cpu)/float64(idleWindow), "%core")
		})
	}
}

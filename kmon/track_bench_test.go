package kmon_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"example.com/kmon/kmon"
)

// offlineTracker has the SDK attached, and a client that never connects.
func offlineTracker(tb testing.TB, opts ...kmon.Option) (*kmon.Monitor, *kmon.JobTracker, *sdkmetric.ManualReader) {
	tb.Helper()
	reader := sdkmetric.NewManualReader()
	provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))
	mon, err := kmon.New(append(opts, kmon.WithMeterProvider(provider))...)
	require.NoError(tb, err)
	tb.Cleanup(mon.Close)
	cl, err := mon.NewClient(kgo.ClientID("worker"), kgo.DisableClientMetrics())
	require.NoError(tb, err)
	tb.Cleanup(cl.Close)
	tracker, err := mon.Track(cl)
	require.NoError(tb, err)
	return mon, tracker, reader
}

// BenchmarkJob gives the time for one record's Add and Do. Its last case is the
// SDK's share of that: one histogram sample.
func BenchmarkJob(b *testing.B) {
	addAndDo := func(tracker *kmon.JobTracker, partition int32, records int) {
		record := kgo.Record{Topic: "orders", Partition: partition}
		for range records {
			_ = tracker.Add(&record).Do(func() error {
				record.Offset++
				return nil
			})
		}
	}
	for name, goroutines := range map[string]int{"1 goroutine": 1, "16 goroutines": 16} {
		b.Run(name, func(b *testing.B) {
			_, tracker, _ := offlineTracker(b)
			b.ReportAllocs()
			b.ResetTimer()
			var workers sync.WaitGroup
			for i := range goroutines {
				workers.Go(func() { addAndDo(tracker, int32(i), b.N/goroutines) })
			}
			workers.Wait()
		})
	}
	b.Run("SDK alone", func(b *testing.B) {
		provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewManualReader()))
		histogram, err := provider.Meter("benchmark").Float64Histogram("duration")
		require.NoError(b, err)
		ctx := b.Context()
		for b.Loop() {
			histogram.Record(ctx, 1e-6)
		}
	})
}

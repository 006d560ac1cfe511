package metrics_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"example.com/kmon/internal/metrics"
)

// BenchmarkFolding collects one metric whose values change every time.
func BenchmarkFolding(b *testing.B) {
	for _, size := range []struct{ groups, partitions int }{{600, 12}, {1500, 12}, {10_000, 10}, {1, 100_000}} {
		b.Run(fmt.Sprintf("%d_groups_%d_partitions", size.groups, size.partitions), func(b *testing.B) {
			var all []*metrics.Series
			for group := range size.groups {
				topic := metrics.NewSeries(metrics.KeyGroup.String(fmt.Sprint(group)), metrics.KeyTopic.String("orders"))
				for p := range int32(size.partitions) {
					all = append(all, topic.Partition(p))
				}
			}
			random := rand.New(rand.NewPCG(1, 2))
			provider, reader := newProvider()
			_, err := metrics.NewMeter(provider, metrics.Watcher, func(out *metrics.Collection) {
				for _, s := range all {
					out.Int(metrics.GroupLag, s, random.Int64N(1000))
				}
			})
			require.NoError(b, err)
			var reused metricdata.ResourceMetrics
			b.ReportAllocs()
			for b.Loop() {
				require.NoError(b, reader.Collect(b.Context(), &reused))
			}
		})
	}
}

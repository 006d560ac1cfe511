package kmonview_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/collected"
	"example.com/kmon/kmon/kmonview"
)

func streamsOf(name, scope string) (streams []sdkmetric.Stream) {
	for _, view := range kmonview.Compact() {
		if stream, matches := view(sdkmetric.Instrument{Name: name, Scope: instrumentation.Scope{Name: scope}}); matches {
			streams = append(streams, stream)
		}
	}
	return streams
}

func TestNoViewMergesAGaugeOrRepeatsAMetric(t *testing.T) {
	matched := 0
	for _, def := range metrics.Catalogue() {
		streams := streamsOf(def.Name, metrics.ScopeName)
		require.LessOrEqual(t, len(streams), 1, def.Name)
		matched += len(streams)
		if def.Kind == metrics.KindGauge && len(streams) == 1 {
			assert.Equal(t, sdkmetric.AggregationDrop{}, streams[0].Aggregation, def.Name)
		}
		assert.Empty(t, streamsOf(def.Name, "another/library"), def.Name)
	}
	assert.Len(t, kmonview.Compact(), matched)
}

func TestLagIsAddedUpAndTimeLagKeepsItsPartitions(t *testing.T) {
	reader := sdkmetric.NewManualReader()
	provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader), sdkmetric.WithView(kmonview.Compact()...))
	topic := metrics.NewSeries(metrics.KeyClient.String("reader"), metrics.KeyTopic.String("orders"))
	_, err := metrics.NewMeter(provider, metrics.Follower, func(out *metrics.Collection) {
		for partition, value := range []int64{5, 90, 1} {
			out.Int(metrics.ConsumerLag, topic.Partition(int32(partition)), value)
			out.Int(metrics.ConsumerTimeLag, topic.Partition(int32(partition)), value)
		}
	})
	require.NoError(t, err)

	for range 2 {
		got := collected.From(t, reader)
		require.Len(t, got[metrics.ConsumerLag.Name], 1)
		assert.Equal(t, 96.0, got[metrics.ConsumerLag.Name].Sum())
		assert.Equal(t, 90.0, got[metrics.ConsumerTimeLag.Name].With(metrics.KeyPartition.String("1")).Sum())
	}
}

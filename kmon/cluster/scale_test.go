package cluster

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/side"
	"example.com/kmon/kmon/internal/finding"
)

// largeCluster has 100 brokers, one of them dead, and 100,000 partitions of three replicas.
func largeCluster(topics int) (*fakeCluster, observations) {
	m := newFakeCluster(100).addTopics(topics, 100_000/topics, 3)
	m.stop(7)
	o := m.observe()
	// Each broker gets maps of its own, as it would give them.
	for _, b := range o.brokers {
		b.logs.value.sizes = map[side.Partition]int64{}
		b.writes.value.rates = map[side.Partition]float64{}
	}
	for _, t := range m.topics {
		for i, p := range t.partitions {
			o.brokers[p.leader].writes.value.rates[partitionOf(t.name, i)] = 10
			for _, id := range p.isr {
				o.brokers[id].logs.value.sizes[partitionOf(t.name, i)] = 1 << 30
			}
		}
	}
	return m, o
}

func BenchmarkEvaluate(b *testing.B) {
	for _, c := range []struct {
		name   string
		topics int
	}{{"1000 topics", 1000}, {"10000 topics", 10_000}} {
		b.Run(c.name, func(b *testing.B) {
			m, o := largeCluster(c.topics)
			engine := finding.NewEngine(clusterFindings, finding.Thresholds{})
			b.ReportAllocs()
			for b.Loop() {
				e := evaluate(o, m.now)
				require.Len(b, e.findings(engine), 2)
				require.Equal(b, 3000, e.Totals.UnderReplicated)
			}
		})
	}
}

func TestSeriesStayCapped(t *testing.T) {
	m, o := largeCluster(2000)
	reader, shown := sdkmetric.NewManualReader(), &publication{snapshot: evaluate(o, m.now).Snapshot}
	_, err := metrics.NewMeter(sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)), metrics.ClusterView, shown.export)
	require.NoError(t, err)
	var collected metricdata.ResourceMetrics
	require.NoError(t, reader.Collect(t.Context(), &collected))

	series, sums := map[string]int{}, map[string]int64{}
	for _, metric := range collected.ScopeMetrics[0].Metrics {
		switch data := metric.Data.(type) {
		case metricdata.Sum[int64]:
			series[metric.Name] = len(data.DataPoints)
			for _, p := range data.DataPoints {
				sums[metric.Name] += p.Value
			}
		case metricdata.Gauge[float64]:
			series[metric.Name] = len(data.DataPoints)
		}
	}
	for name, n := range series {
		assert.Less(t, n, metrics.MaxSeries+10, name)
	}
	assert.GreaterOrEqual(t, series[metrics.ClusterTopicDataSkew.Name], metrics.MaxSeries)
	assert.EqualValues(t, 100_000, sums[metrics.ClusterTopicPartitions.Name])
	assert.EqualValues(t, 3000, sums[metrics.ClusterTopicAffected.Name])
}

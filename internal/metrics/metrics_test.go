package metrics_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"example.com/kmon/internal/metrics"
)

func newMeter(t *testing.T, collect func(*metrics.Collection)) (*metrics.Meter, func() metricdata.Aggregation) {
	reader := sdkmetric.NewManualReader()
	meter, err := metrics.NewMeter(sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)), metrics.Tracker, collect)
	require.NoError(t, err)
	return meter, func() metricdata.Aggregation {
		var rm metricdata.ResourceMetrics
		require.NoError(t, reader.Collect(t.Context(), &rm))
		require.Len(t, rm.ScopeMetrics, 1)
		assert.Equal(t, metrics.ScopeName, rm.ScopeMetrics[0].Scope.Name)
		return rm.ScopeMetrics[0].Metrics[0].Data
	}
}

func series(client, topic int) *metrics.Series {
	return metrics.NewSeries(metrics.KeyClient.String(strconv.Itoa(client)), metrics.KeyTopic.String(strconv.Itoa(topic)))
}

func total(t *testing.T, points []metricdata.DataPoint[int64]) (sum int64) {
	assert.Less(t, len(points), 2000, "the SDK's own limit")
	for _, p := range points {
		assert.False(t, p.Attributes.HasValue("otel.metric.overflow"))
		sum += p.Value
	}
	return sum
}

func TestSumsStayExactPastTheCap(t *testing.T) {
	const n = 9000
	t.Run("counter", func(t *testing.T) {
		meter, collect := newMeter(t, func(*metrics.Collection) {})
		for i := range n {
			meter.Count(metrics.ProduceBytes, series(i/3, i)).Add(2)
		}
		assert.EqualValues(t, 2*n, total(t, collect().(metricdata.Sum[int64]).DataPoints))
	})
	t.Run("up-down counter", func(t *testing.T) {
		_, collect := newMeter(t, func(c *metrics.Collection) {
			for i := range n {
				c.Int(metrics.PartitionsOwned, series(i/3, i), int64(i))
			}
		})
		assert.EqualValues(t, n*(n-1)/2, total(t, collect().(metricdata.Sum[int64]).DataPoints))
	})
}

func TestGaugesKeepTheWorstPastTheCap(t *testing.T) {
	_, collect := newMeter(t, func(c *metrics.Collection) {
		for i := range 3000 {
			c.Bool(metrics.SenderAlive, metrics.NewSeries(metrics.KeyClient.String(strconv.Itoa(i))), i != 2999)
		}
	})
	points := collect().(metricdata.Gauge[int64]).DataPoints
	require.EqualValues(t, len(points)-1, total(t, points))
	for _, p := range points {
		client, _ := p.Attributes.Value(metrics.KeyClient)
		assert.Equal(t, client.AsString() == "2999", p.Value == 0)
	}
}

func TestQueuedSamplesReachTheSameCollection(t *testing.T) {
	var samples metrics.Samples
	meter, collect := newMeter(t, func(*metrics.Collection) { samples.Flush() })
	timer := meter.Timer(metrics.ProduceDuration, series(0, 0))
	for range 100 {
		samples.Add(timer, time.Second)
	}
	point := collect().(metricdata.Histogram[float64]).DataPoints[0]
	assert.EqualValues(t, 100, point.Count)
	assert.Equal(t, 100.0, point.Sum)
	assert.Equal(t, .0005, point.Bounds[0])
}

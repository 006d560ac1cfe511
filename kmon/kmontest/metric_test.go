package kmontest_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"example.com/kmon/kmon/kmontest"
)

func shop(id int) attribute.KeyValue { return attribute.Int("shop", id) }

// recordShops exports a metric of each kind, with 2 for shop 2 and 3 for shop 3.
func recordShops(t *testing.T, kit *kmontest.Kit) {
	meter := kit.Provider.Meter("shops")
	sales, err := meter.Int64Counter("sales")
	require.NoError(t, err)
	stock, err := meter.Float64UpDownCounter("stock")
	require.NoError(t, err)
	queue, err := meter.Int64Gauge("queue")
	require.NoError(t, err)
	wait, err := meter.Float64Histogram("wait")
	require.NoError(t, err)
	for _, id := range []int{2, 3} {
		at := metric.WithAttributes(shop(id))
		sales.Add(t.Context(), int64(id), at)
		stock.Add(t.Context(), float64(id), at)
		queue.Record(t.Context(), int64(id), at)
		wait.Record(t.Context(), float64(id), at)
	}
}

func TestMetricReadsEachKind(t *testing.T) {
	kit := kmontest.New(t)
	recordShops(t, kit)

	assert.Equal(t, 5.0, kit.Metric("sales"))
	assert.Equal(t, 2.0, kit.Metric("sales", shop(2)))
	assert.Equal(t, 2.0, kit.Metric("sales", attribute.String("shop", "2")))
	assert.Equal(t, 5.0, kit.Metric("stock"))
	assert.Equal(t, 3.0, kit.Metric("queue", shop(3)))
	assert.Equal(t, 2.0, kit.Metric("wait"))
	assert.Equal(t, 5.0, kit.HistogramSum("wait"))
	assert.True(t, kit.HasMetric("queue"))
	assert.False(t, kit.HasMetric("queue", shop(4)))
	assert.False(t, kit.HasMetric("kmon.sender.alive", attribute.String("kmon.client.name", "kgo")))
	kit.RequireMetric("sales", 5)
	kit.WaitMetric("sales", 3, shop(3))
}

func TestMetricAssertionsFailWithWhatWasThere(t *testing.T) {
	r := &recorder{TB: t}
	kit := kmontest.New(r, kmontest.WithWaitTimeout(time.Nanosecond))
	recordShops(t, kit)
	const points, names = "its points are:\n\t{shop=2} = 2\n\t{shop=3} = 3", "\n\tqueue\n\tsales\n\tstock\n\twait"

	for _, test := range []struct {
		assertion        func()
		problem, instead string
	}{
		{func() { kit.RequireMetric("sales", 4) }, "RequireMetric: sales{} is 5, want 4", points},
		{func() { kit.RequireMetric("sales", 0, shop(4)) }, "sales{shop=4} is absent", points},
		{func() { kit.RequireMetric("kmon.sender.alive", 0) }, "kmon.sender.alive{} is absent", names},
		{func() { kit.Metric("queue") }, "matches 2 points of a gauge", points},
		{func() { kit.Metric("sale") }, "sale is not one of kmon's metrics", names},
		{func() { kit.HasMetric("kmon.sender.alife") }, "is not one of kmon's metrics", names},
		{func() { kit.HasMetric("kmon.sender.alive", shop(2)) }, "has no attribute shop", names},
		{func() { kit.HistogramSum("sales") }, "HistogramSum", "sales is not a histogram"},
		{func() { kit.WaitMetric("sales", 6) }, "WaitMetric: after 1ns: sales{} is 5, want 6", points},
		{func() { kit.WaitMetric("kmon.sender.alife", 1) }, "WaitMetric: kmon.sender.alife is not", names},
	} {
		failure := r.failure(test.assertion)
		assert.Contains(t, failure, test.problem)
		assert.Contains(t, failure, test.instead)
	}
}

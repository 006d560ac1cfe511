package kmontest

import (
	"context"
	"fmt"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
)

// Metric returns a metric's current value, over the data points that have all of attrs.
// For a counter or an up-down counter that is their sum, and for a histogram their
// number of samples. For a gauge it is the value of the only matching point. Metric
// fails the test if no point matches, or if several points of a gauge do.
//
// Attribute values are compared as text, so 3 matches "3".
func (k *Kit) Metric(name string, attrs ...attribute.KeyValue) float64 {
	k.t.Helper()
	total, err := k.collect().total(query{name, attrs})
	k.must("Metric", err)
	return total.value
}

// HistogramSum is like [Kit.Metric], but adds up a histogram's samples instead
// of counting them.
func (k *Kit) HistogramSum(name string, attrs ...attribute.KeyValue) float64 {
	k.t.Helper()
	total, err := k.collect().total(query{name, attrs})
	if err == nil && total.kind != histogramKind {
		err = fmt.Errorf("%s is not a histogram", name)
	}
	k.must("HistogramSum", err)
	return total.sum
}

// HasMetric reports whether a metric has a data point with all of attrs. kmon exports
// no point for a signal that is unknown. A misspelt name would look the same, so
// HasMetric fails the test on a name or an attribute key that is neither kmon's nor
// being exported through [Kit.Provider].
func (k *Kit) HasMetric(name string, attrs ...attribute.KeyValue) bool {
	k.t.Helper()
	points, err := k.collect().find(query{name, attrs})
	k.must("HasMetric", err)
	return len(points) > 0
}

// RequireMetric fails the test unless [Kit.Metric] is exactly want. A metric that is
// absent does not count as 0.
func (k *Kit) RequireMetric(name string, want float64, attrs ...attribute.KeyValue) {
	k.t.Helper()
	k.must("RequireMetric", k.collect().checkValue(query{name, attrs}, want))
}

// WaitMetric waits until [Kit.RequireMetric] would pass. Its checks are up to a
// second apart, so it can miss a value that does not last that long.
func (k *Kit) WaitMetric(name string, want float64, attrs ...attribute.KeyValue) {
	k.t.Helper()
	k.must("WaitMetric", k.await(func() error { return k.collect().checkValue(query{name, attrs}, want) }))
}

func (k *Kit) collect() snapshot {
	k.t.Helper()
	k.quiesce()
	var collected metricdata.ResourceMetrics
	// The test's own context is over by the time a cleanup asserts something.
	k.must("collecting metrics", k.Reader.Collect(context.Background(), &collected))
	return newSnapshot(collected)
}

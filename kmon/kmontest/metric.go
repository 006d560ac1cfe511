package kmontest

import (
	"context"
	"fmt"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
)

// Metric returns a metric's present value, over the points that have all of
// attrs: their sum for a counter or an up-down counter, their number of samples
// for a histogram, and the only one's value for a gauge. It fails the test if no
// point matches, or if several of a gauge's do.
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
	if err == nil && total.shape != sampled {
		err = fmt.Errorf("%s is not a histogram", name)
	}
	k.must("HistogramSum", err)
	return total.sum
}

// HasMetric reports whether a metric has a point with all of attrs; kmon exports
// none for a signal that is unknown. So that a misspelling cannot pass for
// absence, it fails the test on a name or an attribute key that is neither
// kmon's nor being exported through [Kit.Provider].
func (k *Kit) HasMetric(name string, attrs ...attribute.KeyValue) bool {
	k.t.Helper()
	points, err := k.collect().find(query{name, attrs})
	k.must("HasMetric", err)
	return len(points) > 0
}

// RequireMetric fails the test unless [Kit.Metric] is exactly want. An absent
// metric is not 0.
func (k *Kit) RequireMetric(name string, want float64, attrs ...attribute.KeyValue) {
	k.t.Helper()
	k.must("RequireMetric", k.collect().checkValue(query{name, attrs}, want))
}

// WaitMetric waits until [Kit.RequireMetric] would pass. It looks up to a second
// apart, so it can miss a value that does not last.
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

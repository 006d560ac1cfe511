// Package collected gives kmon's own tests every metric that an OpenTelemetry reader has collected.
package collected

import (
	"context"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
)

// A Point is the value of one series.
type Point struct {
	Attributes attribute.Set
	Value      float64 // for a histogram, the number of samples
	Monotonic  bool    // true for counters and histograms
	Total      float64 // the sum of a histogram's samples, and 0 for other kinds
	Buckets    int     // of a histogram, with +Inf
}

// Points are the series of one instrument.
type Points []Point

// With returns the points that have the attribute, with that value.
func (ps Points) With(kv attribute.KeyValue) (with Points) {
	for _, p := range ps {
		if v, _ := p.Attributes.Value(kv.Key); v == kv.Value {
			with = append(with, p)
		}
	}
	return with
}

// Sum adds the values up.
func (ps Points) Sum() (sum float64) {
	for _, p := range ps {
		sum += p.Value
	}
	return sum
}

// A Collection holds the points of each instrument, by its name.
type Collection map[string]Points

// Count returns the number of series.
func (c Collection) Count() (n int) {
	for _, points := range c {
		n += len(points)
	}
	return n
}

// PrometheusSeries returns the number of series with each histogram's buckets, count and sum.
func (c Collection) PrometheusSeries() (n int) {
	for _, points := range c {
		for _, p := range points {
			n++
			if p.Buckets > 0 {
				n += p.Buckets + 1
			}
		}
	}
	return n
}

// FallenSince names each series of a counter or histogram that has fallen or vanished.
func (c Collection) FallenSince(before Collection) (fallen []string) {
	for name, points := range before {
		now := map[attribute.Distinct]float64{}
		for _, p := range c[name] {
			now[p.Attributes.Equivalent()] = p.Value
		}
		for _, p := range points {
			value, isThere := now[p.Attributes.Equivalent()]
			if p.Monotonic && (!isThere || value < p.Value) {
				fallen = append(fallen, name+" "+p.Attributes.Encoded(attribute.DefaultEncoder()))
			}
		}
	}
	return fallen
}

// From collects from the reader once.
func From(t require.TestingT, reader sdkmetric.Reader) Collection {
	var resource metricdata.ResourceMetrics
	require.NoError(t, reader.Collect(context.Background(), &resource))
	all := Collection{}
	for _, scope := range resource.ScopeMetrics {
		for _, m := range scope.Metrics {
			switch data := m.Data.(type) {
			case metricdata.Gauge[int64]:
				all[m.Name] = appendPoints(all[m.Name], data.DataPoints, false)
			case metricdata.Gauge[float64]:
				all[m.Name] = appendPoints(all[m.Name], data.DataPoints, false)
			case metricdata.Sum[int64]:
				all[m.Name] = appendPoints(all[m.Name], data.DataPoints, data.IsMonotonic)
			case metricdata.Histogram[float64]:
				for _, p := range data.DataPoints {
					all[m.Name] = append(all[m.Name], Point{
						Attributes: p.Attributes, Value: float64(p.Count), Monotonic: true, Total: p.Sum, Buckets: len(p.BucketCounts),
					})
				}
			}
		}
	}
	return all
}

func appendPoints[N int64 | float64](to Points, points []metricdata.DataPoint[N], monotonic bool) Points {
	for _, p := range points {
		to = append(to, Point{Attributes: p.Attributes, Value: float64(p.Value), Monotonic: monotonic})
	}
	return to
}

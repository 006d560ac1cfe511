package kmontest

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"example.com/kmon/internal/metrics"
)

// A kind is how a metric's points are aggregated.
type kind int

const (
	sumKind kind = iota // counters and up-down counters
	gaugeKind
	histogramKind
)

type point struct {
	kind  kind
	attrs attribute.Set
	value float64 // for a histogram, the number of samples
	sum   float64 // the sum of a histogram's samples, and 0 for other kinds
}

// A snapshot is one collection's points, by metric name.
type snapshot map[string][]point

func newSnapshot(collected metricdata.ResourceMetrics) snapshot {
	s := make(snapshot)
	for _, scope := range collected.ScopeMetrics {
		for _, m := range scope.Metrics {
			s[m.Name] = slices.Concat(s[m.Name], pointsOf[int64](m.Data), pointsOf[float64](m.Data))
		}
	}
	return s
}

func pointsOf[N int64 | float64](data metricdata.Aggregation) (points []point) {
	switch data := data.(type) {
	case metricdata.Sum[N]:
		for _, p := range data.DataPoints {
			points = append(points, point{kind: sumKind, attrs: p.Attributes, value: float64(p.Value)})
		}
	case metricdata.Gauge[N]:
		for _, p := range data.DataPoints {
			points = append(points, point{kind: gaugeKind, attrs: p.Attributes, value: float64(p.Value)})
		}
	case metricdata.Histogram[N]:
		for _, p := range data.DataPoints {
			points = append(points, point{kind: histogramKind, attrs: p.Attributes, value: float64(p.Count), sum: float64(p.Sum)})
		}
	}
	return points
}

// A query selects the points of a metric that have all of attrs.
type query struct {
	name  string
	attrs []attribute.KeyValue
}

func (q query) String() string { return q.name + describeAttrs(q.attrs) }

// matches compares values as text. The semantic conventions make a partition's ID
// a string, so a query for the number 3 would otherwise silently match nothing.
func (q query) matches(p point) bool {
	for _, want := range q.attrs {
		if got, ok := p.attrs.Value(want.Key); !ok || valueText(got) != valueText(want.Value) {
			return false
		}
	}
	return true
}

// find returns the matching points. It returns an error if the query looks misspelt,
// but not if it merely has no points.
func (s snapshot) find(q query) ([]point, error) {
	if err := s.checkSpelling(q); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(s[q.name]), func(p point) bool { return !q.matches(p) }), nil
}

func (s snapshot) checkSpelling(q query) error {
	catalogue := metrics.Catalogue()
	i := slices.IndexFunc(catalogue, func(def metrics.Def) bool { return def.Name == q.name })
	if i < 0 && len(s[q.name]) == 0 {
		err := fmt.Errorf("%s is not one of kmon's metrics and has not been exported; %s", q.name, s.describe(q.name))
		if strings.HasPrefix(q.name, "kmon.") {
			return permanentError{err}
		}
		return err // a metric of the code under test may still appear
	}
	for _, attr := range q.attrs {
		declared := i >= 0 && slices.Contains(catalogue[i].Keys, attr.Key)
		if !declared && !slices.ContainsFunc(s[q.name], func(p point) bool { return p.attrs.HasValue(attr.Key) }) {
			return fmt.Errorf("%s has no attribute %s; %s", q.name, attr.Key, s.describe(q.name))
		}
	}
	return nil
}

// total adds up the matching points, of which there must be at least one.
func (s snapshot) total(q query) (point, error) {
	points, err := s.find(q)
	switch {
	case err != nil:
		return point{}, err
	case len(points) == 0:
		return point{}, fmt.Errorf("%v is absent; %s", q, s.describe(q.name))
	case len(points) > 1 && points[0].kind == gaugeKind:
		return point{}, fmt.Errorf("%v matches %d points of a gauge, so add attributes; %s", q, len(points), s.describe(q.name))
	}
	total := point{kind: points[0].kind}
	for _, p := range points {
		total.value += p.value
		total.sum += p.sum
	}
	return total, nil
}

func (s snapshot) checkValue(q query, want float64) error {
	got, err := s.total(q)
	if err == nil && got.value != want {
		return fmt.Errorf("%v is %v, want %v; %s", q, got.value, want, s.describe(q.name))
	}
	return err
}

// describe lists a metric's points or, if it has none, the metrics that do.
func (s snapshot) describe(name string) string {
	if len(s) == 0 {
		return "nothing has been exported"
	}
	if len(s[name]) == 0 {
		return "these have been exported:\n\t" + strings.Join(slices.Sorted(maps.Keys(s)), "\n\t")
	}
	var lines []string
	for _, p := range s[name] {
		lines = append(lines, fmt.Sprintf("%s = %v", describeAttrs(p.attrs.ToSlice()), p.value))
	}
	slices.Sort(lines)
	return "its points are:\n\t" + strings.Join(lines, "\n\t")
}

func describeAttrs(attrs []attribute.KeyValue) string {
	var pairs []string
	for _, attr := range attrs {
		pairs = append(pairs, string(attr.Key)+"="+valueText(attr.Value))
	}
	return "{" + strings.Join(pairs, ", ") + "}"
}

// valueText formats an attribute's value. It avoids Value.String, which older
// OpenTelemetry lacks, and Value.Emit, which newer OpenTelemetry deprecates.
func valueText(v attribute.Value) string { return fmt.Sprint(v.AsInterface()) }

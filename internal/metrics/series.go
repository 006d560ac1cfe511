package metrics

import (
	"slices"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

// The SDK keeps 2,000 points per instrument. Past that it swaps series at
// random, and a gauge's overflow point holds just the last value. So kmon keeps
// MaxSeries as they are, and folds the rest into the room that is left.
const (
	MaxSeries = 1500
	maxFolded = 400
)

// A Series is a set of attributes, prepared once so that using it is cheap.
type Series struct {
	set     attribute.Set
	observe []metric.ObserveOption
	record  []metric.RecordOption
	coarser atomic.Pointer[Series]
}

// NewSeries prepares a set of attributes, leaving out those that are empty.
func NewSeries(attrs ...attribute.KeyValue) *Series {
	attrs = slices.DeleteFunc(slices.Clone(attrs), func(kv attribute.KeyValue) bool { return kv.Value.AsString() == "" })
	s := &Series{set: attribute.NewSet(attrs...)}
	option := metric.WithAttributeSet(s.set)
	s.observe, s.record = []metric.ObserveOption{option}, []metric.RecordOption{option}
	return s
}

// With returns a series with further attributes.
func (s *Series) With(attrs ...attribute.KeyValue) *Series {
	return NewSeries(append(s.set.ToSlice(), attrs...)...)
}

// fold returns the series with its most detailed attribute set to Other, or nil
// if there is nothing left to fold.
func (s *Series) fold() *Series {
	if known := s.coarser.Load(); known != nil {
		return known
	}
	for _, key := range [...]attribute.Key{KeyTopic, KeyBroker, KeyGroup, KeyClient} {
		if v, ok := s.set.Value(key); ok && v.AsString() != Other {
			s.coarser.Store(s.With(key.String(Other)))
			return s.coarser.Load()
		}
	}
	return nil
}

// place returns the series that stands for s, among the given ones: itself or
// the first of its folds that is there already or that there is room for.
func place[T any](s *Series, among map[attribute.Distinct]T) *Series {
	for room := MaxSeries; ; room = min(room+maxFolded/2, MaxSeries+maxFolded) {
		if _, there := among[s.set.Equivalent()]; there || len(among) < room {
			return s
		}
		coarser := s.fold()
		if coarser == nil {
			return s
		}
		s = coarser
	}
}

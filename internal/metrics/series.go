package metrics

import (
	"slices"
	"strconv"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"example.com/kmon/internal/text"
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
	// A partition's series is prepared only when it is first exported, since most
	// of a large consumer's are only ever folded.
	topic     *Series
	partition int32

	prepared atomic.Pointer[prepared]
	coarser  atomic.Pointer[Series]
	others   atomic.Pointer[Series] // stands for this topic's folded partitions
}

type prepared struct {
	set     attribute.Set
	observe [1]metric.ObserveOption
	record  [1]metric.RecordOption
}

// NewSeries prepares a set of attributes, leaving out those that are empty.
func NewSeries(attrs ...attribute.KeyValue) *Series {
	attrs = slices.DeleteFunc(slices.Clone(attrs), func(kv attribute.KeyValue) bool { return kv.Value.AsString() == "" })
	p := &prepared{set: attribute.NewSet(attrs...)}
	option := metric.WithAttributeSet(p.set)
	p.observe[0] = option
	p.record[0] = option
	s := new(Series)
	s.prepared.Store(p)
	return s
}

// With returns a series with further attributes.
func (s *Series) With(attrs ...attribute.KeyValue) *Series {
	return NewSeries(append(s.attrs().set.ToSlice(), attrs...)...)
}

// Partition returns the series of one of a topic's partitions.
func (s *Series) Partition(index int32) *Series { return &Series{topic: s, partition: index} }

func (s *Series) attrs() *prepared {
	p := s.prepared.Load()
	if p == nil {
		p = s.topic.With(KeyPartition.String(strconv.Itoa(int(s.partition)))).attrs()
		s.prepared.Store(p)
	}
	return p
}

func (s *Series) identity() attribute.Distinct { return s.attrs().set.Equivalent() }

// fold returns the series with its most detailed attribute set to text.Other, or nil
// if there is nothing left to fold.
func (s *Series) fold() *Series {
	if s.topic != nil {
		if s.topic.others.Load() == nil {
			s.topic.others.Store(s.topic.With(KeyPartition.String(text.Other)))
		}
		return s.topic.others.Load()
	}
	if known := s.coarser.Load(); known != nil {
		return known
	}
	for _, key := range [...]attribute.Key{KeyTopic, KeyBroker, KeyGroup, KeyClient} {
		if v, ok := s.attrs().set.Value(key); ok && v.AsString() != text.Other {
			s.coarser.Store(s.With(key.String(text.Other)))
			return s.coarser.Load()
		}
	}
	return nil
}

// place returns the series that stands for s, among the given ones: itself or
// the first of its folds that is there already or that there is room for.
func place[T any](s *Series, among map[attribute.Distinct]T) *Series {
	room := MaxSeries
	if s.topic != nil && len(among) >= room {
		s = s.fold()
		room += maxFolded / 2
	}
	for ; ; room = min(room+maxFolded/2, MaxSeries+maxFolded) {
		if _, there := among[s.identity()]; there || len(among) < room {
			return s
		}
		coarser := s.fold()
		if coarser == nil {
			return s
		}
		s = coarser
	}
}

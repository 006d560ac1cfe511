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
	maxPoints = MaxSeries + maxFolded
)

// A level is an attribute that can be folded. The lower ones are given up first. A client
// comes before its group, because it has only one and so nothing is saved by folding that.
type level uint8

const (
	partitionLevel level = iota
	statusLevel
	topicLevel
	brokerLevel
	clientLevel
	groupLevel
	clusterLevel
	noLevel // all are folded already
)

var levelKeys = [noLevel]attribute.Key{KeyPartition, KeyStatus, KeyTopic, KeyBroker, KeyClient, KeyGroup, KeyCluster}

// A Series is a set of attributes, prepared once so that using it is cheap.
type Series struct {
	// A partition's series is prepared only when it is first exported, since most
	// of a large consumer's are only ever folded.
	topic     *Series
	partition int32

	// hidden has the values that WithOther has replaced, so that what is folded can be counted.
	hidden string

	prepared atomic.Pointer[prepared]
	coarser  atomic.Pointer[folding]
	others   atomic.Pointer[folding] // of each of this topic's partitions
}

// A folding is what becomes of a series when its most detailed attribute is set to text.Other.
type folding struct {
	series *Series // nil if there is nothing left to fold
	level  level
	value  string // what the attribute was, unless it is the partition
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
	with := NewSeries(append(s.attrs().set.ToSlice(), attrs...)...)
	with.hidden = s.hidden
	return with
}

// WithOther is like With for a value that is past a limit of the caller's. The series has
// text.Other in its place, and a counter or histogram reports each such value as folded.
func (s *Series) WithOther(attr attribute.KeyValue) *Series {
	with := s.With(attr.Key.String(text.Other))
	with.hidden += "\x00" + attr.Value.AsString()
	return with
}

// withOthers sets those of the keys that the series has to text.Other.
func (s *Series) withOthers(keys ...attribute.Key) *Series {
	var others []attribute.KeyValue
	for _, key := range keys {
		if s.attrs().set.HasValue(key) {
			others = append(others, key.String(text.Other))
		}
	}
	return s.With(others...)
}

// isFolded reports whether any of the series' values is text.Other.
func (s *Series) isFolded() bool {
	for attrs := s.attrs().set.Iter(); attrs.Next(); {
		if attrs.Attribute().Value.AsString() == text.Other {
			return true
		}
	}
	return false
}

// client returns the client that a series names, unless it names none or that is folded.
func (s *Series) client() (name string, ok bool) {
	name = s.value(KeyClient)
	return name, name != "" && name != text.Other
}

// value is empty if the series does not have the key.
func (s *Series) value(key attribute.Key) string {
	value, _ := s.attrs().set.Value(key)
	return value.AsString()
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

func (s *Series) fold() *folding {
	if s.topic != nil {
		if s.topic.others.Load() == nil {
			s.topic.others.Store(&folding{series: s.topic.With(KeyPartition.String(text.Other)), level: partitionLevel})
		}
		return s.topic.others.Load()
	}
	if s.coarser.Load() == nil {
		s.coarser.Store(s.newFolding())
	}
	return s.coarser.Load()
}

func (s *Series) newFolding() *folding {
	for l, key := range levelKeys {
		if v, ok := s.attrs().set.Value(key); ok && v.AsString() != text.Other {
			return &folding{series: s.With(key.String(text.Other)), level: level(l), value: v.AsString()}
		}
	}
	return &folding{level: noLevel}
}

// place returns the series that stands for s, among the given ones: itself or
// the first of its folds that is there already or that there is room for.
func place[T any](s *Series, among map[attribute.Distinct]T) *Series {
	room := MaxSeries
	if s.topic != nil && len(among) >= room {
		s = s.fold().series
		room += maxFolded / 2
	}
	for ; ; room = min(room+maxFolded/2, maxPoints) {
		if _, there := among[s.identity()]; there || len(among) < room {
			return s
		}
		coarser := s.fold().series
		if coarser == nil {
			return s
		}
		s = coarser
	}
}

// Package failure describes what keeps going wrong, and groups failing
// partitions by topic and broker. The state machines report in these terms.
package failure

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"example.com/kmon/internal/timing"
)

// A Failure has the fields of hooks.Failure, to which it converts.
type Failure struct {
	Cause      string
	Since      time.Time
	Topic      string  // empty if it is about no topic
	Partitions []int32 // sorted; empty if it is about the whole topic
	Broker     *int32  // nil if the broker is not known
	Offset     *int64  // at which the first of Partitions fails; nil if it is about no record
}

// Of describes a streak, with no topic or broker.
func Of(s *timing.Streak) *Failure { return &Failure{Cause: s.Cause, Since: s.First} }

// BrokerID returns nil for a negative ID, which a seed or an unknown broker has.
func BrokerID(id int32) *int32 {
	if id < 0 {
		return nil
	}
	return new(id)
}

// NoPartition is the index that stands for a whole topic.
const NoPartition = -1

// A Set has one Failure for each topic and broker. The zero value is empty.
type Set map[place]*Failure

type place struct {
	topic  string
	broker int32 // -1 for all that are not known
}

// Add adds a failing partition. Its Failure keeps the cause of the partition
// that has failed for longest.
func (s *Set) Add(topic string, partition, broker int32, cause string, since time.Time) {
	if *s == nil {
		*s = Set{}
	}
	at := place{topic, max(broker, -1)}
	f := (*s)[at]
	if f == nil {
		f = &Failure{Cause: cause, Since: since, Topic: topic, Broker: BrokerID(broker)}
		(*s)[at] = f
	} else if since.Before(f.Since) {
		f.Cause = cause
		f.Since = since
	}
	if partition != NoPartition {
		f.Partitions = append(f.Partitions, partition)
	}
}

// Sorted returns the failures by topic and then broker, or nil if there are none.
func (s Set) Sorted() []Failure {
	if len(s) == 0 {
		return nil
	}
	byPlace := func(a, b place) int {
		return cmp.Or(cmp.Compare(a.topic, b.topic), cmp.Compare(a.broker, b.broker))
	}
	list := make([]Failure, 0, len(s))
	for _, at := range slices.SortedFunc(maps.Keys(s), byPlace) {
		slices.Sort(s[at].Partitions)
		list = append(list, *s[at])
	}
	return list
}

package hooks

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

const (
	// recent is how long a failure says something about the present. It is
	// longer than franz-go's timeout and back-off for any retried request.
	recent = 40 * time.Second
	// forever is the memory of a streak that only a success ends.
	forever = time.Duration(1<<63 - 1)
)

// A streak is a run of failures with no success between. A success assigns the
// zero value. A nil streak reads as that.
type streak struct {
	cause       string
	first, last time.Time
	count       int
}

// fail adds the failure, at now, of an attempt that began at since. It starts a
// new streak if the one before is older than memory.
func (s *streak) fail(cause string, since, now time.Time, memory time.Duration) {
	if s.count == 0 || since.Sub(s.last) > memory {
		*s = streak{first: since}
	}
	s.cause = cause
	s.last = now
	s.count++
}

func (s *streak) open() bool { return s != nil && s.count > 0 }

// within reports whether the last failure is at most d old.
func (s *streak) within(d time.Duration, now time.Time) bool {
	return s.open() && now.Sub(s.last) <= d
}

// spans reports whether there are two failures that lie grace apart.
func (s *streak) spans(grace time.Duration) bool {
	return s.open() && s.count > 1 && s.last.Sub(s.first) >= grace
}

// keepsFailing reports whether the streak spans grace and is still going.
func (s *streak) keepsFailing(grace time.Duration, now time.Time) bool {
	return s.spans(grace) && s.within(recent, now)
}

func (s *streak) failure() *Failure { return &Failure{Cause: s.cause, Since: s.first} }

// failures gathers failing partitions by topic and broker.
type failures map[failurePlace]*Failure

type failurePlace struct {
	topic  string
	broker int32
}

// noPartition is the index of a failure of a whole topic.
const noPartition = -1

// add keeps the cause of the partition that has failed longest.
func (fs *failures) add(topic string, partition, broker int32, cause string, since time.Time) {
	if *fs == nil {
		*fs = failures{}
	}
	place := failurePlace{topic, max(broker, -1)}
	f := (*fs)[place]
	if f == nil {
		f = &Failure{Cause: cause, Since: since, Topic: topic, Broker: brokerID(broker)}
		(*fs)[place] = f
	} else if since.Before(f.Since) {
		f.Cause = cause
		f.Since = since
	}
	if partition != noPartition {
		f.Partitions = append(f.Partitions, partition)
	}
}

func (fs failures) sorted() (list []Failure) {
	byPlace := func(a, b failurePlace) int {
		return cmp.Or(cmp.Compare(a.topic, b.topic), cmp.Compare(a.broker, b.broker))
	}
	for _, place := range slices.SortedFunc(maps.Keys(fs), byPlace) {
		slices.Sort(fs[place].Partitions)
		list = append(list, *fs[place])
	}
	return list
}

// brokerID returns nil for a seed's negative ID.
func brokerID(id int32) *int32 {
	if id < 0 {
		return nil
	}
	return new(id)
}

func latest(times ...time.Time) (t time.Time) {
	for _, u := range times {
		if u.After(t) {
			t = u
		}
	}
	return t
}

// earliest ignores zero times.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// holdSince keeps *since at the start of the present run of holds being true.
func holdSince(since *time.Time, holds bool, now time.Time) {
	if !holds {
		*since = time.Time{}
	} else if since.IsZero() {
		*since = now
	}
}

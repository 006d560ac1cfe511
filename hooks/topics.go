package hooks

import (
	"iter"
	"maps"
	"time"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/text"
	"example.com/kmon/internal/wire"
)

// Limits for one client. Records past them are counted, but not followed.
const (
	maxTopics     = 100_000
	maxPartitions = 1 << 20
)

type topicID = [16]byte

// topics is what a client has learned about the cluster's topics.
type topics struct {
	byName     map[string]*topic
	byID       map[topicID]*topic
	last       *topic // resolved by its ID, which spares most requests the maps
	rest       *topic // stands for those that are unknown or past the limit
	partitions int
	full       *Gap // a limit was reached, and no room has been made since
	sweeps     int
	sweptAt    time.Time
	rejecting  map[*topic]struct{} // whose records have failed lately
}

type topic struct {
	key  string // as on the wire
	name string // fit to export
	// A client may go on using the ID from before the topic was recreated.
	id, formerID topicID

	partitions  []partition
	errors      streak // in Metadata
	describedAt time.Time
	usedAfter   int // that many sweeps

	produced      bool
	largestRecord int64
	sent          *sentCounts
	fetched       *fetchCounts
	rejects       *rejects
}

type partition struct {
	leader       int32 // wire.NoBroker if it has none, or none is known
	lastLeader   int32 // stays, so that a finding keeps its place through an election
	offlineSince time.Time
	out          *outbound
	in           *inbound
}

func (ts *topics) all() iter.Seq[*topic] { return maps.Values(ts.byName) }

// resolve finds a topic of a walked message, without allocating.
func (ts *topics) resolve(w *wire.Topic, now time.Time) *topic {
	t := ts.last
	switch {
	case len(w.Name) > 0:
		t = ts.byName[string(w.Name)]
		if t == nil {
			t = ts.named(string(w.Name), now)
		}
	case t == nil || t.id != w.ID:
		t = ts.byID[w.ID]
		if t == nil {
			t = ts.other()
		}
		ts.last = t
	}
	return ts.use(t)
}

// use seldom writes, so that the cores which send and receive can share the topic.
func (ts *topics) use(t *topic) *topic {
	if t.usedAfter != ts.sweeps {
		t.usedAfter = ts.sweeps
	}
	return t
}

// lookup returns nil for a topic that has not been seen.
func (ts *topics) lookup(name string, id topicID) *topic {
	if name != "" {
		return ts.byName[name]
	}
	return ts.byID[id]
}

// named returns the topic, or the one for all the rest if there is no room for it.
func (ts *topics) named(name string, now time.Time) *topic {
	t := ts.byName[name]
	switch {
	case t != nil:
	case len(ts.byName) >= maxTopics:
		ts.overflow(causes.TooManyTopics, now)
		t = ts.other()
	default:
		t = ts.add(name)
	}
	return ts.use(t)
}

func (ts *topics) add(name string) *topic {
	if ts.byName == nil {
		ts.byName = map[string]*topic{}
		ts.byID = map[topicID]*topic{}
	}
	t := &topic{key: name, name: text.Clean(name)}
	ts.byName[name] = t
	return t
}

func (ts *topics) other() *topic {
	if ts.rest == nil {
		ts.rest = ts.add("\x00") // no topic can have that name
		ts.rest.name = metrics.Other
	}
	return ts.rest
}

func (ts *topics) overflow(cause string, now time.Time) {
	if ts.full == nil {
		ts.full = &Gap{Cause: cause, Since: now}
	}
}

// sweep forgets the topics that have not been seen through two whole periods.
// franz-go asks about each topic that it still has at least once in a period. Only
// its answers drive the sweeps, so an outage forgets nothing.
func (ts *topics) sweep(period time.Duration, now time.Time) {
	if now.Sub(ts.sweptAt) < period {
		return
	}
	cutoff := ts.sweeps - 1
	ts.sweeps++
	ts.sweptAt = now
	var kept []*topic
	for t := range ts.all() {
		if t == ts.rest || t.usedAfter >= cutoff {
			kept = append(kept, t)
		} else {
			ts.partitions -= len(t.partitions)
			delete(ts.rejecting, t)
		}
	}
	if len(kept) == len(ts.byName) {
		return
	}
	// New maps, since a map never shrinks.
	ts.byName = map[string]*topic{}
	ts.byID = map[topicID]*topic{}
	ts.last = nil
	ts.full = nil
	for _, t := range kept {
		ts.byName[t.key], ts.byID[t.formerID], ts.byID[t.id] = t, t, t
	}
	delete(ts.byID, topicID{})
}

// find returns nil for a partition that is not known.
func (t *topic) find(index int32) *partition {
	if index < 0 || int(index) >= len(t.partitions) {
		return nil
	}
	return &t.partitions[index]
}

func (ts *topics) grow(t *topic, partitions int, now time.Time) {
	for len(t.partitions) < partitions {
		if ts.partitions == maxPartitions {
			ts.overflow(causes.TooManyPartitions, now)
			return
		}
		t.partitions = append(t.partitions, partition{leader: wire.NoBroker, lastLeader: wire.NoBroker})
		ts.partitions++
	}
}

// Package topology is the state machine of what a client knows of the cluster:
// its topics, their partitions and leaders, and which topics the client consumes.
//
// It has no Advance, since only Metadata answers change it. An outage therefore
// makes it forget nothing.
package topology

import (
	"iter"
	"maps"
	"time"

	"example.com/kmon/hooks/internal/network"
	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/text"
	"example.com/kmon/internal/timing"
	"example.com/kmon/internal/wire"
)

// Limits for one client. Records past them are counted, but not followed.
const (
	MaxTopics     = 100_000
	MaxPartitions = 1 << 20
)

// An ID is a topic's UUID. It is zero if the broker has given none.
type ID = [16]byte

// A Topology is what one client has learned about topics. The caller serializes all calls.
type Topology struct {
	Subscription Subscription

	network *network.Network

	byName     map[string]*Topic
	byID       map[ID]*Topic // a subset of byName's topics, each under its ID and its former one
	last       *Topic        // the last that was resolved by its ID; it spares most requests the maps
	other      *Topic        // stands for those that are unknown or past the limit; nil until needed
	partitions int           // of all topics; at most MaxPartitions
	overflow   *network.Gap  // set once a limit is reached, until room is made

	sweeps  int
	sweptAt time.Time
}

// A Topic is one topic that the client has named or been told of. Only this
// package changes its fields, except for Fetched.
type Topic struct {
	Key  string // the name as it is on the wire
	Name string // the name as it is safe to export
	ID   ID

	Partitions []Partition   // by index; it never shrinks
	Errors     timing.Streak // in Metadata; an answer without an error ends it
	Fetched    bool          // the fetcher has seen a request for it

	formerID    ID        // from before it was recreated, which a client may go on using
	describedAt time.Time // when Metadata last listed it
	usedInSweep int       // the Topology's sweeps when it was last used
	forgotten   bool      // a sweep has removed it from the Topology
}

// A Partition is what Metadata says of one partition.
type Partition struct {
	Leader       int32     // wire.NoBroker if it has none, or none is known
	LastLeader   int32     // stays through an election, so that a finding keeps its broker
	offlineSince time.Time // zero unless Metadata has said that it has no leader
}

// A TopicPartition names one partition.
type TopicPartition struct {
	Topic *Topic
	Index int32
}

// New returns a Topology that knows no topic. It only reads the network.
func New(subscription Subscription, net *network.Network) *Topology {
	return &Topology{Subscription: subscription, network: net, byName: map[string]*Topic{}, byID: map[ID]*Topic{}}
}

// All yields the topics in no order.
func (top *Topology) All() iter.Seq[*Topic] { return maps.Values(top.byName) }

// Lookup finds a topic by its name or, if that is empty, by its ID. It returns
// nil for one that has not been seen.
func (top *Topology) Lookup(name string, id ID) *Topic {
	if name != "" {
		return top.byName[name]
	}
	return top.byID[id]
}

// Overflow returns the gap that a limit has caused, or nil.
func (top *Topology) Overflow() *network.Gap { return top.overflow }

// Resolve is like Named for a topic in a message. It allocates nothing for a known topic.
func (top *Topology) Resolve(w *wire.Topic, now time.Time) *Topic {
	t := top.last
	switch {
	case len(w.Name) > 0:
		t = top.byName[string(w.Name)]
		if t == nil {
			t = top.Named(string(w.Name), now)
		}
	case t == nil || t.ID != w.ID:
		t = top.byID[w.ID]
		if t == nil {
			t = top.otherTopics()
		}
		top.last = t
	}
	top.markUsed(t)
	return t
}

// Named notes that the client uses a topic, and returns it. If there is no room
// for a new one, it returns the topic that stands for all such.
func (top *Topology) Named(name string, now time.Time) *Topic {
	t := top.byName[name]
	switch {
	case t != nil:
	case len(top.byName) >= MaxTopics:
		top.reachedLimit(causes.TooManyTopics, now)
		t = top.otherTopics()
	default:
		t = top.add(name)
	}
	top.markUsed(t)
	return t
}

// markUsed seldom writes, so that the cores which send and receive can share the topic's cache line.
func (top *Topology) markUsed(t *Topic) {
	if t.usedInSweep != top.sweeps {
		t.usedInSweep = top.sweeps
	}
}

func (top *Topology) add(name string) *Topic {
	t := &Topic{Key: name, Name: text.Clean(name)}
	top.byName[name] = t
	return t
}

func (top *Topology) otherTopics() *Topic {
	if top.other == nil {
		top.other = top.add("\x00") // no topic can have that name
		top.other.Name = text.Other
	}
	return top.other
}

func (top *Topology) reachedLimit(cause string, now time.Time) {
	if top.overflow == nil {
		top.overflow = &network.Gap{Cause: cause, Since: now}
	}
}

// Has reports whether Metadata has listed a partition of that index.
func (t *Topic) Has(index int32) bool { return index >= 0 && int(index) < len(t.Partitions) }

// Partition returns nil for a partition that is not known.
func (t *Topic) Partition(index int32) *Partition {
	if !t.Has(index) {
		return nil
	}
	return &t.Partitions[index]
}

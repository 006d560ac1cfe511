package hooks

import (
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/wire"
)

// Limits for one client. Past maxTopics, the quarter that have been out of use
// longest are forgotten; partitions past maxPartitions are counted but not followed.
const (
	maxTopics     = 20_000
	maxPartitions = 1 << 20
)

type topicID = [16]byte

// topics is what a client has learned about the cluster's topics.
type topics struct {
	byName     map[string]*topic
	byID       map[topicID]*topic
	last       *topic // resolved by its ID, which spares most requests the maps
	partitions int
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
	usedAt      time.Time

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
		if t = ts.byName[string(w.Name)]; t == nil {
			t = ts.named(string(w.Name))
		}
	case t == nil || t.id != w.ID:
		if t = ts.byID[w.ID]; t == nil {
			t = ts.named(metrics.Other)
		}
		ts.last = t
	}
	t.usedAt = now
	return t
}

// lookup returns nil for a topic that has not been seen.
func (ts *topics) lookup(name string, id topicID) *topic {
	if name != "" {
		return ts.byName[name]
	}
	return ts.byID[id]
}

func (ts *topics) named(name string) *topic {
	if t := ts.byName[name]; t != nil {
		return t
	}
	if ts.byName == nil {
		ts.byName, ts.byID = map[string]*topic{}, map[topicID]*topic{}
	}
	if len(ts.byName) == maxTopics {
		byAge := func(a, b *topic) int { return a.usedAt.Compare(b.usedAt) }
		for _, t := range slices.SortedFunc(ts.all(), byAge)[:maxTopics/4] {
			ts.forget(t)
		}
	}
	t := &topic{key: name, name: metrics.Text(name)}
	ts.byName[name] = t
	return t
}

func (ts *topics) forget(t *topic) {
	ts.last, ts.partitions = nil, ts.partitions-len(t.partitions)
	delete(ts.byName, t.key)
	delete(ts.byID, t.id)
	delete(ts.byID, t.formerID)
	delete(ts.rejecting, t)
}

// find returns nil for a partition that is not known.
func (t *topic) find(index int32) *partition {
	if index < 0 || int(index) >= len(t.partitions) {
		return nil
	}
	return &t.partitions[index]
}

func (ts *topics) grow(t *topic, partitions int) {
	for len(t.partitions) < partitions && ts.partitions < maxPartitions {
		t.partitions = append(t.partitions, partition{leader: wire.NoBroker, lastLeader: wire.NoBroker})
		ts.partitions++
	}
}

// learn takes a Metadata answer.
func (c *client) learn(a *wire.Answer) {
	c.requests.clusterSize = a.Brokers
	ts := &c.topics
	for i := range a.Topics {
		w := &a.Topics[i]
		if len(w.Name) == 0 && ts.byID[w.ID] == nil {
			continue
		}
		t := ts.resolve(w, a.At)
		if t.describedAt = a.At; w.Err != 0 {
			t.errors.fail(causes.OfCode(w.Err), a.At, a.At, forever)
			continue
		}
		t.errors = streak{}
		if w.ID != t.id && w.ID != t.formerID && w.ID != (topicID{}) {
			ts.identify(t, w.ID)
		}
		ts.grow(t, len(w.Partitions))
		for j := range w.Partitions {
			if p := t.find(w.Partitions[j].Index); p != nil {
				c.setLeader(p, max(w.Partitions[j].Leader, wire.NoBroker), a.At)
			}
		}
	}
}

func (c *client) setLeader(p *partition, leader int32, now time.Time) {
	if p.leader = leader; leader != wire.NoBroker {
		p.lastLeader, p.offlineSince = leader, time.Time{}
		return
	}
	// The outage began when the leader died, not when the cluster noticed.
	if s := c.unreachable(p.lastLeader, now); s != nil {
		now = s.first
	}
	holdSince(&p.offlineSince, true, now)
}

// identify gives a topic its ID, or a new one if it has been recreated.
func (ts *topics) identify(t *topic, id topicID) {
	if t.id != (topicID{}) {
		for i := range t.partitions {
			t.partitions[i].in = nil
		}
	}
	delete(ts.byID, t.formerID)
	t.id, t.formerID = id, t.id
	ts.byID[id] = t
}

// obstacle returns what metadata and failed connections say is in the way of
// reaching a partition, or "". franz-go keeps asking for metadata that it needs
// and cannot use, so an old complaint is no longer in anything's way.
func (c *client) obstacle(t *topic, p *partition, now time.Time) (cause string, since time.Time) {
	switch described := now.Sub(t.describedAt) <= recent; {
	case t.errors.open() && described:
		return t.errors.cause, t.errors.first
	case p == nil:
	case !p.offlineSince.IsZero() && described:
		return kerr.LeaderNotAvailable.Message, p.offlineSince
	default:
		if s := c.unreachable(p.leader, now); s != nil {
			return s.cause, s.first
		}
	}
	return "", time.Time{}
}

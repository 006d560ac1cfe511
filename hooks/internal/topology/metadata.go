package topology

import (
	"time"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/timing"
	"example.com/kmon/internal/wire"
)

// MetadataAnswered takes a Metadata answer. It returns the topics that have been
// deleted and created again, whose old offsets mean nothing now.
func (top *Topology) MetadataAnswered(a *wire.Answer) (recreated []*Topic) {
	for i := range a.Topics {
		w := &a.Topics[i]
		if len(w.Name) == 0 && top.byID[w.ID] == nil {
			continue
		}
		t := top.Resolve(w, a.At)
		if t == top.other {
			continue
		}
		t.describedAt = a.At
		if w.Err != 0 {
			t.Errors.Fail(causes.OfCode(w.Err), a.At, a.At, timing.Forever)
			continue
		}
		t.Errors.Reset()
		if t.isNewID(w.ID) {
			if t.ID != (ID{}) {
				recreated = append(recreated, t)
			}
			top.setID(t, w.ID)
		}
		top.setLeaders(t, w.Partitions, a.At)
	}
	return recreated
}

func (t *Topic) isNewID(id ID) bool { return id != t.ID && id != t.formerID && id != (ID{}) }

func (top *Topology) setID(t *Topic, id ID) {
	delete(top.byID, t.formerID)
	t.formerID = t.ID
	t.ID = id
	top.byID[id] = t
}

func (top *Topology) setLeaders(t *Topic, listed []wire.Partition, now time.Time) {
	top.grow(t, len(listed), now)
	for i := range listed {
		if p := t.Partition(listed[i].Index); p != nil {
			top.setLeader(p, max(listed[i].Leader, wire.NoBroker), now)
		}
	}
}

func (top *Topology) grow(t *Topic, partitions int, now time.Time) {
	for len(t.Partitions) < partitions {
		if top.partitions == MaxPartitions {
			top.reachedLimit(causes.TooManyPartitions, now)
			return
		}
		t.Partitions = append(t.Partitions, Partition{Leader: wire.NoBroker, LastLeader: wire.NoBroker})
		top.partitions++
	}
}

func (top *Topology) setLeader(p *Partition, leader int32, now time.Time) {
	p.Leader = leader
	if leader != wire.NoBroker {
		p.LastLeader = leader
		p.offlineSince = time.Time{}
		return
	}
	// The outage began when the leader died, not when the cluster noticed.
	since := now
	if connects := top.network.ConnectFailures(p.LastLeader, now); connects != nil {
		since = connects.First
	}
	timing.HoldSince(&p.offlineSince, true, since)
}

// Sweep is called for each Metadata request that was answered. Once in a period
// it forgets the topics that were not used through two whole periods. franz-go
// asks about each topic that it still has at least once in a period. Sweep
// reports whether it forgot any, and each PerTopic must then drop them.
func (top *Topology) Sweep(period time.Duration, now time.Time) bool {
	if now.Sub(top.sweptAt) < period {
		return false
	}
	oldestKept := top.sweeps - 1
	top.sweeps++
	top.sweptAt = now
	var kept []*Topic
	for t := range top.All() {
		if t == top.other || t.usedInSweep >= oldestKept {
			kept = append(kept, t)
			continue
		}
		t.forgotten = true
		top.partitions -= len(t.Partitions)
	}
	if len(kept) == len(top.byName) {
		return false
	}
	top.keepOnly(kept)
	return true
}

// keepOnly makes new maps, since a map never shrinks.
func (top *Topology) keepOnly(kept []*Topic) {
	top.byName = map[string]*Topic{}
	top.byID = map[ID]*Topic{}
	top.last = nil
	top.overflow = nil
	for _, t := range kept {
		top.byName[t.Key] = t
		top.byID[t.formerID] = t
		top.byID[t.ID] = t
	}
	delete(top.byID, ID{})
}

package hooks

import (
	"iter"
	"maps"
	"slices"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/text"
)

const (
	changeGained  = "gained"
	changeRevoked = "revoked"
	changeLost    = "lost"
)

// A topicRef names a topic as a group's protocol does: by name or by ID. An ID
// can be assigned before the client has learned its name.
type topicRef struct {
	name string
	id   topicID
}

// An assignment is a member's partitions, sorted.
type assignment map[topicRef][]int32

func (a assignment) add(ref topicRef, partitions []int32) {
	merged := slices.Concat(a[ref], partitions)
	slices.Sort(merged)
	merged = slices.Compact(merged)
	if len(merged) > 0 {
		a[ref] = merged
	}
}

func (a assignment) has(ref topicRef, partition int32) bool {
	_, found := slices.BinarySearch(a[ref], partition)
	return found
}

// countNotIn returns how many of a's partitions b lacks.
func (a assignment) countNotIn(b assignment) (n int) {
	for ref, partitions := range a {
		for _, p := range partitions {
			if !b.has(ref, p) {
				n++
			}
		}
	}
	return n
}

func (m *member) owns(t *topic, partition int32) bool {
	return m.owned.has(topicRef{name: t.key}, partition) || m.owned.has(topicRef{id: t.id}, partition)
}

// holdsJust reports whether next is what the member has. It goes by name, as
// franz-go does, which sees no change in a recreated topic's new ID.
func (m *member) holdsJust(next assignment) bool {
	byName := func(a assignment) assignment {
		named := assignment{}
		for ref, partitions := range a {
			if t := m.c.topics.lookup(ref.name, ref.id); t != nil {
				ref = topicRef{name: t.key}
			}
			named.add(ref, partitions)
		}
		return named
	}
	return maps.EqualFunc(byName(m.owned), byName(next), slices.Equal)
}

func (m *member) partitions(yield func(*topic, int32) bool) { m.c.topics.partitionsOf(m.owned)(yield) }

// partitionsOf leaves out the partitions of topics that are not known.
func (ts *topics) partitionsOf(a assignment) iter.Seq2[*topic, int32] {
	return func(yield func(*topic, int32) bool) {
		for ref, partitions := range a {
			t := ts.lookup(ref.name, ref.id)
			if t == nil {
				continue
			}
			for _, index := range partitions {
				if !yield(t, index) {
					return
				}
			}
		}
	}
}

// assign makes next the member's partitions, and returns how many it gives up.
func (m *member) assign(next assignment) (revoked int) {
	// A partition's state is dropped when it comes back rather than when it goes,
	// because its last commit is still to come.
	for ref, partitions := range next {
		if t := m.c.topics.lookup(ref.name, ref.id); t != nil {
			for _, index := range partitions {
				if p := t.find(index); p != nil && !m.owned.has(ref, index) {
					p.in = nil
				}
			}
		}
	}
	gained := next.countNotIn(m.owned)
	revoked = m.owned.countNotIn(next)
	m.note(changeGained, next, m.owned)
	m.note(changeRevoked, m.owned, next)
	m.release(next)
	m.owned = next
	m.changed(gained, revoked, 0)
	return revoked
}

func (m *member) lose() {
	lost := m.owned.countNotIn(nil)
	m.note(changeLost, m.owned, nil)
	m.release(nil)
	m.revokes.lost = true
	m.owned = nil
	m.classic.assignment = nil
	m.changed(0, 0, lost)
}

func (m *member) changed(gained, revoked, lost int) {
	for change, n := range map[string]int{changeGained: gained, changeRevoked: revoked, changeLost: lost} {
		m.c.count(metrics.PartitionChanges, m.c.consumer.With(metrics.KeyChange.String(change)), int64(n))
	}
	if r := m.episodes.current; m.episodes.inProgress() {
		r.Gained += gained
		r.Revoked += revoked
		r.Lost += lost
	}
}

// ownedByName returns a copy, with an empty list for each other subscribed topic.
func (m *member) ownedByName(owned assignment) map[string][]int32 {
	byName := map[string][]int32{}
	for _, name := range m.subscribed {
		byName[text.Clean(name)] = []int32{}
	}
	for ref, partitions := range owned {
		name := ref.name
		if t := m.c.topics.lookup(ref.name, ref.id); t != nil {
			name = t.key
		}
		if name != "" {
			name = text.Clean(name)
			byName[name] = append(byName[name], partitions...)
		}
	}
	return byName
}

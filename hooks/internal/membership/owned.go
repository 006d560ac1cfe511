package membership

import (
	"maps"
	"slices"
	"strconv"

	"example.com/kmon/hooks/internal/topology"
	"example.com/kmon/internal/text"
)

// assign makes next the member's partitions, and returns how many it gives up.
func (m *Member) assign(next topology.Assignment) (revoked int) {
	for ref, partitions := range next {
		t := m.topology.Find(ref)
		for _, index := range partitions {
			if t != nil && !m.owned.Has(ref, index) {
				m.fetcher.Assigned(t, index)
			}
		}
	}
	gained := next.CountNotIn(m.owned)
	revoked = m.owned.CountNotIn(next)
	m.listMoves(&m.rebalances.moved.Gained, next, m.owned)
	m.listMoves(&m.rebalances.moved.Revoked, m.owned, next)
	m.release(next)
	m.dropRegainedFromTransaction(next)
	m.owned = next
	m.partitionsChanged(gained, revoked, 0)
	return revoked
}

// loseAll takes all partitions away, with no chance to commit them.
func (m *Member) loseAll() {
	lost := m.owned.Count()
	m.listMoves(&m.rebalances.moved.Lost, m.owned, nil)
	m.release(nil)
	m.revokes.lost = true
	m.owned = nil
	m.classic.plan = nil
	m.partitionsChanged(0, 0, lost)
}

func (m *Member) partitionsChanged(gained, revoked, lost int) {
	m.recorder.PartitionsChanged(gained, revoked, lost)
	if m.rebalances.inProgress() {
		current := m.rebalances.current
		current.Gained += gained
		current.Revoked += revoked
		current.Lost += lost
	}
}

// maxListedMoves bounds each list in Moves.
const maxListedMoves = 200

// listMoves adds the names of the partitions of a that are not in b to a list.
func (m *Member) listMoves(list *[]string, a, b topology.Assignment) {
	if !m.config.ListsMoves || !m.rebalances.inProgress() {
		return
	}
	for ref, partitions := range a {
		name := text.Clean(ref.Name)
		if t := m.topology.Find(ref); t != nil {
			name = t.Name
		}
		for _, index := range partitions {
			if len(*list) < maxListedMoves && !b.Has(ref, index) {
				*list = append(*list, name+"-"+strconv.Itoa(int(index)))
			}
		}
	}
}

// ownsExactly reports whether next is what the member has. It goes by name, as
// franz-go does, which sees no change in a recreated topic's new ID.
func (m *Member) ownsExactly(next topology.Assignment) bool {
	return maps.EqualFunc(m.byName(m.owned), m.byName(next), slices.Equal)
}

// byName leaves a topic under its ID if its name is not known.
func (m *Member) byName(a topology.Assignment) topology.Assignment {
	named := topology.Assignment{}
	for ref, partitions := range a {
		if t := m.topology.Find(ref); t != nil {
			ref = topology.Ref{Name: t.Key}
		}
		named.Add(ref, partitions)
	}
	return named
}

// describeOwned returns a copy, with an empty list for each other subscribed topic.
func (m *Member) describeOwned(owned topology.Assignment) map[string][]int32 {
	described := map[string][]int32{}
	for _, name := range m.subscribed() {
		described[text.Clean(name)] = []int32{}
	}
	for ref, partitions := range owned {
		name := ref.Name
		if t := m.topology.Find(ref); t != nil {
			name = t.Key
		}
		if name != "" {
			name = text.Clean(name)
			described[name] = append(described[name], partitions...)
		}
	}
	return described
}

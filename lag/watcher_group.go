package lag

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"example.com/kmon/internal/side"
)

// A watchedGroup is what a Watcher keeps of a group. The Watcher's lock guards it.
type watchedGroup struct {
	// description is the coordinator's last good answer, with its members sorted by ID,
	// and without the commits and assignments, which partitions holds. Until the first,
	// only its Name is set.
	description side.Group
	describedAt time.Time           // zero until the first description
	cycle       uint64              // of the last description or failure
	failure     string              // why description is not current; empty if it is
	partitions  []*watchedPartition // sorted by topic and index
	series      groupSeries
}

func newWatchedGroup(name string) *watchedGroup {
	return &watchedGroup{description: side.Group{Name: name}, failure: causeTooEarly}
}

// fail makes the group and its partitions unknown, unless a later cycle has already
// read it. The partitions keep their history.
func (g *watchedGroup) fail(cycle uint64, cause string) {
	if cycle < g.cycle {
		return
	}
	g.cycle = cycle
	g.failure = cause
	for _, p := range g.partitions {
		p.fail(cycle, cause)
	}
}

// setDescription takes a coordinator's answer. The group then has each partition that is
// assigned or has a commit. During a rebalance, in which the coordinator may withhold
// the assignments, it also keeps those that it had.
func (g *watchedGroup) setDescription(cycle uint64, answer *side.Group, now time.Time) {
	g.cycle = cycle
	g.describedAt = now
	g.failure = ""
	members := slices.Clone(answer.Members)
	slices.SortFunc(members, func(a, b side.Member) int { return strings.Compare(a.ID, b.ID) })

	owners := make(map[side.Partition]string, len(answer.Commits)) // "" for no owner
	for name := range answer.Commits {
		owners[name] = ""
	}
	for i, m := range members {
		for _, name := range m.Partitions {
			owners[name] = m.ID
		}
		members[i].Partitions = nil
	}
	g.description = side.Group{Name: answer.Name, Kind: answer.Kind, State: answer.State, Members: members}

	kept := g.partitions[:0]
	for _, p := range g.partitions {
		owner, current := owners[p.name]
		p.owner = owner
		delete(owners, p.name)
		if current || answer.Rebalancing() {
			kept = append(kept, p)
		}
	}
	clear(g.partitions[len(kept):]) // lets the dropped partitions be collected
	g.partitions = kept
	g.addPartitions(owners)
}

// addPartitions adds partitions that the group does not have yet, with their owners.
func (g *watchedGroup) addPartitions(owners map[side.Partition]string) {
	if len(owners) == 0 {
		return
	}
	for name, owner := range owners {
		g.partitions = append(g.partitions, &watchedPartition{name: name, owner: owner})
	}
	slices.SortFunc(g.partitions, func(a, b *watchedPartition) int {
		return cmp.Or(strings.Compare(a.name.Topic, b.name.Topic), cmp.Compare(a.name.Index, b.name.Index))
	})
}

func (g *watchedGroup) ownershipOf(p *watchedPartition) ownership {
	switch {
	case p.owner != "":
		return owned
	case g.description.Rebalancing():
		return rebalancing
	case len(g.description.Members) > 0:
		return unassigned
	default:
		return noMembers
	}
}

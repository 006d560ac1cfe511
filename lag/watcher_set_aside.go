package lag

import (
	"maps"
	"slices"
	"time"

	"example.com/kmon/internal/side"
)

// Many a consumer reads for a while and leaves without ever committing, so the Watcher stops
// reporting its partitions when it does. But a service that crashes on its first record
// looks the same until it comes back. Their history is therefore set aside for a while,
// even if the coordinator deletes the group, as it soon does with an empty one that has no commit.

// setAsidePartitions are those that a group had, without a commit, before it became empty.
type setAsidePartitions map[side.Partition]*watchedPartition

// add ignores a partition that had a commit, since somebody has then deleted that.
func (s setAsidePartitions) add(p *watchedPartition) {
	if p.sample.commit == noCommit {
		p.evaluation = evaluation{}
		s[p.name] = p
	}
}

// take removes a partition and returns it, or else returns a new one.
func (s setAsidePartitions) take(name side.Partition) *watchedPartition {
	p := s[name]
	if p == nil {
		return &watchedPartition{name: name}
	}
	delete(s, name)
	return p
}

func (s setAsidePartitions) expire(now time.Time) {
	maps.DeleteFunc(s, func(_ side.Partition, p *watchedPartition) bool { return now.Sub(p.sample.at) > longestRestartDelay })
}

// isStuckWithoutCommit reports whether the partition stays in the report although the group
// has left no trace of it.
func (p *watchedPartition) isStuckWithoutCommit(now time.Time) bool {
	awaitsNextMember := p.owners.comeAndGo(now, p.wait.threshold())
	return p.sample.commit == noCommit && p.wait.isStuck() && awaitsNextMember
}

// outlastsDeletion reports whether to go on taking a deleted group for an empty one.
func (g *watchedGroup) outlastsDeletion(now time.Time) bool {
	return slices.ContainsFunc(g.partitions, func(p *watchedPartition) bool { return p.isStuckWithoutCommit(now) })
}

// deletedGroups has, by name, what was set aside for groups that no longer exist.
type deletedGroups map[string]setAsidePartitions

func (d deletedGroups) add(g *watchedGroup) {
	for _, p := range g.partitions {
		g.setAside.add(p)
	}
	for _, member := range g.members {
		member.left = true
	}
	if len(g.setAside) > 0 {
		d[g.description.Name] = g.setAside
	}
}

// restore gives a group back what was set aside for an earlier one of its name.
func (d deletedGroups) restore(g *watchedGroup) {
	maps.Copy(g.setAside, d[g.description.Name])
	delete(d, g.description.Name)
}

func (d deletedGroups) expire(now time.Time) {
	maps.DeleteFunc(d, func(_ string, partitions setAsidePartitions) bool {
		partitions.expire(now)
		return len(partitions) == 0
	})
}

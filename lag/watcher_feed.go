package lag

import (
	"time"

	"example.com/kmon/internal/bridge/partitions"
)

// groupFeed is embedded under this name, so that it is no part of the public API.
type groupFeed = partitions.GroupFeed

func (w *Watcher) readPartitions() []partitions.Group {
	w.mu.Lock()
	defer w.mu.Unlock()
	staleBefore := w.staleBefore()
	var all []partitions.Group
	for _, g := range w.reportedGroups() {
		isCurrent := g.failure == "" && !g.describedAt.Before(staleBefore)
		if isCurrent && g.description.Consumes() {
			all = append(all, g.offsets(staleBefore))
		}
	}
	return all
}

func (g *watchedGroup) offsets(staleBefore time.Time) partitions.Group {
	group := partitions.Group{Name: g.description.Name, Members: len(g.description.Members)}
	if g.description.MembersCause != "" {
		group.Members = partitions.Unknown
	}
	for _, p := range g.reportedPartitions() {
		offsets, mayHaveCommit := p.offsets(staleBefore)
		if !mayHaveCommit {
			continue
		}
		if len(group.Topics) == 0 || group.Topics[len(group.Topics)-1].Name != p.name.Topic {
			group.Topics = append(group.Topics, partitions.GroupTopic{Name: p.name.Topic})
		}
		topic := &group.Topics[len(group.Topics)-1]
		topic.Partitions = append(topic.Partitions, offsets)
	}
	return group
}

func (p *watchedPartition) offsets(staleBefore time.Time) (offsets partitions.GroupPartition, mayHaveCommit bool) {
	offsets = partitions.GroupPartition{Index: p.name.Index, Commit: partitions.Unknown, Lag: partitions.Unknown}
	if p.noEvaluationCause(staleBefore) != "" {
		return offsets, p.listed
	}
	last := &p.evaluation
	offsets.Commit = last.commit
	if !last.commitIsPastEnd() {
		offsets.Lag = last.end - last.finishedTo()
	}
	return offsets, last.commit != noCommit
}

package lag

import (
	"slices"

	"example.com/kmon/internal/side"
)

// A topic filter changes what is reported, and never the status of what is left. A member
// that works off a backlog in an excluded topic keeps its other partitions waiting, and the
// Watcher has to see that work to excuse their wait. So excluded topics are measured for as
// long as the group reads some other topic too.

// followFilter sets excludedTopics from a coordinator's answer, before that becomes the
// description. If the group reads nothing else, it empties the answer so that nothing is measured.
func (g *watchedGroup) followFilter(filter side.Filter, answer *side.Group) {
	if filter.SelectsAll() {
		return
	}
	topics := subscriptionOf(answer).topics
	for name := range answer.Commits {
		topics[name.Topic] = true
	}
	for _, p := range g.partitions {
		topics[p.name.Topic] = true
	}
	if len(topics) == 0 {
		return // a group that is rebalancing tells no topics, and stays as it was
	}

	g.excludedTopics = map[string]bool{}
	for topic := range topics {
		if !filter.Selects(topic) {
			g.excludedTopics[topic] = true
		}
	}
	if len(g.excludedTopics) == len(topics) {
		g.partitions = nil
		answer.Members = nil
		answer.Commits = nil
	}
}

// reportedPartitions returns those that are not in an excluded topic, in order.
func (g *watchedGroup) reportedPartitions() []*watchedPartition {
	if len(g.excludedTopics) == 0 {
		return g.partitions
	}
	return slices.DeleteFunc(slices.Clone(g.partitions), g.isExcluded)
}

func (g *watchedGroup) isExcluded(p *watchedPartition) bool { return g.excludedTopics[p.name.Topic] }

// isReported is false for a group that has nothing to show because of the filter.
func (g *watchedGroup) isReported() bool {
	isIncluded := func(p *watchedPartition) bool { return !g.isExcluded(p) }
	return len(g.excludedTopics) == 0 || slices.ContainsFunc(g.partitions, isIncluded)
}

// hasUnreportedWork reports whether a member owns an excluded partition. The report then
// cannot tell how evenly the members are loaded.
func (g *watchedGroup) hasUnreportedWork() bool {
	return slices.ContainsFunc(g.partitions, func(p *watchedPartition) bool { return p.owner != nil && g.isExcluded(p) })
}

// reportedMembers returns the members without their subscriptions to, and shares of, excluded topics.
func (g *watchedGroup) reportedMembers() []side.Member {
	if len(g.excludedTopics) == 0 {
		return g.description.Members
	}
	members := slices.Clone(g.description.Members)
	for i := range members {
		m := &members[i]
		m.Topics = slices.DeleteFunc(slices.Clone(m.Topics), func(topic string) bool { return g.excludedTopics[topic] })
		m.Partitions = slices.DeleteFunc(slices.Clone(m.Partitions), func(p side.Partition) bool { return g.excludedTopics[p.Topic] })
	}
	return members
}

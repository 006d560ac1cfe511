package lag

import (
	"cmp"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/kmon/internal/side"
)

// addTopicsTo adds the topics whose layout followLayout and the samples need.
func (g *watchedGroup) addTopicsTo(topics map[string]bool) {
	maps.Copy(topics, g.subscription.topics)
	for _, p := range g.partitions {
		topics[p.name.Topic] = true
	}
}

// followLayout gives the group every partition of the topics that it subscribes to, and
// drops those that are no longer its concern.
func (g *watchedGroup) followLayout(layout side.Layout) {
	counts := map[string]int{}
	committedTopics := map[string]bool{}
	followed := maps.Clone(g.subscription.topics)
	for _, p := range g.partitions {
		if p.listed {
			committedTopics[p.name.Topic] = true
		}
		if p.listed && p.interest == wanted && g.isEmpty() {
			followed[p.name.Topic] = true // the last members subscribed to it
		}
	}
	g.partitions = slices.DeleteFunc(g.partitions, func(p *watchedPartition) bool {
		if !p.listed && !g.keepsUnlisted(p, layout, committedTopics[p.name.Topic]) {
			if g.isEmpty() {
				g.setAside.add(p)
			}
			return true
		}
		counts[p.name.Topic]++
		return false
	})

	for topic := range followed {
		if counts[topic] != len(layout[topic].Leaders) {
			g.addMissingPartitions(topic, layout[topic])
		}
	}
}

// keepsUnlisted reports whether to keep a partition that has neither an owner nor a commit.
func (g *watchedGroup) keepsUnlisted(p *watchedPartition, layout side.Layout, topicHasCommits bool) bool {
	topic := layout[p.name.Topic]
	_, exists := topic.Leaders[p.name.Index]
	switch {
	case topic.Cause != "":
		// Kafka leaves out the commits of a topic that the Watcher may not describe.
		return topic.Cause != kerr.UnknownTopicOrPartition.Message
	case !exists:
		return false
	case g.subscription.has(p.name.Topic) || g.description.Rebalancing():
		return true
	case p.sample.commit != noCommit || g.subscription.complete:
		return false // its commit was deleted, or the members have given the topic up
	default:
		return topicHasCommits || p.isStuckWithoutCommit(g.describedAt)
	}
}

func (g *watchedGroup) addMissingPartitions(name string, topic side.TopicLayout) {
	missing := maps.Clone(topic.Leaders)
	for _, p := range g.partitions {
		if p.name.Topic == name {
			delete(missing, p.name.Index)
		}
	}
	for index := range missing {
		g.addPartition(side.Partition{Topic: name, Index: index}).interest = wanted
	}
	g.sortPartitions()
}

// addPartition adds a partition that the group does not have. The caller must sort them.
func (g *watchedGroup) addPartition(name side.Partition) *watchedPartition {
	p := g.setAside.take(name)
	g.partitions = append(g.partitions, p)
	return p
}

func (g *watchedGroup) sortPartitions() {
	slices.SortFunc(g.partitions, func(a, b *watchedPartition) int {
		return cmp.Or(cmp.Compare(a.name.Topic, b.name.Topic), cmp.Compare(a.name.Index, b.name.Index))
	})
}

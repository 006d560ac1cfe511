package side

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/wire"
)

// describeStreamsGroups describes KIP-1071 groups. Their members are assigned tasks, and a
// task reads one partition of each topic that its subtopology takes in.
func describeStreamsGroups(ctx context.Context, coordinator kmsg.Requestor, names []string) (map[string]description, error) {
	req := kmsg.NewPtrStreamsGroupDescribeRequest()
	req.Groups = names
	resp, err := req.RequestWith(ctx, coordinator)
	if err != nil {
		return nil, err
	}
	var merged []string
	for _, g := range resp.Groups {
		merged = append(merged, mergedTopics(g)...)
	}
	counts, countsErr := countPartitions(ctx, coordinator, merged)

	answers := map[string]description{}
	for _, g := range resp.Groups {
		switch {
		case g.ErrorCode != 0:
			answers[g.Group] = description{cause: causeOfCode(g.ErrorCode)}
		case countsErr != nil && len(mergedTopics(g)) > 0:
			answers[g.Group] = description{state: g.State, membersCause: Cause(countsErr)}
		default:
			answers[g.Group] = streamsDescription(g, counts)
		}
	}
	return answers, nil
}

func streamsDescription(g kmsg.StreamsGroupDescribeResponseGroup, partitionCounts map[string]int32) description {
	inputs := inputTopics(g.Topology)
	var topics []string
	for _, names := range inputs {
		topics = append(topics, names...)
	}
	topics = sortedOnce(topics)

	d := description{state: g.State}
	for _, m := range g.Members {
		member := Member{ID: m.MemberID, InstanceID: orEmpty(m.InstanceID), ClientID: m.ClientID, Host: m.ClientHost}
		// The broker has only the newest topology, which a member may not run yet.
		if len(topics) > 0 && m.TopologyEpoch == g.Topology.Epoch {
			member.Topics = topics
			member.SubscriptionKnown = true
		}
		// Standby and warm-up tasks read only changelogs, and commit nothing.
		for _, tasks := range m.Assignment.ActiveTasks {
			if len(inputs[tasks.SubtopologyID]) == 0 {
				d.membersCause = string(wire.Malformed)
			}
			for _, topic := range inputs[tasks.SubtopologyID] {
				member.assign(topic, tasks.Partitions)
			}
		}
		member.Partitions = slices.DeleteFunc(member.Partitions, func(p Partition) bool {
			count, counted := partitionCounts[p.Topic]
			return counted && p.Index >= count
		})
		d.members = append(d.members, member)
	}
	return d
}

// inputTopics returns the source and repartition topics that each subtopology reads, by its ID.
func inputTopics(topology *kmsg.StreamsGroupDescribeResponseGroupTopology) map[string][]string {
	if topology == nil {
		return nil
	}
	inputs := map[string][]string{}
	for _, sub := range topology.Subtopologies {
		topics := slices.Clone(sub.SourceTopics)
		for _, t := range sub.RepartitionSourceTopics {
			topics = append(topics, t.Topic)
		}
		inputs[sub.SubtopologyID] = sortedOnce(topics)
	}
	return inputs
}

// mergedTopics returns the topics that a live group reads together with others. Such a
// subtopology has as many tasks as its widest topic has partitions, so some tasks have no
// partition in a narrower one.
func mergedTopics(g kmsg.StreamsGroupDescribeResponseGroup) []string {
	if len(g.Members) == 0 {
		return nil
	}
	var merged []string
	for _, topics := range inputTopics(g.Topology) {
		if len(topics) > 1 {
			merged = append(merged, topics...)
		}
	}
	return merged
}

// countPartitions leaves out the topics for which the broker gives an error.
func countPartitions(ctx context.Context, via kmsg.Requestor, topics []string) (map[string]int32, error) {
	counts := map[string]int32{}
	if len(topics) == 0 {
		return counts, nil
	}
	layout, err := Locate(ctx, via, sortedOnce(topics))
	if err != nil {
		return nil, err
	}
	for name, topic := range layout {
		if topic.Cause == "" {
			counts[name] = int32(len(topic.Leaders))
		}
	}
	return counts, nil
}

// sortedOnce sorts topics in place and removes repeats.
func sortedOnce(topics []string) []string {
	slices.Sort(topics)
	return slices.Compact(topics)
}

package rules

import (
	"cmp"
	"fmt"
	"slices"

	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
	"example.com/kmon/lag"
)

// statusUnknown reports whether the Watcher has no status for one of a finding's partitions.
func statusUnknown(w watcher, f health.Finding) bool {
	return w.anyPartitionOf(f, func(p *lag.Partition) bool { return p.Status == lag.Unknown })
}

// sampleMissing reports whether the Watcher has no offsets for one of a finding's partitions.
func sampleMissing(w watcher, f health.Finding) bool {
	return w.anyPartitionOf(f, func(p *lag.Partition) bool { return p.End == nil })
}

func (w watcher) anyPartitionOf(f health.Finding, match func(*lag.Partition) bool) bool {
	groups := w.groupsOf(f)
	for i := range groups {
		for j := range groups[i].Partitions {
			p := &groups[i].Partitions[j]
			if match(p) && p.Topic == f.Topic && slices.Contains(f.Partitions, p.Partition) {
				return true
			}
		}
	}
	return false
}

// groupsOf returns the group that a finding names, or all groups if it names none.
func (w watcher) groupsOf(f health.Finding) []lag.Group {
	if f.Group == "" {
		return w.groups
	}
	i, listed := slices.BinarySearchFunc(w.groups, f.Group, func(g lag.Group, name string) int { return cmp.Compare(g.Name, name) })
	if !listed {
		return nil
	}
	return w.groups[i : i+1]
}

// byGroupAndTopic is like [byTopic], for the partitions of each of the groups.
func byGroupAndTopic(
	groups []*lag.Group,
	match func(*lag.Partition) bool,
	describe func(condition *finding.Condition, matched []*lag.Partition),
) []finding.Condition {
	var conditions []finding.Condition
	for _, group := range groups {
		for _, condition := range byTopic(group.Partitions, match, describe) {
			condition.Group = group.Name
			conditions = append(conditions, condition)
		}
	}
	return conditions
}

// byTopicOfAnyGroup is like [byTopic], for a fault of a partition that every group which
// reads it would report. describe gets each partition once, and the names of those groups.
func byTopicOfAnyGroup(
	groups []*lag.Group,
	match func(*lag.Partition) bool,
	describe func(condition *finding.Condition, matched []*lag.Partition, groups []string),
) []finding.Condition {
	var matched []lag.Partition
	names := map[string][]string{}
	for _, group := range groups {
		for i := range group.Partitions {
			if p := &group.Partitions[i]; match(p) {
				matched = append(matched, *p)
				names[p.Topic] = append(names[p.Topic], group.Name)
			}
		}
	}
	compare := func(a, b lag.Partition) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	}
	slices.SortStableFunc(matched, compare)
	matched = slices.CompactFunc(matched, func(a, b lag.Partition) bool { return compare(a, b) == 0 })
	return byTopic(matched, match, func(condition *finding.Condition, ofTopic []*lag.Partition) {
		describe(condition, ofTopic, slices.Compact(names[condition.Topic]))
	})
}

// describeGroups names the first of some groups, and counts the others.
func describeGroups(names []string) string {
	if len(names) == 1 {
		return fmt.Sprintf("the group %q", names[0])
	}
	return fmt.Sprintf("%d groups, such as %q", len(names), names[0])
}

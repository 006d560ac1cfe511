package page

import (
	"cmp"
	"slices"
	"strings"

	"example.com/kmon/internal/causes"
	"example.com/kmon/lag"
)

// A Group is a watched group's row.
type Group struct {
	*lag.Group
	// OverLimit is true if a record in any partition has waited for longer than MaxTimeLag.
	OverLimit bool
}

// A GroupPartition is the row of a watched group's partition.
type GroupPartition struct {
	*lag.Partition
	OverLimit bool
	// InstanceID and Host are those of the owner, and are empty if there is none.
	InstanceID, Host string
}

// WorstGroups puts the groups that are over their limit first, since somebody has said that
// they must not be. It then orders by status, by time lag and by lag.
func (d *Data) WorstGroups() Top[*Group] {
	groups := make([]Group, len(d.Groups))
	for i := range d.Groups {
		groups[i] = Group{Group: &d.Groups[i], OverLimit: hasPartitionOverLimit(&d.Groups[i])}
	}
	return sortedTop(groups, maxGroups, func(a, b *Group) int {
		return cmp.Or(
			trueFirst(a.OverLimit, b.OverLimit), cmp.Compare(statusRank(b.Status), statusRank(a.Status)),
			descending(a.TimeLag, b.TimeLag), descending(a.Lag, b.Lag),
		)
	})
}

// WorstPartitions returns those that are in trouble, in the order of WorstGroups.
func (g *Group) WorstPartitions() Top[*GroupPartition] {
	if g.State == "" {
		return Top[*GroupPartition]{} // The group could not be described, so each would only repeat its cause.
	}
	var troubled []GroupPartition
	for i := range g.Partitions {
		p := &g.Partitions[i]
		overLimit := isOverLimit(p, g.MaxTimeLag)
		if overLimit || (p.Status != lag.OK && isRead(p)) {
			troubled = append(troubled, GroupPartition{Partition: p, OverLimit: overLimit})
		}
	}
	worst := sortedTop(troubled, maxGroupPartitions, func(a, b *GroupPartition) int {
		return cmp.Or(
			trueFirst(a.OverLimit, b.OverLimit), cmp.Compare(statusRank(b.Status), statusRank(a.Status)),
			descending(a.TimeLag, b.TimeLag), descending(a.Lag, b.Lag),
		)
	})
	for _, p := range worst.Items {
		p.setOwner(g.Members)
	}
	return worst
}

func (p *GroupPartition) setOwner(members []lag.Member) {
	i := slices.IndexFunc(members, func(m lag.Member) bool { return m.ID == p.Owner })
	if i < 0 {
		return
	}
	p.InstanceID = members[i].InstanceID
	p.Host = strings.TrimPrefix(members[i].Host, "/") // Kafka writes an address as /10.0.0.7.
}

func hasPartitionOverLimit(g *lag.Group) bool {
	return g.MaxTimeLag != nil && countFunc(g.Partitions, func(p *lag.Partition) bool { return isOverLimit(p, g.MaxTimeLag) }) > 0
}

// isOverLimit agrees with the finding time_lag_exceeded, which TimeLag would not.
func isOverLimit(p *lag.Partition, limit *lag.Seconds) bool {
	return limit != nil && p.Uncommitted != nil && p.Uncommitted.Waited > *limit
}

// isRead is false for an old commit in a topic that the group does not read.
func isRead(p *lag.Partition) bool { return p.Cause != causes.NotSubscribed }

package lag

import (
	"slices"
	"time"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/side"
	"example.com/kmon/internal/text"
)

func statusesBestFirst() []Status {
	return []Status{OK, Unknown, Rewound, FallingBehind, Stopped, Stalled}
}

// report returns the group with one Partition for each of its reportedPartitions, in the same order.
func (g *watchedGroup) report(staleBefore time.Time) Group {
	description := &g.description
	r := Group{Name: text.Clean(description.Name), Kind: text.Clean(description.Kind), Status: Unknown, Cause: g.failure}
	if r.Cause == "" && g.describedAt.Before(staleBefore) {
		r.Cause = causes.Stale
	}
	watched := g.reportedPartitions()
	r.Partitions = slices.Grow(r.Partitions, len(watched))
	for _, p := range watched {
		r.Partitions = append(r.Partitions, p.report(r.Cause, staleBefore))
	}
	if r.Cause != "" {
		return r
	}
	r.State = text.Clean(description.State)
	if !description.Consumes() {
		r.Cause = causes.NotAConsumerGroup
		return r
	}

	r.Balancer = text.Clean(description.Balancer)
	r.setTotals()
	switch {
	case description.MembersCause != "":
		r.MembersCause = description.MembersCause
		r.markIncomplete(r.MembersCause)
		return r
	case len(r.Partitions) == 0:
		r.markIncomplete(causes.NoPartitions)
	}

	members := g.reportedMembers()
	r.setMembers(members)
	if description.Kind == side.Share {
		r.setSharedPartitions(members)
		return r
	}
	partitionCounts := r.setOwnedPartitions()
	if description.Rebalancing() {
		r.clearLagOfWaitingMembers(partitionCounts)
	} else if !g.hasUnreportedWork() {
		r.setBalance(partitionCounts)
	}
	return r
}

// setTotals sets Status, Cause, Lag and TimeLag from the partitions.
func (g *Group) setTotals() {
	g.Status = OK
	g.Lag = new(int64)
	g.TimeLag = new(Seconds)
	order := statusesBestFirst()
	for i := range g.Partitions {
		p := &g.Partitions[i]
		if p.Cause != causes.NotSubscribed && slices.Index(order, p.Status) > slices.Index(order, g.Status) {
			g.Status = p.Status
			g.Cause = p.Cause
		}
		g.Lag = addLag(g.Lag, p.Lag)
		if p.TimeLag == nil {
			g.TimeLag = nil
		} else if g.TimeLag != nil {
			*g.TimeLag = max(*g.TimeLag, *p.TimeLag)
		}
	}
}

// markIncomplete is for a group that may read more than its Partitions show.
func (g *Group) markIncomplete(cause string) {
	g.Lag = nil
	g.TimeLag = nil
	if g.Status == OK {
		g.Status = Unknown
		g.Cause = cause
	}
}

// setMembers sets Members, without their partitions.
func (g *Group) setMembers(members []side.Member) {
	for _, m := range members {
		member := Member{
			ID:         text.Clean(m.ID),
			InstanceID: text.Clean(m.InstanceID),
			ClientID:   text.Clean(m.ClientID),
			Host:       text.Clean(m.Host),
			Partitions: map[string][]int32{},
		}
		for _, topic := range m.Topics {
			member.Topics = append(member.Topics, text.Clean(topic))
		}
		slices.Sort(member.Topics)
		g.Members = append(g.Members, member)
	}
}

// setSharedPartitions is for a share group, in which a partition has no single owner.
func (g *Group) setSharedPartitions(members []side.Member) {
	for i := range g.Partitions {
		g.Partitions[i].Owner = ""
	}
	for i, m := range members {
		byTopic := g.Members[i].Partitions
		for _, p := range m.Partitions {
			topic := text.Clean(p.Topic)
			byTopic[topic] = append(byTopic[topic], p.Index)
		}
		for _, indexes := range byTopic {
			slices.Sort(indexes)
		}
	}
}

// setOwnedPartitions sets the members' Partitions and Lag, and returns how many partitions each has.
func (g *Group) setOwnedPartitions() (partitionCounts []int) {
	indexByID := make(map[string]int, len(g.Members))
	for i := range g.Members {
		g.Members[i].Lag = new(int64)
		indexByID[g.Members[i].ID] = i
	}

	partitionCounts = make([]int, len(g.Members))
	for i := range g.Partitions {
		p := &g.Partitions[i]
		owner, hasOwner := indexByID[p.Owner]
		if !hasOwner {
			continue
		}
		m := &g.Members[owner]
		m.Partitions[p.Topic] = append(m.Partitions[p.Topic], p.Partition)
		m.Lag = addLag(m.Lag, p.Lag)
		partitionCounts[owner]++
	}
	return partitionCounts
}

// clearLagOfWaitingMembers makes the lag unknown for members to which a rebalance has
// given no partition yet.
func (g *Group) clearLagOfWaitingMembers(partitionCounts []int) {
	for i, count := range partitionCounts {
		if count == 0 {
			g.Members[i].Lag = nil
		}
	}
}

// setBalance sets Skew and IdleMembers, for a group that is not rebalancing.
func (g *Group) setBalance(partitionCounts []int) {
	if len(partitionCounts) > 0 {
		g.Skew = new(slices.Max(partitionCounts) - slices.Min(partitionCounts))
	}
	hasBacklog := g.hasRecordsToRead()
	idle := 0
	for _, count := range partitionCounts {
		if count == 0 && hasBacklog {
			idle++
		}
	}
	g.IdleMembers = optional(idle, hasBacklog || g.Lag != nil)
}

// hasRecordsToRead reports whether some partition's lag is more than transaction markers,
// aborted records and topics that the group does not read.
func (g *Group) hasRecordsToRead() bool {
	for i := range g.Partitions {
		p := &g.Partitions[i]
		isUnwanted := p.Cause == causes.NotSubscribed || p.Cause == causes.TopicDropped
		if p.hasLag() && p.Cause != causes.NoRecords && !isUnwanted {
			return true
		}
	}
	return false
}

// addLag adds part to sum in place, and returns sum. If either is unknown, so is the result.
func addLag(sum, part *int64) *int64 {
	if sum == nil || part == nil {
		return nil
	}
	*sum += *part
	return sum
}

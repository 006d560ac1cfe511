package rules

import (
	"maps"
	"slices"
	"time"

	"example.com/kmon/assign"
	"example.com/kmon/internal/side"
	"example.com/kmon/internal/timing"
	"example.com/kmon/lag"
)

// streamsBalancer is the protocol of Kafka Streams in a classic group.
const streamsBalancer = "stream"

// A skewedGroup is one whose partitions could be split more evenly.
type skewedGroup struct {
	*lag.Group
	skew       assign.Skew
	overloaded *overload // nil unless the skew leaves a member behind
}

// A skewCache keeps the skew of each group's last assignment, by the group's name. Measuring
// one solves for the best assignment, which costs too much to do at every sample.
type skewCache struct {
	measured map[string]measuredSkew
}

type measuredSkew struct {
	members         []assign.Member
	skew            assign.Skew
	overloadedSince time.Time // zero unless the skew leaves a member behind
}

func (c *skewCache) findSkewed(groups []lag.Group, now time.Time) (skewed []skewedGroup) {
	before := c.measured
	c.measured = make(map[string]measuredSkew, len(before))
	for i := range groups {
		group := &groups[i]
		if !shouldBeEven(group) {
			continue
		}
		current := before[group.Name]
		current.members = assignmentOf(group)
		if !slices.EqualFunc(current.members, before[group.Name].members, isSameShare) {
			current.skew = assign.Measure(current.members)
		}
		var overloaded *overload
		isSkewed := current.skew.Uneven || len(current.skew.UnevenTopics) > 0
		if isSkewed {
			overloaded = findOverload(group)
		}
		timing.HoldSince(&current.overloadedSince, overloaded != nil, now)
		c.measured[group.Name] = current
		if !isSkewed {
			continue
		}
		// The records of a long transaction are old for a moment, even in a member that keeps up.
		if timing.Age(current.overloadedSince, now) < timing.DefaultGrace {
			overloaded = nil
		}
		skewed = append(skewed, skewedGroup{Group: group, skew: current.skew, overloaded: overloaded})
	}
	return skewed
}

// shouldBeEven leaves out groups that are rebalancing, those of Kafka Streams, which assigns
// tasks and not partitions, and those of kmon's balancers, which are uneven only on purpose.
func shouldBeEven(group *lag.Group) bool {
	countsPartitions := group.Kind == side.Classic || group.Kind == side.Consumer
	hasOwnGoals := group.Balancer == assign.Protocol || group.Balancer == streamsBalancer
	isSettled := group.Skew != nil && len(group.Members) > 1
	return countsPartitions && isSettled && !hasOwnGoals
}

func assignmentOf(group *lag.Group) []assign.Member {
	members := make([]assign.Member, len(group.Members))
	for i, m := range group.Members {
		members[i] = assign.Member{ID: m.ID, Topics: m.Topics, Assigned: m.Partitions}
	}
	return members
}

func isSameShare(a, b assign.Member) bool {
	return slices.Equal(a.Topics, b.Topics) && maps.EqualFunc(a.Assigned, b.Assigned, slices.Equal)
}

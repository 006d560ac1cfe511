package group

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Plan gives each partition's member, or Nobody.
type Plan []int32

// ByMember returns the partitions of each of a group's members, in order.
func (plan Plan) ByMember(members int) [][]int32 {
	counts := make([]int, members)
	for _, member := range plan {
		if member != Nobody {
			counts[member]++
		}
	}
	lists := make([][]int32, members)
	space := make([]int32, len(plan)) // All lists share one allocation.
	for member, count := range counts {
		lists[member] = space[:0:count]
		space = space[count:]
	}
	for p, member := range plan {
		if member != Nobody {
			lists[member] = append(lists[member], int32(p))
		}
	}
	return lists
}

// Withhold removes from a plan each partition that somebody else may still be
// reading. Those members give it up and rejoin, and the next round finds it free.
func (g *Group) Withhold(plan Plan) {
	for p, claimant := range g.claimant {
		ownedByAnother := claimant != Nobody && claimant != plan[p]
		if g.contested[p] || ownedByAnother {
			plan[p] = Nobody
		}
	}
}

// Assignments is an encoded plan, with an entry for every member.
type Assignments []kmsg.SyncGroupRequestGroupAssignment

// IntoSyncAssignment implements kgo.IntoSyncAssignment.
func (a Assignments) IntoSyncAssignment() []kmsg.SyncGroupRequestGroupAssignment { return a }

// Encode returns a plan as standard consumer assignments. They carry no user
// data, which would prevent an online upgrade of the group to KIP-848.
func (g *Group) Encode(plan Plan) Assignments {
	var (
		assignments = make(Assignments, len(g.Members))
		assignment  kmsg.ConsumerMemberAssignment
		encoded     []byte
	)
	for member, partitions := range plan.ByMember(len(g.Members)) {
		assignment.Topics = assignment.Topics[:0]
		for t := 0; len(partitions) > 0; t++ {
			topic := &g.Topics[t]
			// The first n partitions are this topic's. They get their Kafka numbers in place.
			n := 0
			for n < len(partitions) && partitions[n] < topic.End {
				partitions[n] -= topic.First
				n++
			}
			if n > 0 {
				assignment.Topics = append(assignment.Topics,
					kmsg.ConsumerMemberAssignmentTopic{Topic: topic.Name, Partitions: partitions[:n]})
				partitions = partitions[n:]
			}
		}
		encoded = assignment.AppendTo(encoded[:0])
		assignments[member].MemberID = g.Members[member].ID
		assignments[member].MemberAssignment = slices.Clone(encoded)
	}
	return assignments
}

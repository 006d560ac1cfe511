package group

import (
	"encoding/binary"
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

// assignmentVersion is the version in which every release's leader encodes. It must
// stay below metadataVersion, because AssignedByBroker and package hooks tell the two apart.
const assignmentVersion = 0

// AssignedByBroker reports whether the broker made an assignment, and not a leader
// with one of kmon's balancers. In a group that it has converted to KIP-848, the
// broker encodes each classic member's assignment in the version of that member's
// join metadata. franz-go shows a follower's balancer no other sign of a conversion.
func AssignedByBroker(assignment []byte) bool {
	return len(assignment) >= 2 && binary.BigEndian.Uint16(assignment) > assignmentVersion
}

// Encode returns a plan as standard consumer assignments. They carry no user
// data, which would prevent an online upgrade of the group to KIP-848.
func (g *Group) Encode(plan Plan) Assignments {
	var (
		assignments = make(Assignments, len(g.Members))
		assignment  = kmsg.ConsumerMemberAssignment{Version: assignmentVersion}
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

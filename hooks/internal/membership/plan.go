package membership

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/hooks/internal/topology"
	"example.com/kmon/internal/text"
)

// A Plan is a whole classic group's assignment, as its leader sent it. It never
// changes. hooks.Assignment explains its fields.
type Plan struct {
	Members    []PlannedMember // sorted by ID; never empty
	Partitions int
	Spread     int
	Idle       int
	Usable     float64
}

// A PlannedMember is one member in a Plan.
type PlannedMember struct {
	ID         string
	InstanceID string
	Partitions int
	Encoded    Encoded
}

// Encoded is a member's subscription and assignment as they were on the wire.
// They are left so, because facts are copied often and a group can be huge.
type Encoded struct {
	subscription string
	assignment   string
}

// Decode returns the topics that the member subscribes to, and its partitions.
func (e Encoded) Decode() (subscribed []string, assigned map[string][]int32) {
	subscribed, _ = decodeSubscription([]byte(e.subscription))
	partitions, _ := decodeAssignment([]byte(e.assignment))
	assigned = make(map[string][]int32, len(partitions))
	for ref, list := range partitions {
		assigned[ref.Name] = list
	}
	return subscribed, assigned
}

// readPlan reads a leader's plan, or returns nil if it cannot. It also reports
// whether the plan takes a partition from a member that claimed it.
func readPlan(members []kmsg.JoinGroupResponseMember, sent []kmsg.SyncGroupRequestGroupAssignment) (_ *Plan, takesClaimed bool) {
	if len(members) == 0 {
		return nil, false
	}
	byMember := make(map[string][]byte, len(sent))
	for _, a := range sent {
		byMember[a.MemberID] = a.MemberAssignment
	}

	plan := new(Plan)
	for _, member := range members {
		encoded := byMember[member.MemberID]
		assigned, ok := decodeAssignment(encoded)
		if !ok {
			return nil, false
		}
		if _, claimed := decodeSubscription(member.ProtocolMetadata); claimed.CountNotIn(assigned) > 0 {
			takesClaimed = true
		}
		planned := PlannedMember{
			ID:         text.Clean(member.MemberID),
			Partitions: assigned.Count(),
			Encoded:    Encoded{subscription: string(member.ProtocolMetadata), assignment: string(encoded)},
		}
		if member.InstanceID != nil {
			planned.InstanceID = text.Clean(*member.InstanceID)
		}
		plan.Members = append(plan.Members, planned)
	}
	slices.SortFunc(plan.Members, func(a, b PlannedMember) int { return cmp.Compare(a.ID, b.ID) })
	plan.sumUp()
	return plan, takesClaimed
}

func (p *Plan) sumUp() {
	most := p.Members[0].Partitions
	fewest := most
	for _, member := range p.Members {
		p.Partitions += member.Partitions
		most = max(most, member.Partitions)
		fewest = min(fewest, member.Partitions)
		if member.Partitions == 0 {
			p.Idle++
		}
	}
	p.Spread = most - fewest
	p.Usable = float64(p.Partitions) / float64(max(most*len(p.Members), 1))
}

// decodeSubscription returns as much as it can, since some clients cut the metadata
// short after the topics. claimed is nil for a version that cannot list partitions.
func decodeSubscription(encoded []byte) (topics []string, claimed topology.Assignment) {
	var metadata kmsg.ConsumerMemberMetadata
	_ = metadata.ReadFrom(encoded)
	if metadata.Version < 1 {
		return metadata.Topics, nil
	}
	claimed = topology.Assignment{}
	for _, t := range metadata.OwnedPartitions {
		claimed.Add(topology.Ref{Name: t.Topic}, t.Partitions)
	}
	return metadata.Topics, claimed
}

// fairProtocol is assign.Protocol.
const fairProtocol = "kmon-fair"

// isLeftFromConversion reports whether the broker made an assignment, and not kmon's balancer.
// A group whose static members are replaced becomes classic again without a rebalance, and
// keeps that assignment. kmon's leaders encode in version 0, and the broker in a later one.
func isLeftFromConversion(balancer string, assignment []byte) bool {
	return balancer == fairProtocol && len(assignment) >= 2 && binary.BigEndian.Uint16(assignment) > 0
}

func decodeAssignment(encoded []byte) (_ topology.Assignment, ok bool) {
	var decoded kmsg.ConsumerMemberAssignment
	if len(encoded) > 0 && decoded.ReadFrom(encoded) != nil {
		return nil, false
	}
	assigned := topology.Assignment{}
	for _, t := range decoded.Topics {
		assigned.Add(topology.Ref{Name: t.Topic}, t.Partitions)
	}
	return assigned, true
}

package hooks

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/text"
)

// An Assignment is how a settled group's partitions lie on its members.
type Assignment struct {
	Members    []Assignee `json:"members"` // sorted by ID
	Partitions int        `json:"partitions"`
	// Spread is the most partitions on one member minus the fewest.
	Spread int `json:"spread"`
	// Idle is the number of members with no partition.
	Idle int `json:"idle_members"`
	// Usable is the share of the group's capacity in use, from 0 to 1, when its
	// fullest member is saturated and all partitions are equally busy.
	Usable float64 `json:"usable_capacity"`
}

// An Assignee is one member in an Assignment.
type Assignee struct {
	ID         string `json:"id"`
	InstanceID string `json:"instance_id,omitempty"`
	Partitions int    `json:"partitions"`

	// Left encoded, since facts are copied often and a group can be huge.
	subscription, assignment string
}

// Topics returns the topics that the member subscribes to, and its partitions.
func (a Assignee) Topics() (subscribed []string, assigned map[string][]int32) {
	subscribed, _ = decodeSubscription([]byte(a.subscription))
	partitions, _ := decodeAssignment([]byte(a.assignment))
	assigned = make(map[string][]int32, len(partitions))
	for ref, list := range partitions {
		assigned[ref.name] = list
	}
	return subscribed, assigned
}

func (a *Assignment) clone() *Assignment {
	if a == nil {
		return nil
	}
	clone := *a
	clone.Members = slices.Clone(a.Members)
	return &clone
}

// newAssignment reads a leader's plan, or returns nil if it cannot. It also
// reports whether the plan takes a partition from a member that claimed it.
func newAssignment(members []kmsg.JoinGroupResponseMember, plan []kmsg.SyncGroupRequestGroupAssignment) (_ *Assignment, takes bool) {
	if len(members) == 0 {
		return nil, false
	}
	planned := make(map[string][]byte, len(plan))
	for _, p := range plan {
		planned[p.MemberID] = p.MemberAssignment
	}

	a := &Assignment{}
	for _, member := range members {
		assigned, ok := decodeAssignment(planned[member.MemberID])
		if !ok {
			return nil, false
		}
		_, claimed := decodeSubscription(member.ProtocolMetadata)
		takes = takes || claimed.countNotIn(assigned) > 0

		assignee := Assignee{
			ID:           text.Clean(member.MemberID),
			Partitions:   assigned.countNotIn(nil),
			subscription: string(member.ProtocolMetadata),
			assignment:   string(planned[member.MemberID]),
		}
		if member.InstanceID != nil {
			assignee.InstanceID = text.Clean(*member.InstanceID)
		}
		a.Partitions += assignee.Partitions
		if assignee.Partitions == 0 {
			a.Idle++
		}
		a.Members = append(a.Members, assignee)
	}
	slices.SortFunc(a.Members, func(a, b Assignee) int { return cmp.Compare(a.ID, b.ID) })

	byCount := func(a, b Assignee) int { return cmp.Compare(a.Partitions, b.Partitions) }
	most := slices.MaxFunc(a.Members, byCount).Partitions
	a.Spread = most - slices.MinFunc(a.Members, byCount).Partitions
	a.Usable = float64(a.Partitions) / float64(max(most*len(a.Members), 1))
	return a, takes
}

// decodeSubscription returns as much as it can: some clients cut the metadata
// short after the topics. claimed is nil for a version that cannot list partitions.
func decodeSubscription(b []byte) (topics []string, claimed assignment) {
	var metadata kmsg.ConsumerMemberMetadata
	_ = metadata.ReadFrom(b)
	if metadata.Version < 1 {
		return metadata.Topics, nil
	}
	claimed = assignment{}
	for _, t := range metadata.OwnedPartitions {
		claimed.add(topicRef{name: t.Topic}, t.Partitions)
	}
	return metadata.Topics, claimed
}

func decodeAssignment(b []byte) (_ assignment, ok bool) {
	var decoded kmsg.ConsumerMemberAssignment
	if len(b) > 0 && decoded.ReadFrom(b) != nil {
		return nil, false
	}
	a := assignment{}
	for _, t := range decoded.Topics {
		a.add(topicRef{name: t.Topic}, t.Partitions)
	}
	return a, true
}

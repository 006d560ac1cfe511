package hooks

import (
	"example.com/kmon/hooks/internal/membership"
)

// An Assignment is how a classic group's partitions are divided among its members,
// as the group's leader sent it.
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

	encoded membership.Encoded
}

// Topics returns the topics that the member subscribes to, and its partitions.
func (a Assignee) Topics() (subscribed []string, assigned map[string][]int32) {
	return a.encoded.Decode()
}

package rules

import (
	"testing"
	"time"

	"example.com/kmon/assign"
	"example.com/kmon/hooks"
	"example.com/kmon/kmon/health"
)

func TestAssignmentSkewed(t *testing.T) {
	leader := &hooks.Member{Balancer: "range", Assignment: &hooks.Assignment{Members: make([]hooks.Assignee, 2), Partitions: 6, Spread: 2}}
	runClientCases(t, health.AssignmentSkewed, map[string]clientCase{
		"even":           {member: leader, heldFor: grace},
		"briefly uneven": {member: leader, skew: assign.Skew{Uneven: true}, heldFor: grace - time.Second},
		"uneven totals": {
			member:  leader,
			skew:    assign.Skew{Uneven: true},
			heldFor: grace,
			want:    "warning uneven_totals",
			message: `Under the "range" balancer, the members' totals differ by 2 partitions, and could be more even.`,
		},
		"leveled": {member: &hooks.Member{Balancer: assign.Protocol, Assignment: leader.Assignment}, skew: assign.Skew{Uneven: true}, heldFor: grace},
		"Fair is listed already": {
			member:    &hooks.Member{Balancer: "range", Offered: []string{assign.Protocol, "range"}, Assignment: leader.Assignment},
			skew:      assign.Skew{Uneven: true},
			heldFor:   grace,
			want:      "warning uneven_totals",
			notAdvice: "assign.Fair",
		},
		"an uneven topic": {member: leader, skew: assign.Skew{UnevenTopics: []string{"orders"}}, heldFor: grace, want: "info uneven_topic"},
	})
}

func TestPartitionsNotMultiple(t *testing.T) {
	leaderOf := func(size, partitions int) *hooks.Member {
		usable := assign.Size(partitions, size).Usable
		return &hooks.Member{Assignment: &hooks.Assignment{Members: make([]hooks.Assignee, size), Partitions: partitions, Usable: usable}}
	}
	nineOneAndNone := &hooks.Member{
		Balancer:   assign.Protocol,
		Assignment: &hooks.Assignment{Members: make([]hooks.Assignee, 3), Partitions: 10, Spread: 9, Usable: 10.0 / 27},
	}
	runClientCases(t, health.PartitionsNotMultiple, map[string]clientCase{
		"not the leader": {member: &hooks.Member{}, heldFor: grace},
		"a multiple":     {member: leaderOf(3, 6), heldFor: grace},
		"unequal subscriptions": {
			member:               nineOneAndNone,
			unequalSubscriptions: true,
			heldFor:              grace,
			want:                 "info unequal_subscriptions",
			message: "The members subscribe to different topics, which makes their totals differ by 9 partitions, " +
				"so 37% of the members' capacity is usable.",
		},
		"leveled, whatever the subscriptions": {
			member:               nineOneAndNone,
			unequalSubscriptions: true,
			skew:                 assign.Skew{Uneven: true},
			heldFor:              grace,
			want:                 "info uneven_assignment",
			advice:               "on purpose",
		},
		"a remainder": {
			member:  leaderOf(4, 6),
			heldFor: grace,
			want:    "info remainder",
			message: "6 partitions do not divide evenly among 4 members, so 75% of the members' capacity is usable. " +
				"The nearest counts that divide evenly are 3 or 6 members, or 4 or 8 partitions.",
		},
	})
}

func TestBalancerInactive(t *testing.T) {
	offered := []string{assign.Protocol, "range"}
	runClientCases(t, health.BalancerInactive, map[string]clientCase{
		"not listed":          {member: &hooks.Member{Offered: []string{"range"}, Balancer: "range"}, heldFor: grace},
		"chosen":              {member: &hooks.Member{Offered: offered, Balancer: assign.Protocol}, heldFor: grace},
		"the member has left": {member: &hooks.Member{Offered: offered, Balancer: "range", Left: true}, heldFor: grace},
		"another was chosen":  {member: &hooks.Member{Offered: offered, Balancer: "range"}, heldFor: grace, want: "info other_balancer"},
		"it is listed first already": {
			member:  &hooks.Member{Offered: offered, Balancer: "range"},
			heldFor: grace,
			want:    "info other_balancer",
			advice:  "Look for members that do not",
		},
		"it is listed second": {
			member:  &hooks.Member{Offered: []string{"range", assign.Protocol}, Balancer: "range"},
			heldFor: grace,
			want:    "info other_balancer",
			advice:  "to the front",
		},
		"converted":                 {member: &hooks.Member{Offered: offered, Converted: true}, heldFor: grace, want: "info group_converted"},
		"converted, but not listed": {member: &hooks.Member{Offered: []string{"range"}, Converted: true}, heldFor: grace},
		"the broker assigns": {
			member:  &hooks.Member{Offered: offered, Protocol: hooks.ConsumerProtocol},
			heldFor: grace,
			want:    "info server_side_balancer",
		},
		"it overrides ServerSideBalancer": {member: &hooks.Member{Offered: offered, ServerSideBalancer: true}, heldFor: grace, want: "info server_side_off"},
	})
}

package rules

import (
	"slices"

	"example.com/kmon/assign"
	"example.com/kmon/hooks"
)

// A balance is what can be learned of an assignment only by decoding all of it.
type balance struct {
	// skew is zero if one of kmon's own balancers has made the totals even.
	skew assign.Skew
	// unequalSubscriptions is true if a member does not subscribe to a topic that another reads.
	unequalSubscriptions bool
}

// measureBalance takes a group's leader, which has an Assignment.
func measureBalance(leader *hooks.Member) balance {
	group := make([]assign.Member, len(leader.Assignment.Members))
	for i, member := range leader.Assignment.Members {
		group[i].ID = member.ID
		group[i].Topics, group[i].Assigned = member.Topics()
	}
	measured := balance{unequalSubscriptions: subscriptionsDiffer(group)}
	if leader.Balancer != assign.Protocol || leader.Assignment.Spread > 1 {
		measured.skew = assign.Measure(group)
	}
	return measured
}

// subscriptionsDiffer ignores the topics of which nothing is assigned, such as those
// that do not exist.
func subscriptionsDiffer(group []assign.Member) bool {
	subscribers := map[string]int{}
	for _, member := range group {
		for _, topic := range slices.Compact(slices.Sorted(slices.Values(member.Topics))) {
			subscribers[topic]++
		}
	}
	for _, member := range group {
		for topic := range member.Assigned {
			if subscribers[topic] < len(group) {
				return true
			}
		}
	}
	return false
}

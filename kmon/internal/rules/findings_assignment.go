package rules

import (
	"fmt"
	"slices"

	"example.com/kmon/assign"
	"example.com/kmon/hooks"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
)

var _ = clientFindings.Add(clientFinding{
	Code:       health.AssignmentSkewed,
	Rank:       220,
	Severities: []health.Severity{health.Warning, health.Info},
	Wait:       finding.GracePeriod,
	Scope:      members,
	Check:      checkAssignmentSkewed,
	Advice:     adviceToUseFair,
})

const adviceToUseFair = "Use the assign.Fair() balancer, which evens out both the members' totals and each topic."

// adviceOnChoosingFair says what is still to do for a group that has chosen another balancer.
func adviceOnChoosingFair(member *hooks.Member) string {
	switch slices.Index(member.Offered, assign.Protocol) {
	case -1:
		return adviceToUseFair
	case 0:
		return "This client already prefers kmon's balancer. Look for members that do not, such as an older release or a Java consumer."
	default:
		return "Move kmon's balancer to the front of kgo.Balancers, here and on the other members."
	}
}

func checkAssignmentSkewed(c *client) []finding.Condition {
	if c.Member.Balancer == assign.Protocol {
		// kmon's own balancers are uneven only on purpose: for racks, or to level lag.
		return nil
	}
	if c.skew.Uneven {
		return one(finding.Condition{
			Severity: health.Warning,
			Cause:    "uneven_totals",
			Message: fmt.Sprintf("Under the %q balancer, the members' totals differ by %d partitions, and could be more even.",
				c.Member.Balancer, c.Member.Assignment.Spread),
			Advice: adviceOnChoosingFair(c.Member),
		})
	}
	if topics := c.skew.UnevenTopics; len(topics) > 0 {
		return one(finding.Condition{
			Severity: health.Info,
			Cause:    "uneven_topic",
			Message:  describeUnevenTopics(topics),
			Advice:   adviceOnChoosingFair(c.Member),
		})
	}
	return nil
}

func describeUnevenTopics(topics []string) string {
	return fmt.Sprintf("The members' totals are even, but the split is uneven for %d of the topics, such as %q.", len(topics), topics[0])
}

var _ = clientFindings.Add(clientFinding{
	Code:       health.PartitionsNotMultiple,
	Rank:       230,
	Severities: []health.Severity{health.Info},
	Wait:       finding.GracePeriod,
	Scope:      members,
	Check:      checkPartitionsNotMultiple,
	Advice:     "This matters only near full load. In that case, choose a number of members that divides the number of partitions.",
})

// checkPartitionsNotMultiple always gives the share of the real assignment, as the metric
// does. It blames the counts only if the members' totals are as even as the counts allow.
func checkPartitionsNotMultiple(c *client) []finding.Condition {
	assignment := c.Member.Assignment
	if assignment == nil || assignment.Partitions%len(assignment.Members) == 0 {
		return nil
	}
	usable := fmt.Sprintf("so %.0f%% of the members' capacity is usable.", 100*assignment.Usable)
	switch {
	case assignment.Spread <= 1:
		return one(remainderCondition(c, usable))
	case c.unequalSubscriptions && !c.skew.Uneven:
		return one(finding.Condition{
			Cause: "unequal_subscriptions",
			Message: fmt.Sprintf("The members subscribe to different topics, which makes their totals differ by %d partitions, %s",
				assignment.Spread, usable),
			Advice: "No balancer can do better with these subscriptions. If the fullest members fall behind, " +
				"subscribe all members to the same topics, or give each set of topics a group of its own.",
		})
	default:
		return one(finding.Condition{
			Cause: "uneven_assignment",
			Message: fmt.Sprintf("The members' totals differ by %d partitions, where the remainder accounts for only one, %s",
				assignment.Spread, usable),
			Advice: adviceOnUnevenAssignment(c.Member),
		})
	}
}

func remainderCondition(c *client, usable string) finding.Condition {
	size := assign.Size(c.Member.Assignment.Partitions, len(c.Member.Assignment.Members))
	condition := finding.Condition{
		Cause:   "remainder",
		Message: fmt.Sprintf("%d partitions do not divide evenly among %d members, %s", size.Partitions, size.Members, usable),
	}
	if c.unequalSubscriptions {
		// A count that divides promises an even split only if any member can take any partition.
		condition.Advice = "This matters only near full load. The members subscribe to different topics, " +
			"so size each set of topics for the members that read it."
		return condition
	}
	condition.Message += fmt.Sprintf(" The nearest counts that divide evenly are %s members, or %s partitions.",
		eitherCount(size.FewerMembers, size.MoreMembers), eitherCount(size.FewerPartitions, size.MorePartitions))
	return condition
}

func adviceOnUnevenAssignment(member *hooks.Member) string {
	if member.Balancer == assign.Protocol {
		return "Nothing needs to change. Leveling makes the totals uneven on purpose, to follow the members' load."
	}
	return adviceOnChoosingFair(member)
}

// eitherCount offers two counts as alternatives. A count of 0 is left out.
func eitherCount(fewer, more int) string {
	switch {
	case fewer == 0:
		return fmt.Sprint(more)
	case more == 0:
		return fmt.Sprint(fewer)
	default:
		return fmt.Sprintf("%d or %d", fewer, more)
	}
}

var _ = clientFindings.Add(clientFinding{
	Code:       health.BalancerInactive,
	Rank:       240,
	Severities: []health.Severity{health.Info},
	Wait:       finding.GracePeriod,
	Scope:      members,
	Check:      checkBalancerInactive,
	Advice:     "A group uses kmon's balancer once every member lists it first, and only under the classic group protocol.",
})

func checkBalancerInactive(c *client) []finding.Condition {
	member := c.Member
	switch {
	case member.Left || !slices.Contains(member.Offered, assign.Protocol):
		return nil
	case member.Protocol == hooks.ConsumerProtocol:
		return one(finding.Condition{
			Cause:   "server_side_balancer",
			Message: "The client lists kmon's balancer, but the broker assigns this group's partitions.",
			Advice:  "To use kmon's balancer, remove kgo.ServerSideBalancer from every member. Otherwise remove the balancer from kgo.Balancers.",
		})
	case member.Converted:
		return one(finding.Condition{
			Cause: "group_converted",
			Message: "The client lists kmon's balancer, but the broker has assigned this group's partitions itself. " +
				"It converts a group to KIP-848 when one member joins with that protocol.",
			Advice: "Find the members that use kgo.ServerSideBalancer or group.protocol=consumer, and switch them to the classic protocol. " +
				"Once none is left, kmon's balancer runs again at the next rebalance, if the broker's group.consumer.migration.policy allows it.",
		})
	case member.Balancer != "" && member.Balancer != assign.Protocol:
		return one(finding.Condition{
			Cause:   "other_balancer",
			Message: fmt.Sprintf("The client lists kmon's balancer, but the group chose %q.", member.Balancer),
			Advice:  adviceOnChoosingFair(member),
		})
	case member.ServerSideBalancer && member.Offered[0] == assign.Protocol:
		return one(finding.Condition{
			Cause:   "server_side_off",
			Message: "The client lists kmon's balancer first, which has switched ServerSideBalancer off.",
			Advice:  "Remove kgo.ServerSideBalancer, which has no effect here. If the broker is meant to assign, remove kmon's balancer instead.",
		})
	default:
		return nil
	}
}

package level

import (
	"slices"

	"example.com/kmon/assign/internal/group"
)

// In planning, all times are in seconds. A member's finish time is its backlog plus
// the traffic that arrives within the horizon, divided by its speed.
const (
	// horizon is how far ahead a plan looks. A longer one leaves more of the end of
	// a backlog unleveled, and a shorter one moves more partitions.
	horizon = 45
	// finishTolerance is how many times the whole group's finish time a member may
	// take before work is taken from it.
	finishTolerance = 1.1

	// minGainPerMember, times the number of members, is the least gain that is worth
	// a rebalance.
	minGainPerMember = 0.01 * horizon
	// minBacklogPerMember, times the number of members, is the least backlog that
	// the relieved members must have together. Commits trail the work, so a group
	// with less may have caught up already.
	minBacklogPerMember = 1.5

	// maxNonReportingFinish is the finish time that leaves a member about 30 s of
	// backlog when the next rebalance is due.
	maxNonReportingFinish = horizon + 30
	// urgentBacklog is a member's backlog that is worth a move even if no other
	// rebalance can follow for a long time.
	urgentBacklog = 2 * horizon

	// maxMoves bounds the time that planning takes in a large group.
	maxMoves = 5000
)

// A proposal is a new assignment, with what it is expected to gain.
type proposal struct {
	target     group.Plan
	moves      int     // the number of partitions that are taken from their owners
	gain       float64 // the sum of its exchanges' gains
	worthwhile bool    // it gains enough to be worth a rebalance
}

// planLeveling plans moves that bring the members' finish times together. It is pure.
func planLeveling(input planInput, owners group.Plan) proposal {
	anyNonReporting := slices.ContainsFunc(input.members, func(m memberLoad) bool { return m.nonReporting })
	if !anyNonReporting {
		return planMoves(input, owners)
	}
	// Nothing shows that a non-reporting member's polls are short, so a large backlog
	// there rules out further rebalances until it has shrunk. The other members are
	// therefore tried first.
	cautious := planMoves(excludeNonReporting(input), owners)
	if cautious.worthwhile {
		return cautious
	}
	unrestricted := planMoves(input, owners)
	urgent := slices.ContainsFunc(input.members, func(m memberLoad) bool { return m.backlog/m.speed > urgentBacklog })
	if !urgent && overloadsNonReporting(input, owners, unrestricted.target) {
		return cautious
	}
	return unrestricted
}

// excludeNonReporting returns an input in which non-reporting members receive nothing.
func excludeNonReporting(input planInput) planInput {
	input.members = slices.Clone(input.members)
	for i, member := range input.members {
		if member.nonReporting {
			input.members[i].mustNotReceive = true
		}
	}
	return input
}

// overloadsNonReporting reports whether target gives a non-reporting member so
// much more work that it could not be trusted to rejoin in time for the next rebalance.
func overloadsNonReporting(input planInput, owners, target group.Plan) bool {
	before := newDraftPlan(input, owners)
	after := newDraftPlan(input, target)
	for member := range int32(len(input.members)) {
		if !input.members[member].nonReporting {
			continue
		}
		if after.finishTime(member) > max(before.finishTime(member), maxNonReportingFinish) {
			return true
		}
	}
	return false
}

func planMoves(input planInput, owners group.Plan) proposal {
	draft := newDraftPlan(input, owners)
	draft.placeUnowned()
	return draft.relieveLateMembers()
}

// relieveLateMembers repeatedly takes work from the member that would finish last,
// which is called the donor, until no exchange gains more than it costs.
func (d *draftPlan) relieveLateMembers() proposal {
	acceptableFinish := max(horizon, d.toleratedGroupFinish())
	mayDonate := make([]bool, len(d.members))
	for i, member := range d.members {
		mayDonate[i] = member.behind && !member.stalled
	}
	relieved := make([]bool, len(d.members))

	result := proposal{target: d.plan}
	for result.moves < maxMoves {
		donor := d.lastToFinish(func(member int32) bool { return mayDonate[member] })
		if donor == group.Nobody || d.finishTime(donor) <= acceptableFinish {
			break
		}
		best := d.bestExchange(donor)
		if best.netGain <= 0 {
			mayDonate[donor] = false
			continue
		}
		d.move(best.give, best.receiver)
		result.moves++
		if best.take != noPartition {
			d.move(best.take, donor)
			result.moves++
		}
		result.gain += best.gain
		relieved[donor] = true
		// The receiver has the backlog now, and may pass on what it had before.
		mayDonate[best.receiver] = true
	}
	result.worthwhile = result.moves > 0 && d.isWorthRebalance(result.gain, relieved)
	return result
}

// toleratedGroupFinish returns finishTolerance times the finish time that all
// members would have if work could be divided freely. It leaves out stalled members.
func (d *draftPlan) toleratedGroupFinish() float64 {
	var work, speed float64
	for i, member := range d.members {
		if !member.stalled {
			work += d.assigned[i].work
			speed += member.speed
		}
	}
	return finishTolerance * work / speed
}

// isWorthRebalance weighs a plan against a rebalance, which disturbs every member.
func (d *draftPlan) isWorthRebalance(gain float64, relieved []bool) bool {
	var backlog float64
	for i, member := range d.members {
		if relieved[i] {
			backlog += member.backlog / member.speed
		}
	}
	members := float64(len(d.members))
	return gain >= minGainPerMember*members && backlog >= minBacklogPerMember*members
}

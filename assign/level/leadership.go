package level

import (
	"maps"
	"slices"
	"time"

	"example.com/kmon/assign/internal/group"
)

const (
	// coolDown is the least time between two leveling rebalances.
	coolDown = 30 * time.Second
	// staleAfter is how long a measurement stays valid. It outlasts the two rounds
	// of a slow rebalance, during which nothing can be measured.
	staleAfter = 45 * time.Second
)

// leadership is what a member knows as its group's leader. Its methods do no I/O
// and read no clock. Balancer.mu guards it.
type leadership struct {
	rebalanceTimeout time.Duration // the client's; 0 before the first Run

	// joined is the group that this member leads. It is nil while another member
	// leads, and from each JoinGroup request until its response.
	joined     *joinedGroup
	generation int32      // the last generation that this member led; 0 if none
	load       *groupLoad // the latest estimate; nil while it is unknown
	// converted is true from a sync that brought the broker's own assignment until
	// the next join. joined is then nil.
	converted bool

	// target is the assignment by load that is in force, or nil if there is none.
	// Every round keeps to it until the members or topics change. Otherwise the
	// second round of a rebalance would give the revoked partitions back.
	target    group.Plan
	targetFor *joinedGroup // the group that numbers target; never nil if target is set

	// coolDownUntil is the earliest time for the next leveling rebalance. It is
	// zero until this member is elected.
	coolDownUntil time.Time
	// roundRequestedAt is when the leader caused the leveling round that it is
	// waiting for. It is zero if the leader waits for none.
	roundRequestedAt time.Time
	// hadSlowRound is true from a leveling round that took over half the rebalance
	// timeout until the group has caught up.
	hadSlowRound bool

	pendingCheck commitCheck // to run in the next round; empty if there is none
	// uncommitted has the IDs of the members whose revoke leaves polled records
	// uncommitted, according to their own reports or to a commitCheck. Its values
	// are all true, and it may be nil.
	uncommitted map[string]bool
}

// onJoin records that the member is sending JoinGroup from the given generation.
func (l *leadership) onJoin(generation int32) {
	l.converted = false
	switch {
	case l.joined != nil:
		l.joined = nil
		l.generation = generation
	case generation != l.generation:
		// Another member has led since this one did. This one saw neither how its
		// last round ended nor whether the group caught up, so it starts afresh.
		*l = leadership{rebalanceTimeout: l.rebalanceTimeout}
	}
}

// onElected records that a JoinGroup response has made this member the leader.
func (l *leadership) onElected(joined *joinedGroup, now time.Time) {
	l.joined = joined
	present := make(map[string]bool, len(joined.joins))
	for member, join := range joined.joins {
		present[join.MemberID] = true
		if joined.reports[member].Uncommitted {
			l.addUncommitted(join.MemberID)
		}
	}
	l.forgetDeparted(present)
	if l.coolDownUntil.IsZero() {
		l.coolDownUntil = now.Add(coolDown) // The previous leader may just have leveled.
	}
	if !l.roundRequestedAt.IsZero() && now.Sub(l.roundRequestedAt) > l.rebalanceTimeout/2 {
		l.hadSlowRound = true
	}
}

// onAssignedByBroker records that a SyncGroup response has brought an assignment that
// no leader made.
func (l *leadership) onAssignedByBroker() {
	if l.joined != nil {
		// The group is classic again, and this static leader was handed its old assignment.
		return
	}
	*l = leadership{rebalanceTimeout: l.rebalanceTimeout, converted: true}
}

// onLoad records a new estimate of the load, which is nil if the load is unknown.
// It returns the reason not to plan with it, or "" if there is none.
func (l *leadership) onLoad(load *groupLoad) Hold {
	l.load = load
	switch {
	case load == nil:
		return Measuring
	case !load.anyBehind():
		l.hadSlowRound = false
		return CaughtUp
	case l.hadSlowRound:
		return SlowRebalance
	case len(l.uncommitted) > 0:
		return RevokeUncommitted
	case load.at.Before(l.coolDownUntil):
		return CoolingDown
	case !l.canRejoinInTime(slices.Collect(maps.Keys(load.members))):
		return MayTimeOut
	}
	return ""
}

// startLeveling records that the leader is about to start a rebalance toward target.
func (l *leadership) startLeveling(joined *joinedGroup, target group.Plan, now time.Time) {
	l.target = target
	l.targetFor = joined
	l.roundRequestedAt = now
	l.coolDownUntil = now.Add(coolDown)
}

// awaitsRound reports whether a leveling round was requested and may still come.
func (l *leadership) awaitsRound(now time.Time) bool {
	return !l.roundRequestedAt.IsZero() && now.Sub(l.roundRequestedAt) < l.rebalanceTimeout
}

func (l *leadership) addUncommitted(memberID string) {
	if l.uncommitted == nil {
		l.uncommitted = map[string]bool{}
	}
	l.uncommitted[memberID] = true
}

// forgetDeparted removes from l.uncommitted the member IDs that are not present.
// The process that replaces such a member may run corrected code.
func (l *leadership) forgetDeparted(present map[string]bool) {
	maps.DeleteFunc(l.uncommitted, func(memberID string, _ bool) bool { return !present[memberID] })
}

// planRound returns what the present round may assign, or nil if the round should
// be left to Fair.
func (l *leadership) planRound(joined *joinedGroup, generation int32, now time.Time) group.Plan {
	// A gap in the generations means that another member or balancer has assigned since.
	if l.generation != 0 && generation != l.generation+1 {
		l.target = nil
		l.coolDownUntil = now.Add(coolDown)
	}
	isLevelingRound := !l.roundRequestedAt.IsZero()
	l.joined = joined
	l.generation = generation
	l.roundRequestedAt = time.Time{}

	if l.target == nil || !l.targetFor.sameAs(joined) {
		l.target = nil
		l.targetFor = nil
		if !l.mayPlaceByLoad(joined, now) {
			return nil
		}
		l.target = planPlacement(l.load.planInputFor(joined), joined.Owners())
		l.targetFor = joined
	}
	// The members' reports can show dangers that were unknown when the plan was made.
	owners := joined.Owners()
	if len(l.uncommitted) > 0 || joined.movesPausedPartition(owners, l.target) {
		l.target = withoutMoves(l.target, owners)
	}

	plan := slices.Clone(l.target)
	joined.Withhold(plan)
	needsSecondRound := !slices.Equal(plan, l.target)
	if needsSecondRound {
		if isLevelingRound {
			l.roundRequestedAt = now
		}
		l.withholdFromLongPolls(plan, owners, joined)
	}
	return plan
}

// withholdFromLongPolls leaves unowned partitions for the second round, unless
// their new member's polls are known to be bounded. Any other member could take
// such a partition's whole backlog in one poll, and then miss that round.
func (l *leadership) withholdFromLongPolls(plan, owners group.Plan, joined *joinedGroup) {
	for p, member := range plan {
		getsUnowned := member != group.Nobody && owners[p] == group.Nobody
		if getsUnowned && !l.pollsAreBounded(joined.keys[member]) {
			plan[p] = group.Nobody
		}
	}
}

func (l *leadership) pollsAreBounded(member memberKey) bool {
	return l.load != nil && l.load.members[member].pollsBounded
}

// mayPlaceByLoad reports whether to assign by load in a rebalance that leveling
// did not start.
func (l *leadership) mayPlaceByLoad(joined *joinedGroup, now time.Time) bool {
	loadIsKnown := l.load != nil && now.Sub(l.load.at) <= staleAfter
	if !loadIsKnown || !l.load.anyBehind() {
		return false
	}
	// New members get their share by count, which paused partitions would distort.
	if l.load.anyPaused() || slices.ContainsFunc(joined.reports, joinReport.anyPaused) {
		return false
	}
	// The plan can revoke more than Fair would, and so add a round, which must be safe.
	return !l.hadSlowRound && len(l.uncommitted) == 0 && l.canRejoinInTime(joined.keys)
}

// canRejoinInTime reports whether a rebalance is safe for all of these members.
// l.load must not be nil.
func (l *leadership) canRejoinInTime(members []memberKey) bool {
	return l.load.longestRejoin(members) <= safeShareOfTimeout*l.rebalanceTimeout.Seconds()
}

// withoutMoves returns a plan in which owners keep their partitions, and only the
// unowned ones go where target puts them.
func withoutMoves(target, owners group.Plan) group.Plan {
	plan := slices.Clone(target)
	for p, owner := range owners {
		if owner != group.Nobody {
			plan[p] = owner
		}
	}
	return plan
}

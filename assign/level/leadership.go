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
	// staleAfter is how long a measurement counts. It outlasts two slow rounds,
	// during which nothing can be measured.
	staleAfter = 45 * time.Second
)

// leadership is what a member knows as its group's leader. Its methods take the
// time and do no I/O.
type leadership struct {
	rebalanceTimeout time.Duration

	roster     *roster // nil unless this member leads
	generation int32   // the last that it led, or 0
	load       *load   // nil while unknown

	// target is the plan by load that is in force. Every round keeps to it until
	// the roster changes, or the second would hand the partitions back.
	target    group.Plan
	targetFor *roster

	quietUntil time.Time
	roundStart time.Time // of the leveling round that is awaited, if any
	tooSlow    bool      // a leveling round nearly got a member evicted

	check commitCheck // for the round that is awaited
	// uncommitted has the IDs of the members whose revoke leaves polled records
	// uncommitted, according to their reports or to a check.
	uncommitted map[string]bool
}

// join notes that the member asks to leave a generation for the next.
func (l *leadership) join(generation int32) {
	switch {
	case l.roster != nil:
		l.roster = nil
		l.generation = generation
	case generation != l.generation:
		// It has followed since it led, so it saw no end to a round or a backlog.
		*l = leadership{rebalanceTimeout: l.rebalanceTimeout}
	}
}

func (l *leadership) elect(r *roster, now time.Time) {
	l.roster = r
	present := make(map[string]bool, len(r.joined))
	for m, member := range r.joined {
		present[member.MemberID] = true
		if r.reports[m].Uncommitted {
			l.noteUncommitted(member.MemberID)
		}
	}
	l.keepUncommitted(present)
	if l.quietUntil.IsZero() {
		l.quietUntil = now.Add(coolDown) // the last leader may just have leveled
	}
	if !l.roundStart.IsZero() && now.Sub(l.roundStart) > l.rebalanceTimeout/2 {
		l.tooSlow = true
	}
}

// keepUncommitted forgets the members that are gone. The process that replaces one
// may run a mended program.
func (l *leadership) keepUncommitted(present map[string]bool) {
	maps.DeleteFunc(l.uncommitted, func(id string, _ bool) bool { return !present[id] })
}

func (l *leadership) noteUncommitted(memberID string) {
	if l.uncommitted == nil {
		l.uncommitted = map[string]bool{}
	}
	l.uncommitted[memberID] = true
}

func (l *leadership) awaitsRound(now time.Time) bool {
	return !l.roundStart.IsZero() && now.Sub(l.roundStart) < l.rebalanceTimeout
}

// balance returns what a round may hand out, or nil if load has no say in it.
func (l *leadership) balance(r *roster, generation int32, now time.Time) group.Plan {
	if l.generation != 0 && generation != l.generation+1 { // another member or balancer has had a turn
		l.target = nil
		l.quietUntil = now.Add(coolDown)
	}
	leveling := !l.roundStart.IsZero()
	l.roster = r
	l.generation = generation
	l.roundStart = time.Time{}

	if l.target == nil || !l.targetFor.sameAs(r) {
		l.target = nil
		l.targetFor = nil
		if !l.mayPlace(r, now) {
			return nil
		}
		l.target = place(l.load.on(r), r.Owners())
		l.targetFor = r
	}
	// The joins bring news that the plan could not know of.
	owners := r.Owners()
	if len(l.uncommitted) > 0 || r.pausesAMove(owners, l.target) {
		l.target = withoutMoves(l.target, owners)
	}
	plan := slices.Clone(l.target)
	r.Withhold(plan)
	if slices.Equal(plan, l.target) {
		return plan
	}
	if leveling {
		l.roundStart = now
	}
	// A second round follows, which must not find a free partition's backlog in a long poll.
	for p, member := range plan {
		if member != group.Nobody && owners[p] == group.Nobody && !l.pollsAreBounded(r.keys[member]) {
			plan[p] = group.Nobody
		}
	}
	return plan
}

func (l *leadership) pollsAreBounded(member memberKey) bool {
	return l.load != nil && l.load.members[member].bounded
}

// mayPlace reports whether to place by load in a rebalance that leveling did not
// start. That can revoke more than Fair would, and so add a round. It also shares
// partitions out by count, which paused ones would upset.
func (l *leadership) mayPlace(r *roster, now time.Time) bool {
	if l.load == nil || now.Sub(l.load.at) > staleAfter || !l.load.anyBehind() {
		return false
	}
	paused := l.load.anyPaused() || slices.ContainsFunc(r.reports, report.pausesAny)
	return !paused && !l.tooSlow && len(l.uncommitted) == 0 && l.canAnswer(r.keys)
}

func (l *leadership) canAnswer(members []memberKey) bool {
	return l.load.answerTime(members) <= answerShare*l.rebalanceTimeout.Seconds()
}

// withoutMoves keeps of a target only where it puts the partitions that are free.
func withoutMoves(target, owners group.Plan) group.Plan {
	kept := slices.Clone(target)
	for p, owner := range owners {
		if owner != group.Nobody {
			kept[p] = owner
		}
	}
	return kept
}

// observe takes a new load, and returns the reason not to plan with it, if any.
func (l *leadership) observe(measured *load) Hold {
	l.load = measured
	switch {
	case measured == nil:
		return Measuring
	case !measured.anyBehind():
		l.tooSlow = false
		return CaughtUp
	case l.tooSlow:
		return SlowRebalance
	case len(l.uncommitted) > 0:
		return RevokeUncommitted
	case measured.at.Before(l.quietUntil):
		return CoolingDown
	case !l.canAnswer(slices.Collect(maps.Keys(measured.members))):
		return MayTimeOut
	}
	return ""
}

// pursue notes that a rebalance toward target is about to be asked for.
func (l *leadership) pursue(r *roster, target group.Plan, now time.Time) {
	l.target = target
	l.targetFor = r
	l.roundStart = now
	l.quietUntil = now.Add(coolDown)
}

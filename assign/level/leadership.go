package level

import (
	"slices"
	"time"

	"example.com/kmon/internal/group"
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
}

// join notes that the member asks to leave a generation for the next.
func (l *leadership) join(generation int32) {
	switch {
	case l.roster != nil:
		l.roster, l.generation = nil, generation
	case generation != l.generation:
		// It has followed since it led, so it saw no end to a round or a backlog.
		*l = leadership{rebalanceTimeout: l.rebalanceTimeout}
	}
}

func (l *leadership) elect(r *roster, now time.Time) {
	l.roster = r
	if l.quietUntil.IsZero() {
		l.quietUntil = now.Add(coolDown) // the last leader may just have leveled
	}
	if !l.roundStart.IsZero() && now.Sub(l.roundStart) > l.rebalanceTimeout/2 {
		l.tooSlow = true
	}
}

func (l *leadership) awaitsRound(now time.Time) bool {
	return !l.roundStart.IsZero() && now.Sub(l.roundStart) < l.rebalanceTimeout
}

// balance returns what a round may hand out, or nil if load has no say in it.
func (l *leadership) balance(r *roster, generation int32, now time.Time) group.Plan {
	if l.generation != 0 && generation != l.generation+1 { // another member or balancer has had a turn
		l.target, l.quietUntil = nil, now.Add(coolDown)
	}
	leveling := !l.roundStart.IsZero()
	l.roster, l.generation, l.roundStart = r, generation, time.Time{}

	if l.target == nil || !l.targetFor.sameAs(r) {
		l.target, l.targetFor = nil, nil
		if l.load == nil || now.Sub(l.load.at) > staleAfter || !l.load.anyBehind() || l.tooSlow {
			return nil
		}
		l.target, l.targetFor = place(l.load.on(r), r.Owners()), r
	}
	plan := slices.Clone(l.target)
	r.Withhold(plan)
	if leveling && slices.Contains(plan, group.Nobody) {
		l.roundStart = now
	}
	return plan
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
	case measured.at.Before(l.quietUntil):
		return CoolingDown
	}
	return ""
}

// pursue notes that a rebalance toward target is about to be asked for.
func (l *leadership) pursue(r *roster, target group.Plan, now time.Time) {
	l.target, l.targetFor = target, r
	l.roundStart, l.quietUntil = now, now.Add(coolDown)
}

package assign

import "example.com/kmon/assign/internal/group"

// bestPlan returns the plan that meets the goals in order and then moves the
// fewest partitions.
//
// The goals cannot tell apart members with the same subscription and rack, so
// they are solved for such classes of members, which are usually few. That
// leaves each member narrow bounds, within which moves are minimized.
//
// The second cooperative round needs no memory of the first. What members kept
// is part of an optimal plan, so the fewest moves are then none.
func bestPlan(g *group.Group, goals []goal) (group.Plan, error) {
	classes := newClassNetwork(g, group.Racks{})
	for _, goal := range goals {
		if goal == localRacks {
			if !g.Racks.Known() {
				continue
			}
			classes = classes.splitByRack(g)
		}
		if err := classes.optimize(goal); err != nil {
			return nil, err
		}
	}
	owned := g.Owners().ByMember(len(g.Members))
	members := newMemberNetwork(classes)
	if err := members.minimizeMoves(owned); err != nil {
		return nil, err
	}
	return members.place(owned), nil
}

// place turns a solved member network's counts into partitions, using up its
// flows. Each member keeps what it can of its own, then takes from what is left.
func (n *network) place(owned [][]int32) group.Plan {
	plan := make(group.Plan, len(n.pools.of))
	for p := range plan {
		plan[p] = group.Nobody
	}
	n.keepOwned(plan, owned)
	n.assignRest(plan, len(owned))
	return plan
}

// keepOwned lets each member keep as many of its partitions in a pool as it draws
// from that pool, and subtracts those from the draw's flow.
func (n *network) keepOwned(plan group.Plan, owned [][]int32) {
	due := make([]int32, len(n.pools.all)) // by pool; all zero between two members
	for m, partitions := range owned {
		arcs := n.arcsOf(m)
		for i := range arcs {
			if a := &arcs[i]; n.isDraw(a) {
				due[a.From] = a.Flow
			}
		}
		for _, p := range partitions {
			if pool := n.pools.of[p]; due[pool] > 0 {
				plan[p] = int32(m)
				due[pool]--
			}
		}
		for i := range arcs {
			if a := &arcs[i]; n.isDraw(a) {
				a.Flow = due[a.From]
				due[a.From] = 0
			}
		}
	}
}

// assignRest fills the flow that remains in each draw with its pool's lowest
// unassigned partitions.
func (n *network) assignRest(plan group.Plan, members int) {
	next := make([]int32, len(n.pools.all)) // by pool: no partition below this is free
	for i, pool := range n.pools.all {
		next[i] = pool.first
	}
	for m := range members {
		arcs := n.arcsOf(m)
		for i := range arcs {
			a := &arcs[i]
			if !n.isDraw(a) {
				continue
			}
			pool := a.From
			for a.Flow > 0 {
				p := next[pool]
				next[pool]++
				if plan[p] == group.Nobody && n.pools.of[p] == pool {
					plan[p] = int32(m)
					a.Flow--
				}
			}
		}
	}
}

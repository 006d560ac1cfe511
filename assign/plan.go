package assign

import (
	"example.com/kmon/internal/flow"
	"example.com/kmon/internal/group"
)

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
		if err := classes.pursue(goal); err != nil {
			return nil, err
		}
	}
	owned := g.Owners().ByMember(len(g.Members))
	members := newMemberNetwork(classes, owned)
	if err := members.Minimize(); err != nil {
		return nil, err
	}
	return members.place(owned), nil
}

// newMemberNetwork gives each member one copy of its class's arcs, and charges
// for drawing more from a pool than the member owns there.
func newMemberNetwork(classes *classNetwork, owned [][]int32) *network {
	templates := make([][]flow.Arc, len(classes.classes))
	arcs := 0
	for c, class := range classes.classes {
		templates[c] = withoutDeadEnds(classes.arcsOf(c), classes.network)
		arcs += len(templates[c]) * int(class.size)
	}

	n := newNetwork(classes.pools, len(owned), arcs)
	ownedInPool := make([]int32, len(n.pools.all))
	for m, partitions := range owned {
		for _, p := range partitions {
			ownedInPool[n.pools.of[p]]++
		}
		member := n.consumer(m)
		var junction int32
		for _, a := range templates[classes.classOf[m]] {
			a.Copies, a.Cost, a.Flow = 1, flow.Free, 0
			switch {
			case classes.isTotal(&a):
				a.From, a.Flow = member, int64(len(partitions))
			case !classes.isDraw(&a):
				junction = n.AddNode()
				a.From, a.To = junction, member
			case classes.isShare(&a):
				a.To = member
			default:
				a.To = junction
			}
			if n.isDraw(&a) {
				a.Cost, a.Flow = flow.Above(ownedInPool[a.From]), int64(ownedInPool[a.From])
			}
			n.Arcs = append(n.Arcs, a)
		}
		n.endConsumer()
		for _, p := range partitions {
			ownedInPool[n.pools.of[p]] = 0
		}
	}
	return n
}

// withoutDeadEnds compacts one consumer's arcs in place. It drops those that the
// goals closed, and bypasses a junction that has a single pool left.
func withoutDeadEnds(arcs []flow.Arc, n *network) []flow.Arc {
	kept := arcs[:0]
	for len(arcs) > 0 {
		head, start := arcs[0], len(kept)
		if head.Max > 0 {
			kept = append(kept, head)
		}
		for arcs = arcs[1:]; len(arcs) > 0 && n.isJunction(arcs[0].To); arcs = arcs[1:] {
			if head.Max > 0 && arcs[0].Max > 0 {
				kept = append(kept, arcs[0])
			}
		}
		if len(kept) == start+2 {
			share, draw := &kept[start], kept[start+1]
			share.From, share.Min, share.Max = draw.From, max(share.Min, draw.Min), min(share.Max, draw.Max)
			kept = kept[:start+1]
		}
	}
	return kept
}

// place turns a solved member network's counts into partitions, using up its
// flows. Each member keeps what it can of its own, then takes from what is left.
func (n *network) place(owned [][]int32) group.Plan {
	plan := make(group.Plan, len(n.pools.of))
	for p := range plan {
		plan[p] = group.Nobody
	}

	due := make([]int64, len(n.pools.all))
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
				a.Flow, due[a.From] = due[a.From], 0
			}
		}
	}

	next := make([]int32, len(n.pools.all))
	for i, pool := range n.pools.all {
		next[i] = pool.first
	}
	for m := range owned {
		arcs := n.arcsOf(m)
		for i := range arcs {
			for a := &arcs[i]; a.Flow > 0 && n.isDraw(a); next[a.From]++ {
				if p := next[a.From]; plan[p] == group.Nobody && n.pools.of[p] == a.From {
					plan[p] = int32(m)
					a.Flow--
				}
			}
		}
	}
	return plan
}

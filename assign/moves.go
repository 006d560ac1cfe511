package assign

import (
	"slices"

	"example.com/kmon/assign/internal/flow"
)

// newMemberNetwork gives each member one copy of its class's arcs, and deals the
// class's shares round-robin among its members. It uses up classes.
func newMemberNetwork(classes *classNetwork) *network {
	templates := make([][]flow.Arc, len(classes.classes))
	arcs := 0
	for c, class := range classes.classes {
		templates[c] = withoutDeadEnds(classes.arcsOf(c), classes.network)
		arcs += len(templates[c]) * int(class.size)
	}

	n := newNetwork(classes.pools, len(classes.classOf), arcs)
	seated := make([]int32, len(classes.classes))
	for m, c := range classes.classOf {
		member := n.consumer(m)
		totals := seated[c]
		shares := seated[c]
		seated[c]++
		var junction int32
		for _, a := range templates[c] {
			switch {
			case classes.isTotal(&a):
				a.From, a.Flow = member, deal(&a, &totals)
			case !classes.isDraw(&a):
				junction = n.AddNode()
				a.From, a.To, a.Flow = junction, member, deal(&a, &shares)
			case classes.isShare(&a):
				a.To, a.Flow = member, deal(&a, &shares)
			default:
				a.To = junction
				a.Flow = a.Flow / a.Copies
			}
			a.Copies = 1
			a.Cost = flow.Free
			n.Arcs = append(n.Arcs, a)
		}
		n.endConsumer()
	}
	return n
}

// deal hands an arc's flow to its copies in turn. It returns the part of the one
// whose turn comes after wait others, and sets wait for the next arc.
func deal(a *flow.Arc, wait *int32) int32 {
	part := a.Flow / a.Copies
	*wait -= a.Flow % a.Copies
	if *wait < 0 {
		*wait += a.Copies
		part++
	}
	return part
}

// withoutDeadEnds compacts one consumer's arcs in place. It drops those that the
// goals closed, and bypasses a junction that has a single pool left.
func withoutDeadEnds(arcs []flow.Arc, n *network) []flow.Arc {
	kept := arcs[:0]
	for len(arcs) > 0 {
		head := arcs[0]
		start := len(kept)
		if head.Max > 0 {
			kept = append(kept, head)
		}
		for arcs = arcs[1:]; len(arcs) > 0 && n.isJunction(arcs[0].To); arcs = arcs[1:] {
			if head.Max > 0 && arcs[0].Max > 0 {
				kept = append(kept, arcs[0])
			}
		}
		if len(kept) == start+2 {
			share := &kept[start]
			draw := kept[start+1]
			share.From = draw.From
			share.Min = max(share.Min, draw.Min)
			share.Max = min(share.Max, draw.Max)
			kept = kept[:start+1]
		}
	}
	return kept
}

// minimizeMoves solves a member network, charging for each partition that a
// member draws from a pool beyond those it owns there.
func (n *network) minimizeMoves(owned [][]int32) error {
	if !slices.ContainsFunc(owned, func(partitions []int32) bool { return len(partitions) > 0 }) {
		return n.Minimize() // nothing can move, so start from the deal
	}
	ownedInPool := make([]int32, len(n.pools.all))
	for m, partitions := range owned {
		for _, p := range partitions {
			ownedInPool[n.pools.of[p]]++
		}
		arcs := n.arcsOf(m)
		for i := range arcs {
			// Start from what members own, which is usually close.
			switch a := &arcs[i]; {
			case n.isDraw(a):
				a.Cost = flow.Above(ownedInPool[a.From])
				a.Flow = ownedInPool[a.From]
			case n.isTotal(a):
				a.Flow = int32(len(partitions))
			default:
				a.Flow = 0
			}
		}
		for _, p := range partitions {
			ownedInPool[n.pools.of[p]] = 0
		}
	}
	return n.Minimize()
}

package assign

import (
	"slices"

	"example.com/kmon/assign/internal/flow"
)

// newMemberNetwork gives each member one copy of its class's arcs, and divides the
// class's flows round-robin among its members. It overwrites the arcs of classes,
// which must not be used again.
func newMemberNetwork(classes *classNetwork) *network {
	templates := make([][]flow.Arc, len(classes.classes))
	arcs := 0
	for c, class := range classes.classes {
		templates[c] = compactArcs(classes.arcsOf(c), classes.network)
		arcs += len(templates[c]) * int(class.size)
	}

	n := newNetwork(classes.pools, len(classes.classOf), arcs)
	added := make([]int32, len(classes.classes)) // by class: its members that are in n so far
	for m, c := range classes.classOf {
		member := n.consumer(m)
		// The total and the shares each have a round-robin order of their own.
		totalPosition := added[c]
		sharePosition := added[c]
		added[c]++
		var junction int32
		for _, a := range templates[c] {
			switch {
			case classes.isTotal(&a):
				a.From = member
				a.Flow = divideFlow(&a, &totalPosition)
			case !classes.isDraw(&a): // a share that starts at a junction
				junction = n.AddNode()
				a.From = junction
				a.To = member
				a.Flow = divideFlow(&a, &sharePosition)
			case classes.isShare(&a): // a share that starts at a pool
				a.To = member
				a.Flow = divideFlow(&a, &sharePosition)
			default: // a draw into the latest junction
				a.To = junction
				a.Flow /= a.Copies
			}
			a.Copies = 1
			a.Cost = flow.Free
			n.Arcs = append(n.Arcs, a)
		}
		n.endConsumer()
	}
	return n
}

// divideFlow divides an arc's flow round-robin among its copies, and returns the
// part of one of them. *position is how many copies come before that one. It is
// updated so that the next arc continues where this one's remainder ended.
func divideFlow(a *flow.Arc, position *int32) int32 {
	part := a.Flow / a.Copies
	*position -= a.Flow % a.Copies
	if *position < 0 {
		*position += a.Copies
		part++
	}
	return part
}

// compactArcs compacts one consumer's arcs in place. It drops those that the goals
// have limited to no flow, and bypasses a junction that has a single pool left.
func compactArcs(arcs []flow.Arc, n *network) []flow.Arc {
	kept := arcs[:0]
	for len(arcs) > 0 {
		// Each pass takes a total or a share, and the draws that feed it.
		head := arcs[0]
		arcs = arcs[1:]
		start := len(kept)
		if head.Max > 0 {
			kept = append(kept, head)
		}
		for len(arcs) > 0 && n.isJunction(arcs[0].To) {
			if head.Max > 0 && arcs[0].Max > 0 {
				kept = append(kept, arcs[0])
			}
			arcs = arcs[1:]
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
	anyOwned := slices.ContainsFunc(owned, func(partitions []int32) bool { return len(partitions) > 0 })
	if !anyOwned {
		return n.Minimize() // Nothing can move, so the round-robin flows are the best start.
	}
	ownedInPool := make([]int32, len(n.pools.all)) // all zero between two members
	for m, partitions := range owned {
		for _, p := range partitions {
			ownedInPool[n.pools.of[p]]++
		}
		arcs := n.arcsOf(m)
		for i := range arcs {
			// Start from what members own, which is usually close to the optimum.
			a := &arcs[i]
			switch {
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

package assign

import (
	"example.com/kmon/assign/internal/flow"
	"example.com/kmon/assign/internal/group"
)

// A goal is something to minimize that does not depend on who owns what.
type goal int

const (
	evenTotals goal = iota
	evenTopics
	localRacks
)

// A class is the members that have one subscription and one rack.
type class struct {
	subscription int32 // an index of Group.Subscriptions
	rack         int32
	size         int32 // the number of members; 0 where the class serves as a map key
}

// A classNetwork has a consumer for each class, whose arcs have a copy for each
// of its members.
type classNetwork struct {
	*network
	classes []class
	classOf []int // by member: an index of classes
}

func newClassNetwork(g *group.Group, racks group.Racks) *classNetwork {
	ps := newPools(g, racks)
	n := &classNetwork{classOf: make([]int, len(g.Members))}
	numbers := make(map[class]int)
	for m, member := range g.Members {
		key := class{subscription: member.Subscription, rack: racks.OfMember(m)}
		c, ok := numbers[key]
		if !ok {
			c = len(n.classes)
			numbers[key] = c
			n.classes = append(n.classes, key)
		}
		n.classOf[m] = c
		n.classes[c].size++
	}

	n.network = newNetwork(ps, len(n.classes), countArcs(g, ps, n.classes))
	for c, class := range n.classes {
		n.addClass(n.consumer(c), class.size, g.Subscriptions[class.subscription])
	}
	return n
}

// countArcs returns how many arcs addClass adds for all classes, so that they can
// be allocated at once.
func countArcs(g *group.Group, ps *pools, classes []class) int {
	arcs := len(classes)
	for _, class := range classes {
		for _, t := range g.Subscriptions[class.subscription] {
			arcs++
			if draws := ps.topicStart[t+1] - ps.topicStart[t]; draws > 1 {
				arcs += int(draws)
			}
		}
	}
	return arcs
}

func (n *classNetwork) addClass(consumer, size int32, topics []int32) {
	connect := func(from, to int32) {
		n.Arcs = append(n.Arcs, flow.Arc{From: from, To: to, Max: flow.Unbounded, Copies: size})
	}
	connect(consumer, n.sink)
	for _, t := range topics {
		first := n.pools.topicStart[t]
		end := n.pools.topicStart[t+1]
		into := consumer
		if end-first > 1 {
			into = n.AddNode()
			connect(into, consumer)
		}
		for pool := first; pool < end; pool++ {
			connect(pool, into)
		}
	}
	n.endConsumer()
}

// splitByRack returns a network that knows the group's racks and keeps the
// bounds that n has found. It is several times larger, so it is built only
// when a goal needs it.
func (n *classNetwork) splitByRack(g *group.Group) *classNetwork {
	split := newClassNetwork(g, g.Racks)
	wholeOf := make([]int, len(split.classes)) // the class of n that each was split from
	for m, c := range split.classOf {
		wholeOf[c] = n.classOf[m]
	}
	for c, whole := range wholeOf {
		arcs := split.arcsOf(c)
		bounds := n.arcsOf(whole)
		for i := range arcs {
			if a := &arcs[i]; !split.isJunction(a.To) {
				a.Min = bounds[0].Min
				a.Max = bounds[0].Max
				bounds = bounds[1:]
			}
		}
	}
	return split
}

// optimize narrows the network to the assignments that serve a goal best.
func (n *classNetwork) optimize(goal goal) error {
	for c, class := range n.classes {
		arcs := n.arcsOf(c)
		for i := range arcs {
			arcs[i].Cost = n.cost(goal, &arcs[i], class.rack)
		}
	}
	return n.Minimize()
}

func (n *classNetwork) cost(goal goal, a *flow.Arc, rack int32) flow.Cost {
	switch {
	case goal == evenTotals && n.isTotal(a), goal == evenTopics && n.isShare(a):
		return flow.Rising
	case goal == localRacks && n.isDraw(a):
		// A pool with no rack is remote wherever it goes, so it does not affect the choice.
		if from := n.pools.all[a.From].rack; from != group.NoRack && from != rack {
			return flow.Above(0)
		}
	}
	return flow.Free
}

// Package flow solves convex minimum-cost flow problems exactly, one goal after
// another.
//
// The solver is primal-dual. Each node has a price, and the difference in price
// across an arc fixes the window of flows that are cheapest for that arc. A
// flow that meets every supply from inside those windows is optimal, and so is
// every other such flow, and no flow outside them. Narrowing each arc to its
// window therefore leaves the next goal exactly the optima of this one.
package flow

import (
	"errors"
	"math"
)

// Unbounded is the Max of an arc without a limit.
const Unbounded = math.MaxInt32

// ErrInfeasible means that no flow within the arcs' bounds meets the supplies.
var ErrInfeasible = errors.New("no flow meets the supplies")

// Cost says what an arc charges for the flow on it.
type Cost int32

const (
	// Free charges nothing.
	Free Cost = Unbounded
	// Rising charges k for the k-th unit. Among arcs that carry a fixed total,
	// it minimizes the sum of the squares of their flows.
	Rising Cost = -1
)

// Above charges 1 for each unit beyond the first free ones.
func Above(free int32) Cost { return Cost(max(free, 0)) }

// of returns the charge for the k-th unit.
func (c Cost) of(k int64) int64 {
	switch {
	case c == Rising:
		return k
	case k > int64(c):
		return 1
	}
	return 0
}

// An Arc stands for Copies identical arcs side by side. Min, Max and Cost apply
// to each copy; Flow is the sum over all of them.
type Arc struct {
	From, To int32
	Min, Max int32
	Copies   int32
	Cost     Cost
	Flow     int32
}

// window returns the least and the greatest flow that are cheapest for one copy
// when the price at From exceeds the price at To by tension.
func (a *Arc) window(tension int64) (lo, hi int64) {
	switch {
	case a.Cost == Rising:
		lo = tension - 1
		hi = tension
	case tension < 0:
		lo = 0
		hi = 0
	case tension == 0:
		lo = 0
		hi = int64(a.Cost)
	case tension == 1:
		lo = int64(a.Cost)
		hi = Unbounded
	default:
		lo = Unbounded
		hi = Unbounded
	}
	least := int64(a.Min)
	most := int64(a.Max)
	return min(max(lo, least), most), min(max(hi, least), most)
}

// A Network is a flow problem. Nodes are the indexes of Supply, whose total must
// fit well within an int32.
type Network struct {
	// Supply is what enters the network at each node; negative where it leaves.
	Supply []int64
	Arcs   []Arc
}

// AddNode adds a node with no supply and returns it.
func (n *Network) AddNode() int32 {
	n.Supply = append(n.Supply, 0)
	return int32(len(n.Supply) - 1)
}

// Minimize sets each arc's Flow so that the total cost is least, then narrows
// each arc's Min and Max so that only flows of that cost remain. Change the
// costs and call it again to break the ties by another goal.
//
// It starts from the flows it finds, so a good guess saves time.
func (n *Network) Minimize() error {
	s := newSolver(n)
	s.priceNodes()
	for {
		stuck := s.route()
		if len(stuck) == 0 {
			break
		}
		if !s.priceCut(stuck) {
			return ErrInfeasible
		}
		s.priceByDistance()
	}
	for _, excess := range s.excess {
		if excess != 0 {
			return ErrInfeasible
		}
	}
	for i := range n.Arcs {
		a := &n.Arcs[i]
		lo, hi := a.window(s.tension(a))
		a.Min = int32(lo)
		a.Max = int32(hi)
	}
	return nil
}

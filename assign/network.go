package assign

import (
	"example.com/kmon/assign/internal/flow"
	"example.com/kmon/assign/internal/group"
)

// A pool is the partitions of one topic that are led from one rack. Only their
// owners tell them apart.
type pool struct {
	rack  int32
	first int32 // its lowest partition
	size  int32 // at least 1
}

// pools divides all of a group's partitions into pools.
type pools struct {
	all        []pool  // in order of topic
	of         []int32 // each partition's pool
	topicStart []int32 // where each topic's pools start, and where the last end
}

func newPools(g *group.Group, racks group.Racks) *pools {
	ps := &pools{of: make([]int32, g.Partitions()), topicStart: make([]int32, 1, len(g.Topics)+1)}
	// Racks are numbered from those of members, so there is at most one for each.
	latest := make([]int32, len(g.Members)+1) // by rack: one past its latest pool
	for t, topic := range g.Topics {
		for p := topic.First; p < topic.End; p++ {
			rack := racks.OfPartition(p)
			if latest[rack] <= ps.topicStart[t] {
				ps.all = append(ps.all, pool{rack: rack, first: p})
				latest[rack] = int32(len(ps.all))
			}
			ps.of[p] = latest[rack] - 1
			ps.all[ps.of[p]].size++
		}
		ps.topicStart = append(ps.topicStart, int32(len(ps.all)))
	}
	return ps
}

// A network carries partitions from pools to consumers, which are members or
// whole classes of them:
//
//	pool --draw--> junction --share--> consumer --total--> sink
//
// A consumer has a junction for each topic that it reads. Where one pool would
// feed it there is none, and a single arc is both the draw and the share.
//
// Nodes are numbered pools first, then the sink, consumers and junctions. A
// consumer's arcs lie together, with each share just before its draws.
type network struct {
	flow.Network
	pools         *pools
	sink          int32 // a node; all below it are pools
	firstJunction int32 // a node; all from it on are junctions
	arcStart      []int // where each consumer's arcs start, and where the last end
}

func newNetwork(ps *pools, consumers, arcs int) *network {
	n := &network{pools: ps, sink: int32(len(ps.all)), arcStart: make([]int, 1, consumers+1)}
	n.firstJunction = n.consumer(consumers)
	n.Supply = make([]int64, n.firstJunction)
	n.Arcs = make([]flow.Arc, 0, arcs)
	for i, pool := range ps.all {
		n.Supply[i] = int64(pool.size)
	}
	n.Supply[n.sink] = -int64(len(ps.of))
	return n
}

func (n *network) consumer(i int) int32 { return n.sink + 1 + int32(i) }

// endConsumer marks the arcs added since the last call as the next consumer's.
func (n *network) endConsumer() { n.arcStart = append(n.arcStart, len(n.Arcs)) }

func (n *network) arcsOf(i int) []flow.Arc { return n.Arcs[n.arcStart[i]:n.arcStart[i+1]] }

func (n *network) isJunction(node int32) bool { return node >= n.firstJunction }
func (n *network) isDraw(a *flow.Arc) bool    { return a.From < n.sink }
func (n *network) isShare(a *flow.Arc) bool   { return a.To > n.sink && !n.isJunction(a.To) }
func (n *network) isTotal(a *flow.Arc) bool   { return a.To == n.sink }

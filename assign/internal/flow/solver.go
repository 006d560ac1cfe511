package flow

// An edge is one direction of an arc: twice the arc's index, plus 1 if it runs
// against the arc.
type edge int32

func (e edge) backward() bool { return e&1 == 1 }
func (e edge) reverse() edge  { return e ^ 1 }

// solver is the state of one Minimize. Every arc's flow stays inside its window
// throughout; what is still wrong shows as excess at the nodes.
type solver struct {
	arcs   []Arc
	price  []int64
	excess []int64 // supply plus inflow minus outflow

	edges []edge  // by the node they leave; arcs with no freedom have none
	first []int32 // where each node's edges start

	depth []int32 // distance from the nearest excess, or unreached
	next  []int32 // each node's first edge that may still lead to a deficit
	queue []int32

	cut      []edge
	distance []int64 // in price, from the nearest excess
}

func newSolver(n *Network) *solver {
	nodes := len(n.Supply)
	s := &solver{
		arcs:   n.Arcs,
		price:  make([]int64, nodes),
		excess: make([]int64, nodes),
		first:  make([]int32, nodes+1),
		depth:  make([]int32, nodes),
		next:   make([]int32, nodes),
		queue:  make([]int32, 0, nodes),

		distance: make([]int64, nodes),
	}
	copy(s.excess, n.Supply)
	for i := range s.arcs {
		a := &s.arcs[i]
		s.excess[a.From] -= int64(a.Flow)
		s.excess[a.To] += int64(a.Flow)
		s.fit(a)
		if a.Min < a.Max {
			s.first[a.From+1]++
			s.first[a.To+1]++
		}
	}
	for v := range nodes {
		s.first[v+1] += s.first[v]
	}
	s.edges = make([]edge, s.first[nodes])
	copy(s.next, s.first)
	for i := range s.arcs {
		if a := &s.arcs[i]; a.Min < a.Max {
			s.edges[s.next[a.From]] = edge(2 * i)
			s.next[a.From]++
			s.edges[s.next[a.To]] = edge(2 * i).reverse()
			s.next[a.To]++
		}
	}
	return s
}

func (s *solver) leaving(v int32) []edge { return s.edges[s.first[v]:s.first[v+1]] }

func (s *solver) arc(e edge) *Arc { return &s.arcs[e>>1] }

// head returns the node that e leads to.
func (s *solver) head(e edge) int32 {
	if e.backward() {
		return s.arc(e).From
	}
	return s.arc(e).To
}

func (s *solver) tension(a *Arc) int64 { return s.price[a.From] - s.price[a.To] }

// room returns how much more e could carry if the node it leaves were dearer by rise.
func (s *solver) room(e edge, rise int64) int64 {
	a := s.arc(e)
	if e.backward() {
		lo, _ := a.window(s.tension(a) - rise)
		return int64(a.Flow) - lo*int64(a.Copies)
	}
	_, hi := a.window(s.tension(a) + rise)
	return hi*int64(a.Copies) - int64(a.Flow)
}

// fit moves a's flow to the nearest value inside its window.
func (s *solver) fit(a *Arc) {
	lo, hi := a.window(s.tension(a))
	flow := int64(a.Flow)
	copies := int64(a.Copies)
	if change := min(max(flow, lo*copies), hi*copies) - flow; change != 0 {
		a.Flow += int32(change)
		s.excess[a.From] -= change
		s.excess[a.To] += change
	}
}

package flow

const (
	// Sweeps gain less and less, and priceCut finishes from any prices.
	maxSweeps = 4
	// No price of a feasible network needs to rise this far.
	maxRise = 1 << 40
)

// priceNodes reprices each node alone until its own arcs could balance it. That
// comes close to the final prices for much less than a round of routing each.
func (s *solver) priceNodes() {
	for range maxSweeps {
		changed := false
		for v := range int32(len(s.price)) {
			changed = s.priceNode(v) || changed
		}
		if !changed {
			return
		}
	}
}

func (s *solver) priceNode(v int32) (changed bool) {
	edges := s.leaving(v)
	direction := int64(1)
	if s.excess[v] < 0 {
		// Lowering a price is raising all the others.
		s.cut = s.cut[:0]
		for _, e := range edges {
			s.cut = append(s.cut, e.reverse())
		}
		edges = s.cut
		direction = -1
	}
	rise, ok := s.leastRise(edges, direction*s.excess[v])
	if !ok || rise == 0 {
		return false
	}
	s.price[v] += direction * rise
	s.refit(edges)
	return true
}

// priceCut raises the stuck nodes together until their excess fits through the
// edges that leave them. It reports whether any price would do.
func (s *solver) priceCut(stuck []int32) bool {
	var excess int64
	s.cut = s.cut[:0]
	for _, v := range stuck {
		excess += s.excess[v]
		for _, e := range s.leaving(v) {
			if s.depth[s.head(e)] == unreached {
				s.cut = append(s.cut, e)
			}
		}
	}
	rise, ok := s.leastRise(s.cut, excess)
	if !ok || rise == 0 {
		return false
	}
	for _, v := range stuck {
		s.price[v] += rise
	}
	s.refit(s.cut)
	return true
}

// leastRise returns the least rise in price that gives edges room for amount.
func (s *solver) leastRise(edges []edge, amount int64) (rise int64, ok bool) {
	tooLow := int64(-1)
	enough := int64(0)
	for !s.hasRoom(edges, enough, amount) {
		if enough > maxRise {
			return 0, false
		}
		tooLow = enough
		enough = 2*enough + 1
	}
	for enough-tooLow > 1 {
		if middle := (tooLow + enough) / 2; s.hasRoom(edges, middle, amount) {
			enough = middle
		} else {
			tooLow = middle
		}
	}
	return enough, true
}

func (s *solver) hasRoom(edges []edge, rise, amount int64) bool {
	for i := 0; i < len(edges) && amount > 0; i++ {
		amount -= s.room(edges[i], rise)
	}
	return amount <= 0
}

func (s *solver) refit(edges []edge) {
	for _, e := range edges {
		s.fit(s.arc(e))
	}
}

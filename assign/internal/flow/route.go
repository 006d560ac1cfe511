package flow

const unreached = -1

// route carries as much excess to deficits as the present prices allow, by
// Dinic's method. It returns the nodes that the remaining excess can reach.
func (s *solver) route() (stuck []int32) {
	for {
		sources, foundDeficit := s.search()
		if !foundDeficit {
			return s.queue
		}
		copy(s.next, s.first)
		for _, v := range s.queue[:sources] {
			s.excess[v] -= s.push(v, s.excess[v])
		}
	}
}

// search sets each node's depth and queues the nodes it reaches, those with
// excess first.
func (s *solver) search() (sources int, foundDeficit bool) {
	s.queue = s.queue[:0]
	deficits := 0
	for v, excess := range s.excess {
		s.depth[v] = unreached
		if excess > 0 {
			s.depth[v] = 0
			s.queue = append(s.queue, int32(v))
		} else if excess < 0 {
			deficits++
		}
	}
	sources = len(s.queue)
	for i := 0; i < len(s.queue) && deficits > 0; i++ {
		v := s.queue[i]
		for _, e := range s.leaving(v) {
			w := s.head(e)
			if s.depth[w] != unreached || s.room(e, 0) == 0 {
				continue
			}
			s.depth[w] = s.depth[v] + 1
			s.queue = append(s.queue, w)
			if s.excess[w] < 0 {
				foundDeficit = true
				deficits--
			}
		}
	}
	return sources, foundDeficit
}

// push offers an amount to v and the nodes below it, and returns what their
// deficits took.
func (s *solver) push(v int32, offer int64) (taken int64) {
	if s.excess[v] < 0 {
		taken = min(offer, -s.excess[v])
		s.excess[v] += taken
	}
	for taken < offer && s.next[v] < s.first[v+1] {
		e := s.edges[s.next[v]]
		if w := s.head(e); s.depth[w] == s.depth[v]+1 {
			if room := s.room(e, 0); room > 0 {
				sent := s.push(w, min(offer-taken, room))
				taken += sent
				if e.backward() {
					sent = -sent
				}
				s.arc(e).Flow += int32(sent)
			}
		}
		if taken < offer {
			s.next[v]++
		}
	}
	if taken < offer {
		s.depth[v] = unreached // a dead end until the next search
	}
	return taken
}

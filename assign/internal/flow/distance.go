package flow

import "math"

const far = math.MaxInt64

// priceByDistance opens a path to every deficit at once, by Dijkstra's method,
// and disturbs no flow. Where prices must climb along a chain of nodes it raises
// every link together, which priceCut would do one link at a time.
func (s *solver) priceByDistance() {
	var frontier frontier
	deficits := 0
	for v, excess := range s.excess {
		s.distance[v] = far
		if excess > 0 {
			s.distance[v] = 0
			frontier.push(visit{node: int32(v)})
		} else if excess < 0 {
			deficits++
		}
	}

	var reach int64
	for deficits > 0 && len(frontier) > 0 {
		at := frontier.pop()
		if at.distance > s.distance[at.node] {
			continue
		}
		reach = at.distance
		if s.excess[at.node] < 0 {
			deficits--
		}
		for _, e := range s.leaving(at.node) {
			w := s.head(e)
			if s.distance[w] <= reach {
				continue
			}
			if rise, ok := s.riseToOpen(e); ok && reach+rise < s.distance[w] {
				s.distance[w] = reach + rise
				frontier.push(visit{distance: reach + rise, node: w})
			}
		}
	}
	for v, distance := range s.distance {
		s.price[v] += max(reach-distance, 0)
	}
}

// riseToOpen returns the least rise in price that gives e room, if any does.
func (s *solver) riseToOpen(e edge) (rise int64, ok bool) {
	a := s.arc(e)
	flow := int64(a.Flow)
	copies := int64(a.Copies)
	if e.backward() {
		lastUnit := (flow + copies - 1) / copies
		return s.tension(a) - a.Cost.of(lastUnit), lastUnit > int64(a.Min)
	}
	nextUnit := flow/copies + 1
	return a.Cost.of(nextUnit) - s.tension(a), nextUnit <= int64(a.Max)
}

type visit struct {
	distance int64
	node     int32
}

// frontier is a binary heap with the nearest visit on top. container/heap would
// allocate for each.
type frontier []visit

func (f *frontier) push(v visit) {
	heap := append(*f, v)
	for i := len(heap) - 1; i > 0 && heap[i].distance < heap[(i-1)/2].distance; i = (i - 1) / 2 {
		heap[i], heap[(i-1)/2] = heap[(i-1)/2], heap[i]
	}
	*f = heap
}

func (f *frontier) pop() visit {
	heap := *f
	last := len(*f) - 1
	top := heap[0]
	heap[0] = heap[last]
	heap = heap[:last]
	i := 0
	for child := 1; child < last; child = 2*i + 1 {
		if child+1 < last && heap[child+1].distance < heap[child].distance {
			child++
		}
		if heap[i].distance <= heap[child].distance {
			break
		}
		heap[i], heap[child] = heap[child], heap[i]
		i = child
	}
	*f = heap
	return top
}

package metrics

import (
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
)

// A Count is one series of a counter. It outlives the client that it is about,
// and the next client of that name on the provider carries on with it.
type Count struct {
	atomic.Int64
	series *Series
}

type counts struct {
	all      []*Count
	bySeries map[attribute.Distinct]*Count
}

// Count returns the counter's series, which starts at 0. It takes a lock, so
// callers on a hot path keep the result.
func (m *Meter) Count(counter Counter, s *Series) *Count {
	m.set.mu.Lock()
	defer m.set.mu.Unlock()
	cs := &m.set.observed[counter.Def].counts
	if cs.bySeries == nil {
		cs.bySeries = map[attribute.Distinct]*Count{}
	}
	s = place(s, cs.bySeries)
	c := cs.bySeries[s.identity()]
	if c == nil {
		c = &Count{series: s}
		cs.bySeries[s.identity()] = c
		cs.all = append(cs.all, c)
	}
	return c
}

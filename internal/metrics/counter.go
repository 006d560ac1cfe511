package metrics

import "sync/atomic"

// A Count is one series of a counter. It outlives the client that it is about,
// and the next client of that name on the provider carries on with it.
type Count struct {
	value atomic.Int64
	// target takes all counts once it is certain that this Count will never be exported.
	target atomic.Pointer[Count]
}

// Count returns the counter's series, which starts at 0. It takes a lock, so
// callers on a hot path keep the result.
func (m *Meter) Count(counter Counter, s *Series) *Count { return &m.find(counter.Def, s).count }

// Add increases the count.
func (c *Count) Add(n int64) {
	c.value.Add(n)
	if target := c.target.Load(); target != nil {
		c.moveTo(target)
	}
}

// Load returns the count of a series that names no client. Any other may have been moved.
func (c *Count) Load() int64 { return c.value.Load() }

func (c *Count) moveTo(other *Count) { other.value.Add(c.value.Swap(0)) }

// forwardTo moves what has been counted, and all that will be. An Add that does not see the
// target has added before it was set, so nothing is left behind.
func (c *Count) forwardTo(target *Count) {
	c.target.Store(target)
	c.moveTo(target)
}

package metrics

import "sync"

// Clients is the open clients on a provider. It names them, and decides which of them get
// series of their own in counters and histograms.
type Clients struct {
	names      Names
	counters   *registry
	histograms *registry
}

func newClients() *Clients {
	return &Clients{counters: newRegistry(counterLimits), histograms: newRegistry(histogramLimits)}
}

// Claim names a client as [Names.Claim] does. The client counts as open until release.
func (c *Clients) Claim(want string) (name string, release func()) {
	name, releaseName := c.names.Claim(want)
	c.counters.open(name)
	c.histograms.open(name)
	return name, sync.OnceFunc(func() {
		c.counters.close(name)
		c.histograms.close(name)
		releaseName()
	})
}

// Review gives a client the histogram series that it has become old enough for. The client
// calls it now and then, because a provider that keeps only histograms never calls kmon.
func (c *Clients) Review(name string) { c.histograms.review(name) }

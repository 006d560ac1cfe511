package metrics

import (
	"sync/atomic"

	"go.opentelemetry.io/otel/metric"

	"example.com/kmon/internal/task"
	"example.com/kmon/internal/text"
)

// A Meter is how one part of kmon, such as a Tracker, exports. Parts of the same
// kind on one provider share their instruments, counters and series limits.
type Meter struct {
	scope   *scope
	set     *instrumentSet
	collect atomic.Pointer[func(*Collection)]
	cluster atomic.Pointer[claim] // nil before NameCluster and after Stop
}

type claim struct {
	name    string
	isGiven bool
	release func()
}

// NewMeter creates the part's instruments, unless the provider has them already.
// If collect is not nil, it calls [Meter.Start] with it.
func NewMeter(provider metric.MeterProvider, part *Part, collect func(*Collection)) (*Meter, error) {
	scope := scopeOf(provider)
	set, err := scope.instrumentSet(part)
	if err != nil {
		return nil, err
	}
	m := &Meter{scope: scope, set: set}
	if collect != nil {
		m.Start(collect)
	}
	return m, nil
}

// Start has collect called at each collection, before the counters are read. It
// must not block. The provider holds on to it until Stop.
func (m *Meter) Start(collect func(*Collection)) {
	m.collect.Store(&collect)
	m.set.add(m)
}

// Stop ends the calls to collect, and leaves nothing of the Meter on the provider.
// Counters go on being exported.
func (m *Meter) Stop() {
	m.collect.Store(nil)
	m.set.remove(m)
	if c := m.cluster.Swap(nil); c != nil {
		c.release()
	}
}

// NameCluster returns the name that the user has given, unless that is empty. Then it returns
// byDefault, with a suffix if another open part of this kind on the provider has that name.
// The name is held until Stop. It is called at most once, before Start.
func (m *Meter) NameCluster(given, byDefault string) string {
	c := &claim{name: text.Clean(given), isGiven: given != ""}
	if c.isGiven {
		c.release = m.set.clusters.Share(c.name)
	} else {
		c.name, c.release = m.set.clusters.Claim(text.Clean(byDefault))
	}
	m.cluster.Store(c)
	return c.name
}

// HasGivenName reports whether the Meter holds a cluster name that the user has given.
func (m *Meter) HasGivenName() bool {
	if m == nil {
		return false
	}
	c := m.cluster.Load()
	return c != nil && c.isGiven
}

// ClusterName returns the name that the Meter holds, or "" if it is nil or holds none.
func (m *Meter) ClusterName() string {
	if m == nil {
		return ""
	}
	if c := m.cluster.Load(); c != nil {
		return c.name
	}
	return ""
}

// Clients returns the open clients on the provider.
func (m *Meter) Clients() *Clients { return m.scope.clients }

func (m *Meter) find(def *Def, s *Series) *entry {
	f := m.set.families[def]
	return f.registry.find(f, s)
}

// gather keeps one part's panic from the values of the others.
func (m *Meter) gather(c *Collection) {
	defer task.Recover("collecting metrics")
	if collect := m.collect.Load(); collect != nil {
		(*collect)(c)
	}
}

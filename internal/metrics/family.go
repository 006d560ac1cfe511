package metrics

import (
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

// A family is the series of one counter or histogram. Its registry's lock guards it.
type family struct {
	*Def
	registry  *registry
	histogram metric.Float64Histogram // nil for a counter

	entries map[attribute.Distinct]*entry // those that are exported
	all     []*entry                      // the same; only ever appended to
	waiting map[attribute.Distinct]*entry // those that open clients have been refused so far
	folded  distinctSeries                // those that have been measured in a coarser one
}

// An entry is one series of a family, which uses either its count or its timer.
type entry struct {
	count Count
	timer Timer

	family   *family
	series   *Series
	wanted   *Series // what was asked for, which differs if the family was full
	isHeld   bool    // an open client has asked for it
	fallback *entry  // nil unless it has been measured in another
}

func newFamily(def *Def, r *registry) *family {
	return &family{Def: def, registry: r, entries: map[attribute.Distinct]*entry{}, waiting: map[attribute.Distinct]*entry{}}
}

// size returns how many series Prometheus makes of each of the family's.
func (f *family) size() int {
	if f.Kind == KindHistogram {
		const infinityCountAndSum = 3
		return len(f.Buckets) + infinityCountAndSum
	}
	return 1
}

// newEntry returns an entry that is not exported yet.
func (f *family) newEntry(s, wanted *Series) *entry {
	e := &entry{family: f, series: s, wanted: wanted}
	if f.Kind == KindHistogram {
		e.timer.histogram = f.histogram
		e.timer.series = new(Series)
	}
	return e
}

func (f *family) add(e *entry) {
	if f.Kind == KindHistogram {
		e.timer.setSeries(e.series)
	}
	if f.waiting[e.series.identity()] == e {
		delete(f.waiting, e.series.identity())
	}
	f.entries[e.series.identity()] = e
	f.all = append(f.all, e)
}

// mergeInto ends an entry's waiting. All that it measures from now on goes to the other.
func (e *entry) mergeInto(other *entry) {
	delete(e.family.waiting, e.series.identity())
	if e.family.Kind == KindHistogram {
		e.timer.setSeries(other.series)
	} else {
		e.count.forwardTo(&other.count)
	}
}

func (f *family) entryOrNew(s *Series) *entry {
	if f.entries[s.identity()] == nil {
		f.add(f.newEntry(s, s))
	}
	return f.entries[s.identity()]
}

// read returns the entries that are exported, and how many series have been folded.
func (f *family) read() (entries []*entry, folded int) {
	f.registry.mu.Lock()
	defer f.registry.mu.Unlock()
	return f.all, f.folded.count()
}

package metrics

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"go.opentelemetry.io/otel/metric"

	"example.com/kmon/internal/task"
)

// An instrumentSet is the instruments of one kind of part on one provider.
//
// Its callback is never unregistered: the provider's last collection usually
// comes after kmon has closed, and a counter that vanished would seem to fall.
type instrumentSet struct {
	scope    *scope           // keeps it alive for as long as the provider holds the callback
	defs     []*Def           // those of the part itself
	families map[*Def]*family // of the counters and histograms
	observed map[*Def]*instrument
	clusters Names // those of the open parts

	mu      sync.Mutex
	started []*Meter // replaced, never changed
}

type instrument struct {
	*Def
	whole      metric.Int64Observable // one of these two is set
	fractional metric.Float64Observable
	lastPoints atomic.Int64 // sizes the next collection
	// incumbents is nil unless the last collection had too many points. The map is replaced, never changed.
	incumbents atomic.Pointer[peaks]
}

func newInstrumentSet(s *scope, part *Part) (*instrumentSet, error) {
	set := &instrumentSet{scope: s, defs: part.defs, families: map[*Def]*family{}, observed: map[*Def]*instrument{}}
	var observables []metric.Observable
	for _, def := range part.exported() {
		observable, err := set.create(s.meter, def)
		if err != nil {
			return nil, fmt.Errorf("creating %s: %w", def.Name, err)
		}
		if observable != nil {
			observables = append(observables, observable)
		}
	}
	if _, err := s.meter.RegisterCallback(set.observe, observables...); err != nil {
		return nil, fmt.Errorf("registering the metric callback: %w", err)
	}
	return set, nil
}

func (set *instrumentSet) create(meter metric.Meter, def *Def) (_ metric.Observable, err error) {
	unit := metric.WithUnit(def.Unit)
	description := metric.WithDescription(def.Description)
	if def.Kind == KindHistogram {
		f := newFamily(def, set.scope.clients.histograms)
		f.histogram, err = meter.Float64Histogram(def.Name, unit, description, metric.WithExplicitBucketBoundaries(def.Buckets...))
		set.families[def] = f
		return nil, err
	}
	in := &instrument{Def: def}
	set.observed[def] = in
	switch {
	case def.Kind == KindCounter:
		set.families[def] = newFamily(def, set.scope.clients.counters)
		in.whole, err = meter.Int64ObservableCounter(def.Name, unit, description)
	case def.Kind == KindUpDownCounter:
		in.whole, err = meter.Int64ObservableUpDownCounter(def.Name, unit, description)
	case def.Unit == "s" || def.Unit == "{share}":
		in.fractional, err = meter.Float64ObservableGauge(def.Name, unit, description)
		return in.fractional, err
	default:
		in.whole, err = meter.Int64ObservableGauge(def.Name, unit, description)
	}
	return in.whole, err
}

func (set *instrumentSet) add(m *Meter) {
	set.mu.Lock()
	defer set.mu.Unlock()
	if !slices.Contains(set.started, m) {
		set.started = append(slices.Clip(set.started), m)
	}
}

func (set *instrumentSet) remove(m *Meter) {
	set.mu.Lock()
	defer set.mu.Unlock()
	if i := slices.Index(set.started, m); i >= 0 {
		set.started = slices.Concat(set.started[:i], set.started[i+1:])
	}
}

// observe never fails, since one error makes a periodic reader skip the
// application's whole export.
func (set *instrumentSet) observe(_ context.Context, o metric.Observer) error {
	defer task.Recover("collecting metrics")
	set.mu.Lock()
	started := set.started
	set.mu.Unlock()

	c := Collection{points: make([][]point, len(set.defs)), folded: make([]int, len(set.defs)), set: set}
	// This comes first, because a part that stops during the collection gives up its name.
	overlap := shareACluster(started)
	for _, m := range started {
		m.gather(&c)
		c.part++
	}
	set.scope.clients.counters.settleCounts()
	for i, def := range set.defs {
		folded := c.folded[i]
		if f := set.families[def]; f != nil {
			folded += set.observeFamily(o, f)
		} else {
			in := set.observed[def]
			points := c.points[i]
			in.lastPoints.Store(int64(len(points)))
			if overlap {
				points = in.withoutRepeats(points)
			}
			folded += in.export(o, points, len(started) > 1)
		}
		if folded > 0 {
			o.ObserveInt64(set.observed[SeriesFolded.Def].whole, int64(folded), metric.WithAttributes(KeyMetric.String(def.Name)))
		}
	}
	return nil
}

// observeFamily exports a counter's series. A histogram's are in the SDK already.
func (set *instrumentSet) observeFamily(o metric.Observer, f *family) (folded int) {
	entries, folded := f.read()
	if f.Kind == KindCounter {
		counter := set.observed[f.Def].whole
		for _, e := range entries {
			o.ObserveInt64(counter, e.count.Load(), e.series.attrs().observe[:]...)
		}
	}
	return folded
}

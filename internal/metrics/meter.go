package metrics

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

// A Meter holds the instruments that one part of kmon owns.
type Meter struct {
	histograms map[Name]histogram
	observed   map[Name]*instrument
	collect    atomic.Pointer[func(*Collection)]

	mu sync.Mutex // guards the instruments' counts and timers
}

type instrument struct {
	Def
	whole      metric.Int64Observable // one of these two is set
	fractional metric.Float64Observable
	counts     counts
	lastPoints atomic.Int64 // sizes the next collection
}

// NewMeter creates the named instruments. At each collection it calls collect,
// which must not block, and then exports the counters.
//
// The callback is never unregistered: the provider's last collection usually
// comes after kmon has closed, and a counter that vanished would seem to fall.
func NewMeter(provider metric.MeterProvider, collect func(*Collection), names ...Name) (*Meter, error) {
	meter := provider.Meter(ScopeName, metric.WithInstrumentationVersion(Version), metric.WithSchemaURL(SchemaURL))
	m := &Meter{histograms: map[Name]histogram{}, observed: map[Name]*instrument{}}
	m.collect.Store(&collect)

	names = append(slices.Clip(names), SeriesFolded)
	var observables []metric.Observable
	for _, def := range Catalogue() {
		if !slices.Contains(names, def.Name) {
			continue
		}
		observable, err := m.create(meter, def)
		if err != nil {
			return nil, fmt.Errorf("creating %s: %w", def.Name, err)
		}
		if observable != nil {
			observables = append(observables, observable)
		}
	}
	if len(m.histograms)+len(m.observed) != len(names) {
		return nil, errors.New("an instrument is not in the catalogue")
	}
	if _, err := meter.RegisterCallback(m.observe, observables...); err != nil {
		return nil, fmt.Errorf("registering the metric callback: %w", err)
	}
	return m, nil
}

func (m *Meter) create(meter metric.Meter, def Def) (_ metric.Observable, err error) {
	unit, description := metric.WithUnit(def.Unit), metric.WithDescription(def.Description)
	if def.Kind == Histogram {
		h := histogram{timers: map[attribute.Distinct]*Timer{}}
		h.instrument, err = meter.Float64Histogram(def.Name, unit, description, metric.WithExplicitBucketBoundaries(def.Buckets...))
		m.histograms[def.Name] = h
		return nil, err
	}
	in := &instrument{Def: def}
	m.observed[def.Name] = in
	switch {
	case def.Kind == Counter:
		in.whole, err = meter.Int64ObservableCounter(def.Name, unit, description)
	case def.Kind == UpDownCounter:
		in.whole, err = meter.Int64ObservableUpDownCounter(def.Name, unit, description)
	case def.Unit == "s" || def.Unit == "{share}":
		in.fractional, err = meter.Float64ObservableGauge(def.Name, unit, description)
		return in.fractional, err
	default:
		in.whole, err = meter.Int64ObservableGauge(def.Name, unit, description)
	}
	return in.whole, err
}

// Stop ends the calls to collect, and lets go of what it refers to. Counters go
// on being exported.
func (m *Meter) Stop() { m.collect.Store(nil) }

// observe never fails, since one error makes a periodic reader skip the
// application's whole export.
func (m *Meter) observe(_ context.Context, o metric.Observer) error {
	defer Contain("collecting metrics")
	if collect := m.collect.Load(); collect != nil {
		c := Collection{points: map[Name]*[]point{}, meter: m}
		(*collect)(&c)
		for name, points := range c.points {
			if folded := m.observed[name].export(o, *points); folded > 0 {
				o.ObserveInt64(m.observed[SeriesFolded].whole, int64(folded), metric.WithAttributes(KeyMetric.String(name)))
			}
		}
	}
	for _, in := range m.observed {
		m.mu.Lock()
		counts := in.counts.all // only ever appended to
		m.mu.Unlock()
		for _, c := range counts {
			o.ObserveInt64(in.whole, c.Load(), c.series.attrs().observe[:]...)
		}
	}
	return nil
}

// Package metrics defines every metric and attribute key of kmon, and keeps
// their series within what the OpenTelemetry SDK handles well.
//
// A metric is one variable in a defs_*.go file. Its type decides how it is
// measured: a [Histogram] through [Meter.Timer], a [Counter] through
// [Meter.Count], and a [Reading] through a [Collection].
package metrics

import (
	"slices"

	"go.opentelemetry.io/otel/attribute"
)

// A Kind is a kind of instrument.
type Kind string

// The kinds. All but histograms are observable, so that counting costs an
// atomic add and a series that is no longer observed is gone at once.
const (
	KindHistogram     Kind = "histogram"
	KindCounter       Kind = "counter"
	KindUpDownCounter Kind = "up-down counter"
	KindGauge         Kind = "gauge"
)

// A Def defines a metric. It does not change once the package is initialized.
type Def struct {
	Name        string
	Kind        Kind // set by the method of Part that defines it
	Unit        string
	Description string
	Keys        []attribute.Key
	Buckets     []float64 // only a histogram has them
	LowIsBad    bool      // whether the lowest series are kept past the limit, rather than the highest
	// Noise is by how much a healthy value may vary between collections. If it is set, such
	// changes do not decide which series are kept past the limit.
	Noise float64

	index int // among the definitions of its part
}

type (
	// A Histogram is a metric of durations.
	Histogram struct{ *Def }
	// A Counter is a metric that only grows.
	Counter struct{ *Def }
	// A Reading is a gauge or an up-down counter. Its value is read at each collection.
	Reading struct{ *Def }
)

// A Part is a part of kmon that exports metrics. Its instruments are created
// when it is first used, so a program has none for the parts that it does not run.
type Part struct{ defs []*Def }

// The parts.
var (
	Tracker     = newPart() // package hooks
	Follower    = newPart() // package lag
	Watcher     = newPart() // package lag
	Monitor     = newPart() // package kmon
	Leveling    = newPart() // package level
	ClusterView = newPart() // package cluster
	Canary      = newPart() // package canary

	everyPart = newPart() // what each of the others exports beside its own
)

// parts is complete once the package is initialized.
var parts []*Part

func newPart() *Part {
	p := new(Part)
	parts = append(parts, p)
	return p
}

// Catalogue returns the definition of every metric.
func Catalogue() []Def {
	var all []Def
	for _, p := range parts {
		for _, def := range p.defs {
			all = append(all, *def)
		}
	}
	return all
}

func (p *Part) exported() []*Def { return slices.Concat(p.defs, everyPart.defs) }

func (p *Part) histogram(def Def) Histogram   { return Histogram{p.define(KindHistogram, def)} }
func (p *Part) counter(def Def) Counter       { return Counter{p.define(KindCounter, def)} }
func (p *Part) upDownCounter(def Def) Reading { return Reading{p.define(KindUpDownCounter, def)} }
func (p *Part) gauge(def Def) Reading         { return Reading{p.define(KindGauge, def)} }

func (p *Part) define(kind Kind, def Def) *Def {
	def.Kind = kind
	def.index = len(p.defs)
	p.defs = append(p.defs, &def)
	return &def
}

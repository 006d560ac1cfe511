package kmon

import (
	"maps"
	"sync"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/rules"
)

// findingSeries keeps the series of kmon.finding.active between collections.
type findingSeries struct {
	mu          sync.Mutex
	series      map[findingKind]*keptSeries
	collections int
}

type keptSeries struct {
	*metrics.Series
	collection int // the last that had it
}

type findingKind struct {
	client   string
	code     health.Code
	severity health.Severity
}

func (m *Monitor) collect(out *metrics.Collection) {
	facts, s := m.evaluate()
	sources := m.attachedSources()
	active := map[findingKind]int64{}
	for _, f := range s.findings {
		active[findingKind{f.Client, f.Code, f.Severity}]++
	}

	e := &m.exported
	e.mu.Lock()
	defer e.mu.Unlock()
	e.collections++
	export := func(kind findingKind) {
		if series := e.claim(kind); series != nil {
			out.Int(metrics.FindingActive, series, active[kind])
		}
	}
	for _, rule := range rules.Catalogue() {
		for i := range facts {
			if rule.AppliesTo(&facts[i]) {
				for _, severity := range rule.Severities {
					export(findingKind{facts[i].Name, rule.Code, severity})
				}
			}
		}
	}
	// What a Source has reported goes back to 0, rather than vanish.
	for _, a := range sources {
		for _, kind := range a.kinds() {
			export(kind)
		}
	}
	for _, f := range s.findings {
		export(findingKind{f.Client, f.Code, f.Severity})
	}
	maps.DeleteFunc(e.series, func(_ findingKind, s *keptSeries) bool { return s.collection != e.collections })
}

// claim returns a kind's series, or nil if this collection has it already.
func (e *findingSeries) claim(kind findingKind) *metrics.Series {
	s := e.series[kind]
	if s == nil {
		s = &keptSeries{Series: metrics.NewSeries(metrics.KeyClient.String(kind.client),
			metrics.KeyCode.String(string(kind.code)), metrics.KeySeverity.String(kind.severity.String()))}
		e.series[kind] = s
	}
	if s.collection == e.collections {
		return nil
	}
	s.collection = e.collections
	return s.Series
}

package kmon

import (
	"sync"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/rules"
)

// findingSeries keeps the series of kmon.finding.active between collections.
type findingSeries struct {
	mu     sync.Mutex
	series map[findingKind]*metrics.Series
}

type findingKind struct {
	client   string
	code     health.Code
	severity health.Severity
}

func (m *Monitor) collect(out *metrics.Collection) {
	facts, s := m.evaluate()

	var kinds []findingKind
	active := map[findingKind]int64{}
	add := func(kind findingKind, n int64) {
		if _, listed := active[kind]; !listed {
			kinds = append(kinds, kind)
		}
		active[kind] += n
	}
	for _, rule := range rules.Catalogue() {
		for i := range facts {
			if rule.AppliesTo(&facts[i]) {
				for _, severity := range rule.Severities {
					add(findingKind{facts[i].Name, rule.Code, severity}, 0)
				}
			}
		}
	}
	// What a Source has reported goes back to 0, rather than vanish.
	for _, a := range m.attachedSources() {
		for _, kind := range *a.kinds.Load() {
			add(kind, 0)
		}
	}
	for _, f := range s.findings {
		add(findingKind{f.Client, f.Code, f.Severity}, 1)
	}

	m.exported.mu.Lock()
	defer m.exported.mu.Unlock()
	kept := make(map[findingKind]*metrics.Series, len(kinds))
	for _, kind := range kinds {
		series := m.exported.series[kind]
		if series == nil {
			series = metrics.NewSeries(metrics.KeyClient.String(kind.client),
				metrics.KeyCode.String(string(kind.code)), metrics.KeySeverity.String(kind.severity.String()))
		}
		kept[kind] = series
		out.Int(metrics.FindingActive, series, active[kind])
	}
	m.exported.series = kept
}

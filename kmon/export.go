package kmon

import (
	"maps"
	"sync"
	"time"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/rules"
)

// findingSeries keeps the series of kmon.finding.active between collections, because
// building a set of attributes is costly.
type findingSeries struct {
	mu sync.Mutex // guards the fields below, for the whole of a collection
	// series has only those that the last collection exported.
	series map[findingKind]*keptSeries
	// collections counts them, and so identifies the current one.
	collections int
}

type keptSeries struct {
	*metrics.Series
	collection int // the last that exported it
}

// A findingKind identifies one series of kmon.finding.active.
type findingKind struct {
	client   string // empty if the finding is about no client
	cluster  string // empty unless it is from a Source
	code     health.Code
	severity health.Severity
}

func kindOf(f health.Finding) findingKind {
	return findingKind{client: f.Client, cluster: f.Cluster, code: f.Code, severity: f.Severity}
}

// collect exports each active finding, and how many there are of each kind. Kinds that are
// possible but not active are exported as 0, so that an alert can tell them from missing data.
func (m *Monitor) collect(out *metrics.Collection) {
	clients, current := m.evaluate()
	exportAges(out, current.findings, time.Now())

	sources := m.attachedSources()
	active := map[findingKind]int64{}
	for _, f := range current.findings {
		active[kindOf(f)]++
	}

	exported := &m.exported
	exported.mu.Lock()
	defer exported.mu.Unlock()
	exported.collections++
	export := func(kind findingKind) {
		if series := exported.claim(kind); series != nil {
			out.Int(metrics.FindingActive, series, active[kind])
		}
	}
	rules.EachPossibleFinding(clients, func(client string, code health.Code, severity health.Severity) {
		export(findingKind{client: client, code: code, severity: severity})
	})
	// What a Source has once reported goes back to 0, and does not vanish.
	for _, source := range sources {
		for _, kind := range source.kinds() {
			export(kind)
		}
	}
	for _, f := range current.findings {
		export(kindOf(f))
	}
	maps.DeleteFunc(exported.series, func(_ findingKind, s *keptSeries) bool { return s.collection != exported.collections })
}

// claim returns a kind's series, or nil if this collection has already exported it. The
// caller holds mu.
func (e *findingSeries) claim(kind findingKind) *metrics.Series {
	s := e.series[kind]
	if s == nil {
		s = &keptSeries{Series: metrics.NewSeries(
			metrics.KeyClient.String(kind.client),
			metrics.KeyCluster.String(kind.cluster),
			metrics.KeyCode.String(string(kind.code)),
			metrics.KeySeverity.String(kind.severity.String()),
		)}
		e.series[kind] = s
	}
	if s.collection == e.collections {
		return nil
	}
	s.collection = e.collections
	return s.Series
}

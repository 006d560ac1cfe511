package kmon

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/rules"
)

// An attached Source is asked from a goroutine of its own, so that one that
// hangs or panics only keeps its last findings.
type attached struct {
	source   health.Source
	findings atomic.Pointer[[]health.Finding]
	kinds    atomic.Pointer[[]findingKind] // of all that it has reported
}

// maxSourceKinds bounds the series that one Source keeps at 0.
const maxSourceKinds = 100

// Attach adds a Source's findings to the Report, the metrics, the log and the
// subscriptions, until detach is called or the Monitor closes. They never affect
// a probe. The Monitor does not close the Source.
//
// If the Source has a method Codes() []health.Code, those codes have a series at
// 0 from the start. A *cluster.View and a *canary.Canary do, and their snapshots
// are added to the Report.
func (m *Monitor) Attach(source health.Source) (detach func()) {
	if source == nil {
		return func() {}
	}
	var kinds []findingKind
	if declaring, ok := source.(interface{ Codes() []health.Code }); ok {
		for _, code := range declaring.Codes() {
			for severity := health.Info; severity <= health.Critical; severity++ {
				kinds = append(kinds, findingKind{code: health.Code(metrics.Text(string(code))), severity: severity})
			}
		}
	}
	return m.attach(source, kinds)
}

// attach also takes the kinds of finding that the source is known to have.
func (m *Monitor) attach(source health.Source, kinds []findingKind) (detach func()) {
	ctx, cancel := context.WithCancel(context.Background())
	a := &attached{source: source}
	a.findings.Store(new([]health.Finding))
	a.kinds.Store(&kinds)
	a.ask()

	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed() {
		return cancel
	}
	m.sources = append(m.sources, a)
	m.host(func() {
		m.everyPeriod(ctx, a.ask)
	})
	return func() {
		cancel()
		m.mu.Lock()
		defer m.mu.Unlock()
		m.sources = slices.DeleteFunc(m.sources, func(other *attached) bool { return other == a })
	}
}

func (m *Monitor) attachedSources() []*attached {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed() {
		return nil
	}
	return slices.Clone(m.sources)
}

func attachedOfType[T health.Source](m *Monitor) (sources []T) {
	for _, a := range m.attachedSources() {
		if source, ok := a.source.(T); ok {
			sources = append(sources, source)
		}
	}
	return sources
}

func (a *attached) ask() {
	defer metrics.Contain("asking a Source for findings")
	since := map[rules.Key]time.Time{}
	for _, f := range *a.findings.Load() {
		since[rules.KeyOf(f)] = f.Since
	}
	findings := rules.Clone(a.source.Findings())
	for i := range findings {
		f := &findings[i]
		f.Code, f.Client = health.Code(metrics.Text(string(f.Code))), metrics.Text(f.Client)
		for _, text := range []*string{&f.Cause, &f.Group, &f.Topic, &f.Message, &f.Advice} {
			*text = strings.ToValidUTF8(*text, "\uFFFD")
		}
		f.Severity = min(max(f.Severity, health.Info), health.Critical)
		if f.Since.IsZero() {
			f.Since = cmp.Or(since[rules.KeyOf(*f)], time.Now())
		}
		kinds, kind := *a.kinds.Load(), findingKind{f.Client, f.Code, f.Severity}
		if len(kinds) < maxSourceKinds && !slices.Contains(kinds, kind) {
			a.kinds.Store(new(append(slices.Clip(kinds), kind)))
		}
	}
	a.findings.Store(&findings)
}

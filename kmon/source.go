package kmon

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel"

	"example.com/kmon/internal/task"
	"example.com/kmon/internal/text"
	"example.com/kmon/kmon/canary"
	"example.com/kmon/kmon/cluster"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/rules"
)

// An attached Source is asked from a goroutine of its own, so that one that
// hangs or panics only keeps its last findings.
type attached struct {
	source   health.Source
	findings atomic.Pointer[[]health.Finding]
	declared atomic.Pointer[[]findingKind] // known ahead, and of no client
	reported atomic.Pointer[[]findingKind] // all others that it has had
}

// maxSourceKinds bounds the series that one Source keeps at 0.
const maxSourceKinds = 100

// sourcePatience is how long Attach waits for each of a Source's two methods.
const sourcePatience = 250 * time.Millisecond

var errNilSource = errors.New("kmon: the Source or Watcher is nil, so nothing was attached")

// Attach adds a Source's findings to the Report, the metrics, the log and the
// subscriptions, until detach is called or the Monitor closes. They never affect
// a probe. The Monitor does not close the Source.
//
// If the Source has a method Codes() []health.Code, those codes have a series at
// 0 from the start. A *cluster.View and a *canary.Canary do, and their snapshots
// are added to the Report.
//
// Attach waits up to 250 ms for Codes, and as long for the first findings. What
// takes longer is added when it comes. A nil Source is reported to otel.Handle.
func (m *Monitor) Attach(source health.Source) (detach func()) {
	if isNilSource(source) {
		otel.Handle(errNilSource)
		return func() {}
	}
	a := newAttached(source, nil)
	if declaring, ok := source.(codeDeclarer); ok {
		m.hostAndAwait(func(answered func()) {
			defer answered()
			a.askForCodes(declaring)
		})
	}
	return m.attach(a)
}

type codeDeclarer interface{ Codes() []health.Code }

// isNilSource knows only kmon's own types, since a user's may work without a value.
func isNilSource(source health.Source) bool {
	switch source := source.(type) {
	case *cluster.View:
		return source == nil
	case *canary.Canary:
		return source == nil
	case health.SourceFunc:
		return source == nil
	}
	return source == nil
}

// newAttached also takes the kinds of finding that the source is known to have.
func newAttached(source health.Source, kinds []findingKind) *attached {
	a := &attached{source: source}
	a.findings.Store(new([]health.Finding))
	a.declared.Store(&kinds)
	a.reported.Store(new([]findingKind))
	return a
}

func (m *Monitor) attach(a *attached) (detach func()) {
	ctx, cancel := context.WithCancel(context.Background())
	m.hostAndAwait(func(answered func()) {
		a.ask()
		answered()
		m.everyPeriod(ctx, a.ask)
	})

	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed() {
		return cancel
	}
	m.sources = append(m.sources, a)
	return func() {
		cancel()
		m.mu.Lock()
		defer m.mu.Unlock()
		m.sources = slices.DeleteFunc(m.sources, func(other *attached) bool { return other == a })
	}
}

// hostAndAwait runs work in a goroutine of the Monitor's, and waits until it calls
// answered or sourcePatience has passed. It does nothing once the Monitor has closed.
func (m *Monitor) hostAndAwait(work func(answered func())) {
	waiting, answered := context.WithTimeout(context.Background(), sourcePatience)
	defer answered()

	m.mu.Lock()
	open := !m.closed()
	if open {
		m.host(func() { work(answered) })
	}
	m.mu.Unlock()
	if open {
		<-waiting.Done()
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

// kinds returns those that keep a series at 0.
func (a *attached) kinds() []findingKind {
	return slices.Concat(*a.declared.Load(), *a.reported.Load())
}

func (a *attached) askForCodes(source codeDeclarer) {
	defer task.Recover("asking a Source for its codes")
	var kinds []findingKind
	for _, code := range source.Codes() {
		for severity := health.Info; severity <= health.Critical; severity++ {
			kinds = append(kinds, findingKind{code: health.Code(text.Clean(string(code))), severity: severity})
		}
	}
	a.declared.Store(&kinds)
}

func (a *attached) ask() {
	defer task.Recover("asking a Source for findings")
	since := map[rules.Key]time.Time{}
	for _, f := range *a.findings.Load() {
		since[rules.KeyOf(f)] = f.Since
	}
	findings := rules.Clone(a.source.Findings())
	for i := range findings {
		f := &findings[i]
		f.Code = health.Code(text.Clean(string(f.Code)))
		f.Client = text.Clean(f.Client)
		for _, text := range []*string{&f.Cause, &f.Group, &f.Topic, &f.Message, &f.Advice} {
			*text = strings.ToValidUTF8(*text, "\uFFFD")
		}
		f.Severity = min(max(f.Severity, health.Info), health.Critical)
		if f.Since.IsZero() {
			f.Since = cmp.Or(since[rules.KeyOf(*f)], time.Now())
		}
		a.noteKind(findingKind{f.Client, f.Code, f.Severity})
	}
	a.findings.Store(&findings)
}

func (a *attached) noteKind(kind findingKind) {
	declared := *a.declared.Load()
	reported := *a.reported.Load()
	known := slices.Contains(declared, kind) || slices.Contains(reported, kind)
	if !known && len(declared)+len(reported) < maxSourceKinds {
		a.reported.Store(new(append(slices.Clip(reported), kind)))
	}
}

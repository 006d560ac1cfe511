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
	"example.com/kmon/kmon/internal/finding"
)

// An attachedSource is a Source with what it last returned. Each is called from a
// goroutine of its own, so that one that hangs or panics only keeps its last findings.
//
// The pointers are never nil, and a list is never modified once it is stored.
type attachedSource struct {
	source health.Source
	// cluster replaces the name in all that the source gives, unless it is empty. It is set
	// just before the source is added to the Monitor's, and never changes.
	cluster  string
	findings atomic.Pointer[[]health.Finding]
	// declared are the kinds of finding that it is known in advance to have. They name no client.
	declared atomic.Pointer[[]findingKind]
	// reported are all other kinds that it has had, up to maxSourceKinds in all.
	reported atomic.Pointer[[]findingKind]
}

// maxSourceKinds bounds the series that one Source keeps at 0.
const maxSourceKinds = 100

// attachTimeout is how long Attach waits for each of a Source's two methods.
const attachTimeout = 250 * time.Millisecond

var errNilSource = errors.New("kmon: the Source or Watcher is nil, so nothing was attached")

// Attach adds a Source's findings to the Report, the metrics, the log and the
// subscriptions, until detach is called or the Monitor closes. They never affect a
// probe. The Monitor does not close the Source.
//
// If the Source has a method Codes() []health.Code, kmon.finding.active has a series at
// 0 for each of those codes from the start. A *cluster.View and a *canary.Canary have
// that method, and their snapshots are also added to the Report. If two open ones of a kind
// have the same default cluster name, which takes two MeterProviders, the Monitor adds a
// suffix to that of the later one. A finding that several Sources report shows once.
//
// Attach waits for up to 250 ms for Codes, and as long again for the first findings.
// Whatever takes longer is added when it arrives. If source is nil, Attach attaches
// nothing and reports an error to otel.Handle.
func (m *Monitor) Attach(source health.Source) (detach func()) {
	if isNilSource(source) {
		otel.Handle(errNilSource)
		return func() {}
	}
	a := newAttachedSource(source, nil)
	if declaring, ok := source.(codeDeclarer); ok {
		m.startAndAwait(func(answered func()) {
			defer answered()
			a.readCodes(declaring)
		})
	}
	return m.attach(a)
}

type codeDeclarer interface{ Codes() []health.Code }

// isNilSource detects a nil pointer only of kmon's own types, since the methods of a
// user's type may work on a nil receiver.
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

// newAttachedSource also takes the kinds of finding that the source is known to have.
func newAttachedSource(source health.Source, kinds []findingKind) *attachedSource {
	a := &attachedSource{source: source}
	a.findings.Store(new([]health.Finding))
	a.declared.Store(&kinds)
	a.reported.Store(new([]findingKind))
	return a
}

func (m *Monitor) attach(a *attachedSource) (detach func()) {
	ctx, cancel := context.WithCancel(context.Background())
	m.startAndAwait(func(answered func()) {
		a.readFindings()
		answered()
		m.everyPeriod(ctx, a.readFindings)
	})

	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed() {
		return cancel
	}
	a.cluster = m.clusterNameFor(a.source)
	m.sources = append(m.sources, a)
	return func() {
		cancel()
		m.mu.Lock()
		defer m.mu.Unlock()
		m.sources = slices.DeleteFunc(m.sources, func(other *attachedSource) bool { return other == a })
	}
}

// startAndAwait runs work in a goroutine of the Monitor's, and waits until it calls
// answered or attachTimeout has passed. It does nothing once the Monitor has closed.
func (m *Monitor) startAndAwait(work func(answered func())) {
	waiting, answered := context.WithTimeout(context.Background(), attachTimeout)
	defer answered()

	m.mu.Lock()
	open := !m.closed()
	if open {
		m.start(func() { work(answered) })
	}
	m.mu.Unlock()
	if open {
		<-waiting.Done()
	}
}

func (m *Monitor) attachedSources() []*attachedSource {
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

// kinds returns the kinds of finding whose series are exported even at 0.
func (a *attachedSource) kinds() []findingKind {
	kinds := slices.Concat(*a.declared.Load(), *a.reported.Load())
	for i := range kinds {
		kinds[i].cluster = cmp.Or(a.cluster, kinds[i].cluster)
	}
	return kinds
}

// appendFindings appends those that the source last returned.
func (a *attachedSource) appendFindings(all []health.Finding) []health.Finding {
	for _, f := range *a.findings.Load() {
		f.Cluster = cmp.Or(a.cluster, f.Cluster)
		all = append(all, f)
	}
	return all
}

func (a *attachedSource) readCodes(source codeDeclarer) {
	defer task.Recover("asking a Source for its codes")
	var kinds []findingKind
	for _, code := range source.Codes() {
		for severity := health.Info; severity <= health.Critical; severity++ {
			kinds = append(kinds, findingKind{code: health.Code(text.Clean(string(code))), severity: severity})
		}
	}
	a.declared.Store(&kinds)
}

// readFindings calls the Source, and stores a cleaned copy of its findings. One without
// a start time gets the time at which the Source first returned it.
func (a *attachedSource) readFindings() {
	defer task.Recover("asking a Source for findings")
	knownSince := map[finding.Key]time.Time{}
	for _, f := range *a.findings.Load() {
		knownSince[finding.KeyOf(f)] = f.Since
	}
	findings := finding.Clone(a.source.Findings())
	for i := range findings {
		f := &findings[i]
		sanitize(f)
		if f.Since.IsZero() {
			f.Since = cmp.Or(knownSince[finding.KeyOf(*f)], time.Now())
		}
		a.noteKind(kindOf(*f))
	}
	a.findings.Store(&findings)
}

// sanitize makes a finding from the user's code safe to export. The code, the client and
// the cluster become attributes of a metric, so their length is limited as well.
func sanitize(f *health.Finding) {
	f.Code = health.Code(text.Clean(string(f.Code)))
	f.Cluster = text.Clean(f.Cluster)
	f.Client = text.Clean(f.Client)
	for _, field := range []*string{&f.Cause, &f.Group, &f.Topic, &f.Location, &f.Message, &f.Advice} {
		*field = strings.ToValidUTF8(*field, "\uFFFD")
	}
	for i, frame := range f.Stack {
		f.Stack[i] = strings.ToValidUTF8(frame, "\uFFFD")
	}
	f.Severity = min(max(f.Severity, health.Info), health.Critical)
}

// noteKind keeps a series for the kind from now on, if there is room for one.
func (a *attachedSource) noteKind(kind findingKind) {
	declared := *a.declared.Load()
	reported := *a.reported.Load()
	known := slices.Contains(declared, kind) || slices.Contains(reported, kind)
	if known || len(declared)+len(reported) >= maxSourceKinds {
		return
	}
	extended := append(slices.Clip(reported), kind) // Clip forces a copy
	a.reported.Store(&extended)
}

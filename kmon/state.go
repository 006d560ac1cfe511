package kmon

import (
	"cmp"
	"slices"
	"time"

	"example.com/kmon/hooks"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
	"example.com/kmon/kmon/internal/rules"
	"example.com/kmon/lag"
)

// A state is the outcome of one evaluation. It is never changed once stored, so
// probes read it without a lock.
type state struct {
	// clientFindings are about the Monitor's clients alone. They are sorted.
	clientFindings []health.Finding
	// findings also include those of the attached Sources. They are sorted, and no two
	// have the same key.
	findings []health.Finding
	// livenessFailure is why the liveness probe fails, or empty if it passes.
	livenessFailure string
	// closed is true only in the last state, which has no findings.
	closed bool
}

// readLags returns the consumers' present lags by client, and keeps what the
// rules need of them. The caller holds evaluating.
func (m *Monitor) readLags() map[string]*lag.Consumer {
	present := map[string]*lag.Consumer{}
	m.lags = map[string]rules.Lag{}
	m.lagsAt = time.Now()
	for _, c := range m.follower.Consumers() {
		present[c.Client] = &c
		m.lags[c.Client] = rules.ReadLag(&c, m.thresholds)
	}
	return present
}

// evaluate brings the state up to date. It reuses lags that are a few seconds
// old, which spares most evaluations a walk over every partition.
func (m *Monitor) evaluate() ([]hooks.Facts, *state) {
	m.evaluating.Lock()
	defer m.evaluating.Unlock()
	maxLagAge := min(m.thresholds.Grace/6, 5*time.Second)
	if time.Since(m.lagsAt) >= maxLagAge {
		m.readLags()
	}
	return m.updateState()
}

// evaluateWithFreshLags is like evaluate, but always reads the lags. It returns them by
// client name, and the caller owns them.
func (m *Monitor) evaluateWithFreshLags() ([]hooks.Facts, map[string]*lag.Consumer) {
	m.evaluating.Lock()
	defer m.evaluating.Unlock()
	lags := m.readLags()
	facts, _ := m.updateState()
	return facts, lags
}

// updateState evaluates the clients as they are now, and tells the history and the subscribers
// of any change. The caller holds evaluating, and owns the facts that are returned.
func (m *Monitor) updateState() ([]hooks.Facts, *state) {
	m.mu.Lock()
	defer m.mu.Unlock()
	before := m.state.Load()
	if before.closed {
		return nil, before
	}

	facts := m.tracker.Facts()
	result := m.evaluator.Evaluate(facts, m.lags, time.Now())
	clientFindings := finding.Clone(result.Findings) // the result shares slices with the facts
	clientFindings = m.withLocations(clientFindings, before.clientFindings)
	finding.Sort(clientFindings)
	after := &state{
		clientFindings:  clientFindings,
		findings:        m.withSourceFindings(clientFindings),
		livenessFailure: result.LivenessFailure,
	}

	m.state.Store(after)
	changes := finding.Changes(before.findings, after.findings)
	m.history.Record(changes, time.Now())
	if len(changes) > 0 {
		for _, s := range m.subscribers {
			s.enqueue(after.findings)
		}
	}
	return facts, after
}

// withSourceFindings returns a new list that adds the Sources' findings to the clients'.
// The caller holds mu.
func (m *Monitor) withSourceFindings(clientFindings []health.Finding) []health.Finding {
	all := slices.Clone(clientFindings)
	for _, source := range m.sources {
		all = source.appendFindings(all)
	}
	// Of a finding that several Sources report, the most severe is kept.
	slices.SortStableFunc(all, func(a, b health.Finding) int { return cmp.Compare(b.Severity, a.Severity) })
	all = finding.Distinct(all)
	finding.Sort(all)
	return all
}

func (m *Monitor) closed() bool { return m.state.Load().closed }

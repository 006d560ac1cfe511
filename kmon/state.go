package kmon

import (
	"slices"
	"time"

	"example.com/kmon/hooks"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/rules"
	"example.com/kmon/lag"
)

// A state is the outcome of one evaluation. It is never changed once stored, so
// probes read it without a lock.
type state struct {
	verdict  rules.Verdict    // on the clients alone
	findings []health.Finding // the Sources' too, sorted
	closed   bool
}

// readLags returns the consumers' present lags by client, and keeps what the
// rules need of them. The caller holds evaluating.
func (m *Monitor) readLags() map[string]*lag.Consumer {
	present := map[string]*lag.Consumer{}
	m.lags = map[string]rules.Lag{}
	m.lagsAt = time.Now()
	for _, c := range m.follower.Consumers() {
		present[c.Client] = &c
		m.lags[c.Client] = rules.ReadLag(&c, m.settings)
	}
	return present
}

// evaluate brings the state up to date. It reuses lags that are a few seconds
// old, which spares most evaluations a walk over every partition.
func (m *Monitor) evaluate() ([]hooks.Facts, *state) {
	m.evaluating.Lock()
	defer m.evaluating.Unlock()
	if time.Since(m.lagsAt) >= min(m.settings.Grace/6, 5*time.Second) {
		m.readLags()
	}
	return m.decide()
}

// evaluateAfresh also returns the lags, which are the caller's own.
func (m *Monitor) evaluateAfresh() ([]hooks.Facts, map[string]*lag.Consumer, *state) {
	m.evaluating.Lock()
	defer m.evaluating.Unlock()
	lags := m.readLags()
	facts, s := m.decide()
	return facts, lags, s
}

// decide judges the clients as they are now, and tells the subscribers of any
// change. The facts that it returns are the caller's own.
func (m *Monitor) decide() ([]hooks.Facts, *state) {
	m.mu.Lock()
	defer m.mu.Unlock()
	before := m.state.Load()
	if before.closed {
		return nil, before
	}

	facts := m.tracker.Facts()
	s := &state{verdict: m.judge.Judge(facts, m.lags, time.Now())}
	s.verdict.Findings = rules.Clone(s.verdict.Findings) // they share lists with the facts
	rules.Sort(s.verdict.Findings)
	s.findings = slices.Clone(s.verdict.Findings)
	for _, a := range m.sources {
		s.findings = append(s.findings, *a.findings.Load()...)
	}
	rules.Sort(s.findings)
	s.findings = rules.Distinct(s.findings)

	m.state.Store(s)
	if len(rules.Changes(before.findings, s.findings)) > 0 {
		for _, sub := range m.subscribers {
			sub.offer(s.findings)
		}
	}
	return facts, s
}

func (m *Monitor) closed() bool { return m.state.Load().closed }

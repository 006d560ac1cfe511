package kmon

import (
	"slices"
	"time"

	"example.com/kmon/hooks"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/rules"
)

// A state is the outcome of one evaluation. It is never changed once stored, so
// probes read it without a lock.
type state struct {
	verdict  rules.Verdict    // on the clients alone
	findings []health.Finding // the Sources' too, sorted
	closed   bool
}

// evaluate judges the clients as they are now, and tells the subscribers of any
// change. The facts that it returns are the caller's own.
func (m *Monitor) evaluate() ([]hooks.Facts, *state) {
	m.mu.Lock()
	defer m.mu.Unlock()
	before := m.state.Load()
	if before.closed {
		return nil, before
	}

	facts := m.tracker.Facts()
	s := &state{verdict: m.judge.Judge(facts, time.Now())}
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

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

// lags are the consumers' lags by client, at one moment.
type lags struct {
	byClient map[string]*lag.Consumer
	at       time.Time
}

func (m *Monitor) presentLags() lags {
	l := lags{byClient: map[string]*lag.Consumer{}, at: time.Now()}
	for _, c := range m.follower.Consumers() {
		l.byClient[c.Client] = &c
	}
	return l
}

// evaluate brings the state up to date. It reuses lags that are a few seconds
// old, which spares most evaluations a walk over every partition.
func (m *Monitor) evaluate() ([]hooks.Facts, *state) {
	m.evaluating.Lock()
	defer m.evaluating.Unlock()
	if time.Since(m.lags.at) >= min(m.settings.Grace/6, 5*time.Second) {
		m.lags = m.presentLags()
		for _, c := range m.lags.byClient {
			c.Partitions = rules.Notable(c)
		}
	}
	return m.decide(m.lags)
}

// evaluateAfresh also returns the lags, which are the caller's own.
func (m *Monitor) evaluateAfresh() ([]hooks.Facts, lags, *state) {
	m.evaluating.Lock()
	defer m.evaluating.Unlock()
	m.lags = lags{} // or the next evaluation would go back in time
	present := m.presentLags()
	facts, s := m.decide(present)
	return facts, present, s
}

// decide judges the clients as they are now, and tells the subscribers of any
// change. The facts that it returns are the caller's own.
func (m *Monitor) decide(lags lags) ([]hooks.Facts, *state) {
	m.mu.Lock()
	defer m.mu.Unlock()
	before := m.state.Load()
	if before.closed {
		return nil, before
	}

	facts := m.tracker.Facts()
	s := &state{verdict: m.judge.Judge(facts, lags.byClient, time.Now())}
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

package kmon

import (
	"context"
	"slices"
	"time"

	"example.com/kmon/hooks"
	"example.com/kmon/internal/bridge/callers"
	"example.com/kmon/internal/task"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/locate"
)

// reportPatience is how long after a profile's start a Report waits for it. That is enough in a
// small process and in virtual time, where a Report so has a finding as soon as it is due.
const reportPatience = 10 * time.Millisecond

// locations is the state of the search for stuck code. The Monitor's mu guards it.
type locations struct {
	schedule locate.Schedule
	// published ends once the last profile's findings are in the state, or reportPatience after
	// its start. It is nil before the first.
	published context.Context
}

// withLocations adds what is known of locations to the clients' findings, and keeps back new
// ones that wait for theirs. It starts a profile if one is due. The caller holds mu.
func (m *Monitor) withLocations(findings, shown []health.Finding) []health.Finding {
	if m.withoutLocations {
		return findings
	}
	now := time.Now()
	locatable := func(code health.Code) bool { return targetFuncOf(code) != nil }
	findings = m.locations.schedule.Apply(findings, shown, locatable, now)
	if searches := m.locations.schedule.Start(now); len(searches) > 0 {
		published, done := context.WithTimeout(context.Background(), reportPatience)
		m.locations.published = published
		m.start(func() {
			defer done()
			m.search(searches)
		})
	}
	return findings
}

// search takes a profile, and then evaluates the clients again. So a location shows only if
// its finding held both before and after the profile.
func (m *Monitor) search(searches []*locate.Search) {
	results := make([]locate.Result, len(searches))
	task.Run("looking for stuck code", func() { m.findAll(searches, results) })

	m.mu.Lock()
	m.locations.schedule.End(searches, results, time.Now())
	m.mu.Unlock()
	task.Run("evaluating the clients", func() { m.evaluate() })
}

// findAll sets the result of each search whose finding has a target.
func (m *Monitor) findAll(searches []*locate.Search, results []locate.Result) {
	before := m.tracker.Facts()
	targets := make([]locate.Target, len(searches))
	for i, s := range searches {
		targets[i] = targetFuncOf(s.Finding.Code)(m, s.Finding, factsOf(s.Finding.Client, before))
	}
	if !slices.ContainsFunc(targets, func(t locate.Target) bool { return t != nil }) {
		return
	}

	process := locate.Process{Profile: locate.TakeProfile(), Clients: callers.Read(m.tracker)}
	for _, after := range m.tracker.Facts() {
		if runsNoPromise(after) && runsNoPromise(factsOf(after.Name, before)) {
			process.IdleProducers++
		}
	}
	for i, target := range targets {
		if target != nil {
			results[i] = process.Find(target)
		}
	}
}

// factsOf returns empty facts if the client is not open.
func factsOf(client string, all []hooks.Facts) hooks.Facts {
	if i := slices.IndexFunc(all, func(f hooks.Facts) bool { return f.Name == client }); i >= 0 {
		return all[i]
	}
	return hooks.Facts{}
}

// runsNoPromise relies on franz-go counting a record as buffered until its promise has returned.
func runsNoPromise(client hooks.Facts) bool {
	return client.Name != "" && client.Sender.BufferedRecords == 0 && client.Sender.BlockedSince.IsZero()
}

// awaitLocations returns the present state, after a moment's wait if a profile has just begun.
func (m *Monitor) awaitLocations() *state {
	m.mu.Lock()
	published := m.locations.published
	m.mu.Unlock()
	if published != nil {
		<-published.Done()
	}
	return m.state.Load()
}

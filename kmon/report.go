package kmon

import (
	"slices"
	"strings"

	"example.com/kmon/hooks"
	"example.com/kmon/kmon/canary"
	"example.com/kmon/kmon/cluster"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/rules"
	"example.com/kmon/lag"
)

// A Report is what a Monitor knows at one moment.
type Report struct {
	// Live and Ready are what the probes answer.
	Live  bool `json:"live"`
	Ready bool `json:"ready"`
	// Findings has causes before their symptoms, and otherwise the worst first.
	Findings []health.Finding `json:"findings"`
	// Clients are the open ones, sorted by name.
	Clients []Client `json:"clients"`
	// Groups are those of the attached Watchers, sorted by name.
	Groups []lag.Group `json:"groups,omitempty"`
	// Clusters and Canaries are from the attached Sources of those types, in order.
	Clusters []cluster.Snapshot `json:"clusters,omitempty"`
	Canaries []canary.Snapshot  `json:"canaries,omitempty"`
}

// A Client is one client's part of a Report.
type Client struct {
	hooks.Facts
	// Lag is nil unless the client is a consumer with offsets that kmon can see.
	Lag *lag.Consumer `json:"lag,omitempty"`
}

// Report returns a copy of the present state. It does no I/O and never waits
// for a broker.
func (m *Monitor) Report() Report {
	facts, lags, s := m.evaluateAfresh()
	r := Report{Live: s.live() == nil, Ready: m.ready(s) == nil, Findings: rules.Clone(s.findings), Clients: []Client{}}
	for _, f := range facts {
		r.Clients = append(r.Clients, Client{Facts: f, Lag: lags[f.Name]})
	}
	for _, view := range attachedOfType[*cluster.View](m) {
		r.Clusters = append(r.Clusters, view.Snapshot())
	}
	for _, c := range attachedOfType[*canary.Canary](m) {
		r.Canaries = append(r.Canaries, c.Snapshot())
	}
	for _, source := range attachedOfType[*watcherSource](m) {
		r.Groups = append(r.Groups, source.watcher.Groups()...)
	}
	slices.SortStableFunc(r.Groups, func(a, b lag.Group) int { return strings.Compare(a.Name, b.Name) })
	return r
}

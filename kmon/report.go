package kmon

import (
	"slices"
	"strings"

	"example.com/kmon/hooks"
	"example.com/kmon/kmon/canary"
	"example.com/kmon/kmon/cluster"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
	"example.com/kmon/lag"
)

// A Report is what a Monitor knows at one moment.
type Report struct {
	// Live and Ready are what the probes answer.
	Live  bool `json:"live"`
	Ready bool `json:"ready"`
	// Findings are ordered worst first, except that each cause comes just before its symptoms.
	Findings []health.Finding `json:"findings"`
	// Clients are the open ones, sorted by name.
	Clients []Client `json:"clients"`
	// Groups are those of the attached Watchers, sorted by name. Each group of a cluster is
	// there once, with the worst status that a Watcher gives it.
	Groups []lag.Group `json:"groups,omitempty"`
	// Clusters and Canaries are the snapshots of the attached cluster views and canaries,
	// in the order in which they were attached.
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
// for a broker. It waits for up to 10 ms if the search for a finding's location has just begun.
func (m *Monitor) Report() Report {
	clients, lags := m.evaluateWithFreshLags()
	current := m.awaitLocations()
	report := Report{
		Live:     current.live() == nil,
		Ready:    m.ready(current) == nil,
		Findings: finding.Clone(current.findings),
		Clients:  []Client{},
	}
	for _, facts := range clients {
		report.Clients = append(report.Clients, Client{Facts: facts, Lag: lags[facts.Name]})
	}
	for _, a := range m.attachedSources() {
		report.add(a)
	}
	report.Groups = distinctGroups(report.Groups)
	slices.SortStableFunc(report.Groups, func(a, b lag.Group) int { return strings.Compare(a.Name, b.Name) })
	return report
}

// add adds what one of kmon's own sources knows, under the Monitor's name for its cluster.
func (r *Report) add(a *attachedSource) {
	switch source := a.source.(type) {
	case *cluster.View:
		snapshot := source.Snapshot()
		snapshot.Cluster = a.cluster
		r.Clusters = append(r.Clusters, snapshot)
	case *canary.Canary:
		snapshot := source.Snapshot()
		snapshot.Cluster = a.cluster
		r.Canaries = append(r.Canaries, snapshot)
	case *watcherSource:
		for _, g := range source.watcher.Groups() {
			g.Cluster = a.cluster
			r.Groups = append(r.Groups, g)
		}
	}
}

// distinctGroups leaves one of each group that several Watchers of a cluster have. It works in place.
func distinctGroups(groups []lag.Group) []lag.Group {
	type key struct{ cluster, name string }
	index := make(map[key]int, len(groups))
	distinct := groups[:0]
	for _, g := range groups {
		i, seen := index[key{g.Cluster, g.Name}]
		if !seen {
			index[key{g.Cluster, g.Name}] = len(distinct)
			distinct = append(distinct, g)
		} else if isPreferred(&g, &distinct[i]) {
			distinct[i] = g
		}
	}
	return distinct
}

// isPreferred reports whether a has the worse status or, with the same, the lower limit of time lag.
func isPreferred(a, b *lag.Group) bool {
	if a.Status != b.Status {
		return statusRank(a.Status) > statusRank(b.Status)
	}
	return a.MaxTimeLag != nil && (b.MaxTimeLag == nil || *a.MaxTimeLag < *b.MaxTimeLag)
}

// statusRank is higher for a worse status.
func statusRank(s lag.Status) int {
	return slices.Index([]lag.Status{lag.OK, lag.Unknown, lag.Rewound, lag.FallingBehind, lag.Stopped, lag.Stalled}, s)
}

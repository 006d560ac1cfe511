package kmon

import (
	"example.com/kmon/internal/bridge/naming"
	"example.com/kmon/internal/metrics"
	"example.com/kmon/kmon/canary"
	"example.com/kmon/kmon/cluster"
	"example.com/kmon/kmon/health"
)

// A partKind tells apart the parts that look at a cluster from outside.
type partKind int

const (
	notAPart partKind = iota
	viewPart
	canaryPart
	watcherPart
)

// clusterPartOf returns nil for a Source of the user's, whose findings name their own clusters.
func clusterPartOf(source health.Source) (naming.Part, partKind) {
	switch source := source.(type) {
	case *cluster.View:
		return source, viewPart
	case *canary.Canary:
		return source, canaryPart
	case *watcherSource:
		return source.watcher, watcherPart
	}
	return nil, notAPart
}

// clusterNameFor returns what the Monitor calls the cluster of a source that is being
// attached. That is the part's own name, unless it is a default under which an open part of
// its kind is attached, as one on another MeterProvider can be. The caller holds mu.
func (m *Monitor) clusterNameFor(source health.Source) string {
	part, kind := clusterPartOf(source)
	if part == nil {
		return ""
	}
	if naming.IsGiven(part) {
		return part.ClusterName()
	}
	var taken metrics.Names
	for _, a := range m.sources {
		other, otherKind := clusterPartOf(a.source)
		if other == part {
			return a.cluster
		}
		if otherKind == kind && other.ClusterName() != "" {
			taken.Share(a.cluster)
		}
	}
	name, _ := taken.Claim(part.ClusterName())
	return name
}

package kmon

import (
	"reflect"
	"slices"
	"strconv"

	"example.com/kmon/kmon/canary"
	"example.com/kmon/kmon/cluster"
	"example.com/kmon/kmon/health"
)

// A clusterPart is a cluster view, a canary or a Watcher. Its name is empty once it is closed.
type clusterPart interface{ ClusterName() string }

// clusterPartOf returns nil for a Source of the user's, whose findings name their own clusters.
func clusterPartOf(source health.Source) clusterPart {
	switch source := source.(type) {
	case *cluster.View:
		return source
	case *canary.Canary:
		return source
	case *watcherSource:
		return source.watcher
	}
	return nil
}

// clusterNameFor returns what the Monitor calls the cluster of a source that is being
// attached. That is the part's own name, unless an open part of its kind is attached under
// it, as one on another MeterProvider can be. The caller holds mu.
func (m *Monitor) clusterNameFor(source health.Source) string {
	part := clusterPartOf(source)
	if part == nil {
		return ""
	}
	var taken []string
	for _, a := range m.sources {
		other := clusterPartOf(a.source)
		if other == part {
			return a.cluster
		}
		if reflect.TypeOf(other) == reflect.TypeOf(part) && other.ClusterName() != "" {
			taken = append(taken, a.cluster)
		}
	}
	want := part.ClusterName()
	name := want
	for suffix := 2; slices.Contains(taken, name); suffix++ {
		name = want + "-" + strconv.Itoa(suffix)
	}
	return name
}

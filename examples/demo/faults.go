package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	noFault      = "none"
	defaultFault = "under-replicated"
	poisonFault  = "poison-record"
	faultyBroker = 1
)

// A fault is something that the demo breaks. kmon is told nothing about it.
type fault struct {
	name        string
	description string
	stage       func(*cluster, *workload) (undo func())
}

func faults() []fault {
	return []fault{
		{defaultFault, "a partition fell below min.insync.replicas", func(c *cluster, _ *workload) func() {
			return c.embedded.FailPartition(c.topics[0].name, 0, kerr.NotEnoughReplicas, kmsg.Produce).Undo
		}},
		{"silent-broker", "a broker stopped answering produces", func(c *cluster, _ *workload) func() {
			return c.embedded.SilenceBroker(faultyBroker, kmsg.Produce).Undo
		}},
		{"dead-broker", "a broker went down", func(c *cluster, _ *workload) func() {
			// It spares the coordinator, since a group that loses it can take longer than the run to recover.
			broker := (c.embedded.Kfake().CoordinatorFor(c.group) + 1) % int32(c.brokerCount)
			return c.embedded.RefuseDials(broker).Undo
		}},
		{"quota", "a broker began to throttle", func(c *cluster, _ *workload) func() {
			return c.embedded.Throttle(faultyBroker, 500*time.Millisecond, kmsg.Produce).Undo
		}},
		{"invalid-records", "a partition began to refuse records", func(c *cluster, _ *workload) func() {
			return c.embedded.FailPartition(c.topics[0].name, 0, kerr.InvalidRecord, kmsg.Produce).Undo
		}},
		{"denied-commits", "the group lost its permission to commit", func(c *cluster, _ *workload) func() {
			return c.embedded.FailCommits(c.group, kerr.GroupAuthorizationFailed).Undo
		}},
		{"blocked-promise", "a produce callback hung", func(_ *cluster, w *workload) func() {
			return w.blockPromises()
		}},
		{poisonFault, "a handler hung on one record", func(_ *cluster, w *workload) func() {
			return w.orders.poisonNext()
		}},
	}
}

// findFault returns nil for noFault.
func findFault(name string) (*fault, error) {
	all := faults()
	if i := slices.IndexFunc(all, func(f fault) bool { return f.name == name }); i >= 0 {
		return &all[i], nil
	}
	if name == noFault {
		return nil, nil
	}
	return nil, fmt.Errorf("no fault is named %q; choose from %s", name, faultNames())
}

func faultNames() string {
	var names []string
	for _, f := range faults() {
		names = append(names, f.name)
	}
	return strings.Join(append(names, noFault), ", ")
}

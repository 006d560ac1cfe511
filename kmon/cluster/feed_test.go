package cluster

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/internal/bridge/partitions"
)

func TestTheFeedHasListedBrokersAndSparesReplicasBeingAdded(t *testing.T) {
	m := newFakeCluster(4)
	orders := m.add("orders", []int32{0, 1, 2}, []int32{3, 1})
	orders[0].isr = []int32{0, 1}
	m.moving[partitionOf("orders", 0)] = []int32{2}
	m.stop(3)
	o := m.observe()
	published := &publication{snapshot: evaluate(o, m.now).Snapshot, observed: o, at: m.now}
	require.Len(t, published.snapshot.Brokers, 4)

	const unknown = partitions.Unknown
	assert.Equal(t, partitions.Cluster{
		Brokers: []partitions.Broker{{ID: 0}, {ID: 1}, {ID: 2}},
		Topics: []partitions.Topic{{Name: "orders", Partitions: []partitions.Partition{
			{Index: 0, Leader: 0, Replicas: 3, InSync: 2, HasPreferredLeader: true, Start: unknown, End: unknown},
			{Index: 1, Leader: 1, Replicas: 2, InSync: 1, LacksReplica: true, Start: unknown, End: unknown},
		}}},
	}, published.partitions())
}

package integration

import (
	"crypto/rand"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	clusterview "example.com/kmon/kmon/cluster"
	"example.com/kmon/kmon/health"
)

func TestAReplicaBeingAddedCountsTowardsMinISR(t *testing.T) {
	t.Parallel()
	const leader, added = 1, 2
	c := newCluster(t)
	topic := c.newUnreplicatedTopic(leader)
	c.throttleReplication(topic, leader)
	c.setTopicConfig(topic, "min.insync.replicas", "2")
	producer := c.newClient(kgo.DefaultProduceTopic(topic), kgo.DisableIdempotentWrite(), kgo.RecordRetries(0))
	produce := func(size int) error {
		ctx, cancel := attemptContext()
		defer cancel()
		value := make([]byte, size)
		rand.Read(value)
		return producer.ProduceSync(ctx, &kgo.Record{Value: value}).FirstErr()
	}

	// The cap must not make the broker look as if it were older than Kafka 3.7.
	view, err := clusterview.New(c.clientOpts(kgo.MaxVersions(kversion.V3_0_0())), clusterview.WithGrace(0))
	require.NoError(t, err)
	t.Cleanup(view.Close)
	sample := func(collect require.TestingT) clusterview.Topic {
		require.NoError(collect, view.Sample(t.Context()))
		return viewedTopic(collect, view, topic)
	}
	eventually(t, "the view knows the minimum", func(t *assert.CollectT) { require.Equal(t, new(2), sample(t).MinISR) })
	for range 20 { // enough to keep the new replica behind
		require.NoError(t, produce(900_000))
	}
	require.Equal(t, new(0), sample(t).UnderMinISR)

	reassign := func(replicas []int32) {
		answers, err := c.admin.AlterPartitionAssignments(t.Context(), kadm.AlterPartitionAssignmentsReq{topic: {0: replicas}})
		require.NoError(t, err)
		require.NoError(t, answers.Error())
	}
	reassign([]int32{leader, added})
	eventually(t, "writes are refused", func(t *assert.CollectT) { require.ErrorIs(t, produce(1), kerr.NotEnoughReplicas) })
	eventually(t, "the view says so", func(t *assert.CollectT) {
		viewed := sample(t)
		assert.Equal(t, new(1), viewed.UnderMinISR)
		assert.Zero(t, viewed.UnderReplicated)
		assert.Contains(t, viewedFinding(t, view, health.UnderMinISR, topic).Advice, "reassignment")
	})

	reassign(nil) // cancels it
	eventually(t, "writes are taken, and the view says so", func(t *assert.CollectT) {
		require.NoError(t, produce(1))
		assert.Equal(t, new(0), sample(t).UnderMinISR)
	})
}

func (c *cluster) setTopicConfig(topic, name, value string) {
	c.t.Helper()
	answers, err := c.admin.AlterTopicConfigs(c.t.Context(), []kadm.AlterConfig{{Name: name, Value: &value}}, topic)
	require.NoError(c.t, err)
	require.NoError(c.t, answers[0].Err)
}

// throttleReplication makes a leader send about one batch of a topic every ten seconds to
// replicas that are not in sync. It slows no other topic.
func (c *cluster) throttleReplication(topic string, leader int32) {
	c.t.Helper()
	alter := func(op kadm.IncrementalOp) {
		ctx, cancel := attemptContext()
		defer cancel()
		rate := kadm.AlterConfig{Op: op, Name: "leader.replication.throttled.rate", Value: new("1")}
		answers, err := c.admin.AlterBrokerConfigs(ctx, []kadm.AlterConfig{rate}, leader)
		require.NoError(c.t, err)
		require.NoError(c.t, answers[0].Err)
	}
	alter(kadm.SetConfig)
	c.t.Cleanup(func() { alter(kadm.DeleteConfig) })
	c.setTopicConfig(topic, "leader.replication.throttled.replicas", "*")
}

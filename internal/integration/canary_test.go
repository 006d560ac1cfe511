package integration

import (
	"context"
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/kmon/canary"
)

// startCanary returns once the canary has probed each broker five times. That is
// few enough for a stall of some seconds to move its medians.
func (c *cluster) startCanary(topic string, opts ...canary.Option) *canary.Canary {
	c.t.Helper()
	probe, err := canary.New(c.clientOpts(), topic, append(opts, canary.WithInterval(200*time.Millisecond))...)
	require.NoError(c.t, err)
	c.t.Cleanup(probe.Close)
	ctx, cancel := context.WithTimeout(c.t.Context(), waitTimeout)
	defer cancel()
	require.NoError(c.t, probe.Wait(ctx, 5))
	return probe
}

func canaryFigures(t require.TestingT, probe *canary.Canary, node int32) canary.Broker {
	brokers := probe.Snapshot().Brokers
	i := slices.IndexFunc(brokers, func(b canary.Broker) bool { return b.ID == node })
	require.GreaterOrEqual(t, i, 0, "broker %d is listed", node)
	require.NotNil(t, brokers[i].Estimate)
	require.NotNil(t, brokers[i].Median.EndToEnd)
	return brokers[i]
}

func logCanaryFigures(t *testing.T, when string, b canary.Broker) {
	figures, err := json.Marshal(b)
	require.NoError(t, err)
	t.Logf("%s: %s", when, figures)
}

func TestCanaryCreatesATopicThatCoversEveryBroker(t *testing.T) {
	c := newCluster(t)
	topic := c.uniqueName()
	c.topics[topic] = int32(len(c.seeds))
	probe := c.startCanary(topic, canary.WithTopicCreation())

	assert.Empty(t, probe.Snapshot().Uncovered)
	for node := range int32(len(c.seeds)) {
		b := canaryFigures(t, probe, node+1)
		assert.NotNil(t, b.Median.Connect)
		assert.Equal(t, new(1.0), b.Availability)
		logCanaryFigures(t, "healthy", b)
	}
	assert.Len(t, c.metadataViews(t, topic)[0].Topics[0].Partitions[0].Replicas, replicationFactor)
}

func TestCanaryBlamesReplicationForAFrozenFollower(t *testing.T) {
	const leader, follower = 1, 3
	c := newCluster(t)
	topic := c.newTopic(3)
	probe := c.startCanary(topic)
	before := canaryFigures(t, probe, leader)
	logCanaryFigures(t, "before", before)
	require.Less(t, *before.Median.FullAck, 0.5)

	// The leader waits for the follower until it leaves the ISR, after some 6 s.
	c.freezeNode(follower)
	var during canary.Broker
	eventually(t, "full_ack rises", func(t *assert.CollectT) {
		during = canaryFigures(t, probe, leader)
		require.Greater(t, *during.Median.FullAck, 2.0)
	})
	logCanaryFigures(t, "frozen", during)
	c.awaitFenced(follower)
	assert.Less(t, *during.Median.LeaderAck, *before.Median.LeaderAck+0.1)
	assert.Equal(t, "replication", during.Estimate.Largest)

	// Its partition has moved away and now moves back, which harms no record.
	c.thawNode(follower)
	c.awaitHealthy()
	eventually(t, "the follower is probed as a leader again", func(t *assert.CollectT) {
		require.Len(t, canaryFigures(t, probe, follower).Partitions, 1)
	})
	for _, b := range probe.Snapshot().Brokers {
		assert.Zero(t, b.Lost+b.Repeated+b.OutOfOrder, "broker %d", b.ID)
	}
	assert.Empty(t, probe.Findings())
}

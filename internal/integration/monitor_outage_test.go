package integration

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/hooks"
	"example.com/kmon/internal/metrics"
	"example.com/kmon/kmon"
)

func TestCountsStayExactAcrossAKilledBroker(t *testing.T) {
	const victim = 3
	c := newCluster(t)
	topic := c.newTopic(3)
	require.Contains(t, []int32{c.leaderOf(topic, 0), c.leaderOf(topic, 1), c.leaderOf(topic, 2)}, int32(victim))
	g := c.newConsumerGroup(topic)
	w := c.newTestMonitor(kmon.WithGrace(time.Second))
	producer := w.newProducer()
	w.join(g, "reader")
	stopLoad := c.startLoadOn(producer, g.records, topic)
	owned := g.awaitSettled(stickyProtocol, "reader")
	g.records.awaitReaders(t, owned)

	// Until the controller misses it, the dead broker still leads its partition.
	c.killNode(victim)
	w.awaitValue(metrics.SenderAlive.Name, "producer", 0)
	c.awaitFenced(victim)
	g.records.awaitReaders(t, owned)
	w.awaitValue(metrics.SenderAlive.Name, "producer", 1)
	w.awaitValue(metrics.HeartbeatAlive.Name, "reader", 1)

	assert.Contains(t, w.read(t, metrics.ConnectErrors.Name, "producer").where(metrics.KeyBroker, "3").by(metrics.KeyError), "dial_failed")
	assert.Contains(t, w.requestErrors(t, "reader"), "Fetch connection_closed")

	// The leader moves once more, back to the restarted broker.
	c.restore()
	g.records.awaitReaders(t, owned)
	stopLoad()
	g.records.awaitAllReceived(t)
	acknowledged, delivered := g.records.totals()
	assert.Equal(t, float64(acknowledged), w.value(t, metrics.SentMessages.Name, "producer"))
	w.awaitConsumed(delivered, "reader")
	w.assertNoGaps()
}

func TestOneLostPartitionStallsTheSenderWhileOthersFlow(t *testing.T) {
	const victim, lost = 3, 2
	c := newCluster(t)
	topic := c.newUnreplicatedTopic(1, 2, victim)
	flowing := c.newUnreplicatedTopic(1, 2)
	records := newRecordTracker()
	w := c.newTestMonitor(kmon.WithGrace(time.Second))
	producer := w.newProducer()
	sent := c.send(producer, records, 1, topic)

	c.killNode(victim)
	outcome := make(chan error, 1)
	producer.Produce(t.Context(), &kgo.Record{Topic: topic, Partition: lost},
		func(_ *kgo.Record, err error) { outcome <- err })
	stopLoad := c.startLoadOn(producer, records, flowing)
	requireStalled := func() {
		eventually(t, "just the lost partition is stalled", func(t *assert.CollectT) {
			stalled := w.facts(t, "producer").Sender.Stalled
			require.Len(t, stalled, 1)
			require.Equal(t, topic, stalled[0].Topic)
			require.Equal(t, []int32{lost}, stalled[0].Partitions)
			require.Equal(t, 0.0, w.value(t, metrics.SenderAlive.Name, "producer"))
		})
	}
	requireStalled()
	c.awaitFenced(victim)
	c.send(producer, records, 1, flowing)
	requireStalled()
	require.Empty(t, outcome, "the record for the lost partition must still be waiting")
	assert.GreaterOrEqual(t, w.value(t, metrics.SenderAge.Name, "producer"), 1.0)

	c.restore()
	eventually(t, "the waiting record has its answer", func(t *assert.CollectT) { require.Len(t, outcome, 1) })
	require.NoError(t, <-outcome)
	stopLoad()
	eventually(t, "the sender is idle", func(t *assert.CollectT) {
		require.Equal(t, hooks.Idle, w.facts(t, "producer").Sender.State)
	})
	assert.Equal(t, 1.0, w.value(t, metrics.SenderAlive.Name, "producer"))
	assert.Equal(t, float64(sent+1), w.read(t, metrics.SentMessages.Name, "producer").by(metrics.KeyTopic)[topic])
}

package integration

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/hooks"
	"example.com/kmon/internal/metrics"
)

func TestMonitorGivesTheFiveSignals(t *testing.T) {
	c := newCluster(t)
	small := c.newTopic(3)
	large := c.newTopic(6)
	g := c.newConsumerGroup(small, large)
	w := c.newTestMonitor()
	began := time.Now()
	w.join(g, "leader", fairThenSticky())
	w.awaitValue(metrics.RebalanceDuration.Name, "leader", 1)
	w.join(g, "follower", fairThenSticky())
	g.awaitSettled(fairProtocol, "leader", "follower")
	sent := c.send(w.newProducer(), g.records, 100, small, large)
	g.records.awaitAllReceived(t)

	assert.Equal(t, map[string]float64{small: 300, large: 600},
		w.read(t, metrics.SentMessages.Name, "producer").by(metrics.KeyTopic))
	w.awaitConsumed(sent, "leader", "follower")

	t.Run("sender liveness", func(t *testing.T) {
		assert.Equal(t, 1.0, w.value(t, metrics.SenderAlive.Name, "producer"))
		assert.Equal(t, 0.0, w.value(t, metrics.SenderInFlight.Name, "producer"))
	})

	t.Run("produce RTT", func(t *testing.T) {
		roundTrips := w.read(t, metrics.ProduceDuration.Name, "producer")
		require.Equal(t, []string{"1", "2", "3"}, roundTrips.labels(metrics.KeyBroker))
		for _, p := range roundTrips {
			assert.Positive(t, p.sum)
			assert.Less(t, p.sum/p.value, time.Since(began).Seconds())
		}
	})

	t.Run("heartbeat liveness", func(t *testing.T) {
		asked := time.Now()
		eventually(t, "another heartbeat is accepted", func(t *assert.CollectT) {
			for _, name := range []string{"leader", "follower"} {
				require.Equal(t, hooks.Active, w.facts(t, name).Member.Heartbeat)
				require.Equal(t, 1.0, w.value(t, metrics.HeartbeatAlive.Name, name))
				require.Less(t, w.value(t, metrics.HeartbeatAge.Name, name), time.Since(asked).Seconds())
			}
		})
	})

	t.Run("rebalance duration", func(t *testing.T) {
		eventually(t, "the metric and the Report agree", func(t *assert.CollectT) {
			episodes := w.facts(t, "leader").Member.Rebalances
			require.Len(t, episodes, 2)
			samples := w.read(t, metrics.RebalanceDuration.Name, "leader").only(t)
			require.Equal(t, 2.0, samples.value)
			took := episodes[0].End.Sub(episodes[0].Start) + episodes[1].End.Sub(episodes[1].Start)
			require.InDelta(t, took.Seconds(), samples.sum, 1e-6)
			require.GreaterOrEqual(t, took, initialRebalanceDelay)
		})
		assert.Equal(t, []string{"join", "revoke", "sync"},
			w.read(t, metrics.PhaseDuration.Name, "leader").labels(metrics.KeyPhase))
	})

	t.Run("partitions per member", func(t *testing.T) {
		byTool := g.toolOwners(t)
		assert.Equal(t, byTool, w.reportedOwners(t, "leader", "follower"))
		assert.Equal(t, byTool, w.leadersView(t, "leader"))
		for name, counts := range byTool.counts(small, large) {
			assert.Equal(t, map[string]float64{small: float64(counts[0]), large: float64(counts[1])},
				w.read(t, metrics.PartitionsOwned.Name, name).by(metrics.KeyTopic))
		}
		assert.Equal(t, 1.0, w.value(t, metrics.AssignmentSpread.Name, "leader"))
		assert.Equal(t, 0.0, w.value(t, metrics.AssignmentIdle.Name, "leader"))
		assert.Equal(t, 0.9, w.value(t, metrics.AssignmentUsable.Name, "leader"), "9 partitions fill 9 of 2×5 places")
		assert.Nil(t, w.facts(t, "follower").Member.Assignment)
	})
	w.assertNoGaps()
}

func TestHealthyScaleOutIsOneEpisodePerMemberAndNoError(t *testing.T) {
	c := newCluster(t)
	topic := c.newTopic(12)
	g := c.newConsumerGroup(topic)
	w := c.newTestMonitor()
	stopLoad := c.startLoad(g.records, topic)

	var members []string
	for _, newcomer := range []string{"a", "b", "c", "d"} {
		w.join(g, newcomer, fairThenSticky())
		members = append(members, newcomer)
		g.records.awaitReaders(t, g.awaitSettled(fairProtocol, members...))
		for i, name := range members {
			w.awaitValue(metrics.RebalanceDuration.Name, name, float64(len(members)-i))
		}
	}
	stopLoad()
	g.records.awaitAllReceived(t)

	assert.Equal(t, map[string]float64{"first_join": 1, "group": 3},
		w.read(t, metrics.RebalanceEpisodes.Name, "a").by(metrics.KeyTrigger))
	for _, name := range members {
		changes := w.read(t, metrics.PartitionChanges.Name, name).by(metrics.KeyChange)
		assert.Equal(t, 3.0, changes["gained"]-changes["revoked"], name)
		assert.Zero(t, changes["lost"], name)
		assert.Empty(t, w.requestErrors(t, name), name)
	}
	_, delivered := g.records.totals()
	w.awaitConsumed(delivered, members...)
}

func TestMonitorFollowsAKIP848Group(t *testing.T) {
	c := newCluster(t)
	topic := c.newTopic(6)
	g := c.newConsumerGroup(topic)
	w := c.newTestMonitor()
	w.join(g, "a", kgo.ServerSideBalancer())
	w.awaitValue(metrics.PartitionsOwned.Name, "a", 6)
	w.awaitValue(metrics.RebalanceDuration.Name, "a", 1)
	w.join(g, "b", kgo.ServerSideBalancer())

	for name, episodes := range map[string]float64{"a": 2, "b": 1} {
		w.awaitValue(metrics.PartitionsOwned.Name, name, 3)
		w.awaitValue(metrics.RebalanceDuration.Name, name, episodes)
		assert.Equal(t, hooks.ConsumerProtocol, w.facts(t, name).Member.Protocol)
		assert.Equal(t, 1.0, w.value(t, metrics.HeartbeatAlive.Name, name))
		assert.Empty(t, w.requestErrors(t, name), name)
	}
	assert.Equal(t, g.toolOwners(t), w.reportedOwners(t, "a", "b"))

	sent := c.send(w.newProducer(), g.records, 50, topic)
	g.records.awaitAllReceived(t)
	w.awaitConsumed(sent, "a", "b")
	w.assertNoGaps()
}

func TestMonitorFollowsAShareGroup(t *testing.T) {
	c := newCluster(t)
	topic := c.newTopic(3)
	group := c.newGroup()
	records := newRecordTracker()
	w := c.newTestMonitor()
	consume(t, w.newClient(kgo.ClientID("sharer"), kgo.ShareGroup(group), kgo.ConsumeTopics(topic)), records)

	// A share group starts at the end of the log, so only later records are sure to arrive.
	stopLoad := c.startLoad(records, topic)
	records.awaitReaders(t, owners{{topic, 0}: "sharer", {topic, 1}: "sharer", {topic, 2}: "sharer"})
	stopLoad()
	records.forgetAcknowledged()
	c.send(w.newProducer(), records, 50, topic)
	records.awaitAllReceived(t)

	_, delivered := records.totals()
	w.awaitConsumed(delivered, "sharer")
	assert.Equal(t, hooks.ShareProtocol, w.facts(t, "sharer").Member.Protocol)
	assert.Equal(t, 1.0, w.value(t, metrics.HeartbeatAlive.Name, "sharer"))
	assert.Equal(t, 3.0, w.value(t, metrics.PartitionsOwned.Name, "sharer"))
	assert.Equal(t, 1.0, w.value(t, metrics.RebalanceDuration.Name, "sharer"),
		"%+v", w.facts(t, "sharer").Member.Rebalances)
	w.assertNoGaps()
}

func TestAbortedRecordsAreSentButNotConsumed(t *testing.T) {
	c := newCluster(t)
	topic := c.newTopic(2)
	g := c.newConsumerGroup(topic)
	w := c.newTestMonitor()
	producer := w.newProducer(kgo.TransactionalID(c.uniqueName()))
	transact := func(records *recordTracker, each int, end kgo.TransactionEndTry) int {
		require.NoError(t, producer.BeginTransaction())
		sent := c.send(producer, records, each, topic)
		require.NoError(t, producer.EndTransaction(t.Context(), end))
		return sent
	}
	committed := transact(g.records, 10, kgo.TryCommit)
	aborted := transact(newRecordTracker(), 7, kgo.TryAbort)
	committed += transact(g.records, 5, kgo.TryCommit)

	w.join(g, "reader", kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	g.records.awaitAllReceived(t)
	_, delivered := g.records.totals()
	require.Equal(t, committed, delivered, "the application saw aborted records")

	assert.Equal(t, float64(committed+aborted), w.value(t, metrics.SentMessages.Name, "producer"))
	assert.Nil(t, w.facts(t, "producer").Sender.Transaction)
	assert.Equal(t, float64(committed), w.value(t, metrics.FetchRecords.Name, "reader"), "neither markers nor aborted records")
	w.awaitConsumed(committed, "reader")
	w.assertNoGaps()
}

// initialRebalanceDelay is the least that .ci/kafka or Kafka's default makes a first join wait.
const initialRebalanceDelay = 200 * time.Millisecond

// reportedOwners returns what each member says that it owns.
func (w *testMonitor) reportedOwners(t require.TestingT, members ...string) owners {
	owned := owners{}
	for _, name := range members {
		owned.add(t, name, w.facts(t, name).Member.Owned)
	}
	return owned
}

// leadersView returns the whole assignment as the leader reports it.
func (w *testMonitor) leadersView(t require.TestingT, leader string) owners {
	names := map[string]string{}
	for _, client := range w.monitor.Report().Clients {
		if client.Member != nil {
			names[client.Member.ID] = client.Name
		}
	}
	assignment := w.facts(t, leader).Member.Assignment
	require.NotNil(t, assignment)
	owned := owners{}
	for _, share := range assignment.Members {
		_, assigned := share.Topics()
		owned.add(t, names[share.ID], assigned)
	}
	return owned
}

func (o owners) add(t require.TestingT, owner string, partitions map[string][]int32) {
	for topic, indexes := range partitions {
		for _, index := range indexes {
			require.NotContains(t, o, topicPartition{topic, index}, "a partition has two owners")
			o[topicPartition{topic, index}] = owner
		}
	}
}

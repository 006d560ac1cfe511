package integration

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	clusterview "example.com/kmon/kmon/cluster"
	"example.com/kmon/kmon/health"
)

func (c *cluster) newClusterView() *clusterview.View {
	c.t.Helper()
	view, err := clusterview.New(c.clientOpts(),
		clusterview.WithInterval(500*time.Millisecond), clusterview.WithGrace(time.Second), clusterview.WithStuck(2*time.Second))
	require.NoError(c.t, err)
	c.t.Cleanup(view.Close)
	require.NoError(c.t, view.Sample(c.t.Context()))
	return view
}

func viewedTopic(t require.TestingT, view *clusterview.View, name string) clusterview.Topic {
	topics := view.Snapshot().Topics
	i := slices.IndexFunc(topics, func(t clusterview.Topic) bool { return t.Name == name })
	require.GreaterOrEqual(t, i, 0, "the view lacks %s", name)
	return topics[i]
}

func viewedFinding(t require.TestingT, view *clusterview.View, code health.Code, topic string) health.Finding {
	findings := view.Findings()
	i := slices.IndexFunc(findings, func(f health.Finding) bool { return f.Code == code && f.Topic == topic })
	require.GreaterOrEqual(t, i, 0, "no %s in %v", code, findings)
	return findings[i]
}

// clusterAlarms leaves out disk_filling, which depends on the machine.
func clusterAlarms(view *clusterview.View) []health.Finding {
	return slices.DeleteFunc(view.Findings(), func(f health.Finding) bool {
		return f.Severity == health.Info || f.Code == health.DiskFilling
	})
}

func TestClusterViewFollowsABrokerDownAndBack(t *testing.T) {
	const node = 3
	c := newCluster(t)
	c.awaitHealthy()
	topic := c.newTopic(6, "min.insync.replicas=2", "unclean.leader.election.enable=true")
	strict := c.newTopic(2, "min.insync.replicas=3")
	lone := c.newUnreplicatedTopic(2, node)
	view := c.newClusterView()

	healthy := view.Snapshot()
	available := clusterview.Check{Availability: clusterview.Available}
	assert.Equal(t, clusterview.Checks{
		Metadata: available, Quorum: available, Reassignments: available, TopicConfigs: available, LogDirs: available, Offsets: available,
	}, healthy.Checks)
	require.Equal(t, new(int32(1)), healthy.Controller)
	assert.Len(t, healthy.Quorum.Voters, 1)
	for _, b := range healthy.Brokers {
		assert.Equal(t, new(true), b.Answers)
		assert.NotNil(t, b.DiskUsed)
	}
	before := viewedTopic(t, view, topic)
	assert.Equal(t, 3, before.ReplicationFactor)
	assert.Equal(t, new(2), before.MinISR)
	assert.Equal(t, new(true), before.UncleanElection)
	assert.Equal(t, new(1.0), before.PreferredLeaders)
	assert.Empty(t, clusterAlarms(view))

	c.stopNode(node)
	c.awaitFenced(node)
	listed := strings.Count(c.runTool(t, topicsTool, "--describe", "--under-replicated-partitions"), "\tPartition: ")
	require.GreaterOrEqual(t, listed, 8)
	require.NoError(t, view.Sample(t.Context()))
	down := view.Snapshot()
	t.Logf("under-replicated: %d by the topics tool, %d by the view", listed, down.Totals.UnderReplicated)
	assert.Equal(t, listed, down.Totals.UnderReplicated)
	assert.False(t, down.Brokers[node-1].Listed)
	assert.Equal(t, new(4.0/6), viewedTopic(t, view, topic).PreferredLeaders)
	assert.Equal(t, new(0), viewedTopic(t, view, topic).UnderMinISR)
	eventually(t, "the broker is named as the cause", func(t *assert.CollectT) {
		assert.Equal(t, new(int32(node)), viewedFinding(t, view, health.BrokerDown, "").Broker)
		assert.Equal(t, health.BrokerDown, viewedFinding(t, view, health.UnderReplicated, "").SymptomOf)
		assert.Equal(t, []int32{0, 1}, viewedFinding(t, view, health.UnderMinISR, strict).Partitions)
		assert.Equal(t, []int32{1}, viewedFinding(t, view, health.PartitionOffline, lone).Partitions)
	})

	c.startNode(node)
	eventually(t, "preferred leaders return", func(t *assert.CollectT) {
		totals := view.Snapshot().Totals
		require.NotNil(t, totals)
		assert.Equal(t, new(1.0), totals.PreferredLeaders)
		assert.Zero(t, totals.UnderReplicated)
		assert.Empty(t, clusterAlarms(view))
	})
}

func TestClusterViewSeesOneKeyAsDataSkew(t *testing.T) {
	const partitions = 6
	c := newCluster(t)
	topic := c.newTopic(partitions)
	view := c.newClusterView()
	client := c.newClient(kgo.DefaultProduceTopic(topic))

	eventually(t, "the key's partition is named", func(collect *assert.CollectT) {
		records := make([]*kgo.Record, 200)
		for i := range records {
			records[i] = kgo.KeyStringRecord("one key", "a value")
		}
		require.NoError(collect, client.ProduceSync(t.Context(), records...).FirstErr())

		found := viewedFinding(collect, view, health.DataSkew, topic)
		assert.Equal(collect, "write_rate", found.Cause)
		assert.Equal(collect, []int32{records[0].Partition}, found.Partitions)
		viewed := viewedTopic(collect, view, topic)
		require.NotNil(collect, viewed.RateSkew)
		assert.InDelta(collect, partitions, *viewed.RateSkew, 1e-9)
		assert.Equal(collect, new(float64(partitions)), viewed.SizeSkew)
	})
}

func TestClusterViewMissesAFrozenController(t *testing.T) {
	c := newCluster(t)
	view := c.newClusterView()
	require.Equal(t, new(int32(1)), view.Snapshot().Controller)

	c.freezeNode(1)
	eventually(t, "the controller and its broker are missed", func(t *assert.CollectT) {
		viewedFinding(t, view, health.ControllerMissing, "")
		assert.Equal(t, new(int32(1)), viewedFinding(t, view, health.BrokerDown, "").Broker)
	})
	frozen := view.Snapshot()
	assert.Nil(t, frozen.Controller)
	for _, b := range frozen.Brokers {
		assert.Equal(t, new(b.ID != 1), b.Answers, "broker %d", b.ID)
	}

	c.thawNode(1)
	eventually(t, "the controller is back", func(t *assert.CollectT) {
		assert.Equal(t, new(int32(1)), view.Snapshot().Controller)
		assert.Empty(t, clusterAlarms(view))
	})
}

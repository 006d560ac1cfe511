package integration

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
)

// These tests hold the cluster and the harness to what the other tests assume of them.

func TestHarnessFaultsHappenAndAreUndone(t *testing.T) {
	const node = 3
	for _, fault := range []struct {
		name        string
		stage, undo func(*cluster, int32)
	}{
		{"kill", (*cluster).killNode, (*cluster).startNode},
		{"stop", (*cluster).stopNode, (*cluster).startNode},
		{"freeze", (*cluster).freezeNode, (*cluster).thawNode},
	} {
		t.Run(fault.name, func(t *testing.T) {
			c := newCluster(t)
			topic := c.newTopic(3)
			leaders := func() []int32 {
				return []int32{c.leaderOf(topic, 0), c.leaderOf(topic, 1), c.leaderOf(topic, 2)}
			}
			before := leaders()
			require.Contains(t, before, int32(node))

			fault.stage(c, node)
			c.awaitFenced(node)
			assert.NotContains(t, leaders(), int32(node))

			fault.undo(c, node)
			c.awaitHealthy()
			assert.Equal(t, before, leaders())
			assert.Empty(t, strings.TrimSpace(
				c.runTool(t, topicsTool, "--describe", "--topic", topic, "--under-replicated-partitions")))
		})
	}
}

func TestHarnessRestoresANodeLeftDown(t *testing.T) {
	c := newCluster(t)
	topic := c.newTopic(1, "min.insync.replicas=3")
	client := c.newClient(kgo.DisableIdempotentWrite(), kgo.RecordRetries(0))
	produce := func() error {
		ctx, cancel := attemptContext()
		defer cancel()
		return client.ProduceSync(ctx, &kgo.Record{Topic: topic}).FirstErr()
	}

	t.Run("with a node down", func(t *testing.T) {
		newCluster(t).stopNode(3)
		eventually(t, "the topic refuses writes", func(t *assert.CollectT) {
			require.ErrorIs(t, produce(), kerr.NotEnoughReplicas)
		})
	})

	eventually(t, "the topic takes writes again", func(t *assert.CollectT) {
		require.NoError(t, produce())
	})
}

func TestHarnessReadsTheGroupTool(t *testing.T) {
	c := newCluster(t)
	topic := c.newTopic(2)
	g := c.newConsumerGroup(topic)
	client := c.newClient(g.memberOpts("reader",
		kgo.DisableAutoCommit(), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	for range 5 {
		require.NoError(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: topic}).FirstErr())
	}
	g.awaitSettled(stickyProtocol, "reader")
	eventually(t, "the second record is committed", func(t *assert.CollectT) {
		ctx, cancel := attemptContext()
		defer cancel()
		require.NoError(t, client.CommitRecords(ctx, &kgo.Record{Topic: topic, Offset: 1}))
	})

	assert.Equal(t, map[topicPartition]groupRow{
		{topic, 0}: {committed: new(int64(2)), logEnd: new(int64(5)), lag: new(int64(3)), clientID: "reader"},
		{topic, 1}: {logEnd: new(int64(0)), clientID: "reader"},
	}, c.groupToolRows(t, g.name))
}

func TestHarnessAuthenticates(t *testing.T) {
	c := newCluster(t)
	for _, mechanism := range saslMechanisms() {
		client := c.newClient(c.saslSeeds(), kgo.SASL(mechanism))
		require.NoError(t, client.Ping(t.Context()), mechanism.Name())
	}

	stranger := c.newClient(c.saslSeeds(), kgo.SASL(plain.Auth{User: saslUser, Pass: "wrong"}.AsMechanism()))
	require.ErrorIs(t, stranger.Ping(t.Context()), kerr.SaslAuthenticationFailed)
}

func TestHarnessServesNewerGroupTypes(t *testing.T) {
	for groupType, opts := range map[string]func(group string) []kgo.Opt{
		"consumer": func(group string) []kgo.Opt { return []kgo.Opt{kgo.ConsumerGroup(group), kgo.ServerSideBalancer()} },
		"share":    func(group string) []kgo.Opt { return []kgo.Opt{kgo.ShareGroup(group)} },
	} {
		t.Run(groupType, func(t *testing.T) {
			c := newCluster(t)
			topic := c.newTopic(1)
			group := c.newGroup()
			records := newRecordTracker()
			c.startLoad(records, topic)
			consume(t, c.newClient(append(opts(group), kgo.ClientID("reader"), kgo.ConsumeTopics(topic))...), records)
			records.awaitReaders(t, owners{{topic, 0}: "reader"})

			listed, err := c.admin.ListGroupsByType(t.Context(), []string{groupType})
			require.NoError(t, err)
			assert.Contains(t, listed.Groups(), group)
		})
	}
}

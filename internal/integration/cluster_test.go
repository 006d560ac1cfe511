package integration

import (
	"crypto/rand"
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const replicationFactor = 3

// cluster is one test's handle on the brokers. The topics and groups that it
// names are removed when the test ends.
type cluster struct {
	t     *testing.T
	seeds []string // node N is seeds[N-1]
	raw   *kgo.Client
	admin *kadm.Client

	topics map[string]int32 // partitions by topic
	groups []string
	down   map[int32]bool // nodes that the test stopped, killed or froze
}

// newCluster skips the test unless KMON_TEST_BROKERS is set.
func newCluster(t *testing.T) *cluster {
	t.Helper()
	seeds := splitSeeds(os.Getenv("KMON_TEST_BROKERS"))
	if len(seeds) == 0 {
		t.Skip("KMON_TEST_BROKERS is not set; `.ci/kafka start` prints a value for it")
	}
	c := &cluster{t: t, seeds: seeds, topics: map[string]int32{}, down: map[int32]bool{}}
	c.raw = c.newClient(kgo.ClientID("harness"))
	c.admin = kadm.NewClient(c.raw)
	t.Cleanup(c.deleteTopics)
	t.Cleanup(c.deleteGroups)
	return c
}

func splitSeeds(list string) []string {
	return strings.Fields(strings.ReplaceAll(list, ",", " "))
}

// clientOpts puts the seed brokers before opts.
func (c *cluster) clientOpts(opts ...kgo.Opt) []kgo.Opt {
	return append([]kgo.Opt{kgo.SeedBrokers(c.seeds...)}, opts...)
}

// newClient returns a client that is closed with the test.
func (c *cluster) newClient(opts ...kgo.Opt) *kgo.Client {
	c.t.Helper()
	client, err := kgo.NewClient(c.clientOpts(opts...)...)
	require.NoError(c.t, err)
	c.t.Cleanup(client.Close)
	return client
}

// newTopic creates a topic with a replica on every broker and waits until it
// serves. Each config reads "name=value".
func (c *cluster) newTopic(partitions int32, configs ...string) string {
	c.t.Helper()
	values := map[string]*string{}
	for _, config := range configs {
		name, value, ok := strings.Cut(config, "=")
		require.True(c.t, ok, "config %q has no value", config)
		values[name] = &value
	}
	topic := c.uniqueName()
	c.topics[topic] = partitions
	_, err := c.admin.CreateTopic(c.t.Context(), partitions, replicationFactor, values, topic)
	require.NoError(c.t, err)
	c.awaitServing(topic)
	return topic
}

// newUnreplicatedTopic creates a topic whose partition p lies on nodes[p] alone.
func (c *cluster) newUnreplicatedTopic(nodes ...int32) string {
	c.t.Helper()
	topic := kmsg.CreateTopicsRequestTopic{Topic: c.uniqueName(), NumPartitions: -1, ReplicationFactor: -1}
	for partition, node := range nodes {
		topic.ReplicaAssignment = append(topic.ReplicaAssignment,
			kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(partition), Replicas: []int32{node}})
	}
	c.topics[topic.Topic] = int32(len(nodes))
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = append(request.Topics, topic)
	response, err := request.RequestWith(c.t.Context(), c.raw)
	require.NoError(c.t, err)
	require.NoError(c.t, kerr.ErrorForCode(response.Topics[0].ErrorCode))
	c.awaitServing(topic.Topic)
	return topic.Topic
}

func (c *cluster) awaitServing(topic string) {
	c.t.Helper()
	eventually(c.t, "the new topic serves", func(t *assert.CollectT) {
		for _, view := range c.metadataViews(t, topic) {
			require.NoError(t, kerr.ErrorForCode(view.Topics[0].ErrorCode))
			require.Len(t, view.Topics[0].Partitions, int(c.topics[topic]))
		}
		ctx, cancel := attemptContext()
		defer cancel()
		ends, err := c.admin.ListEndOffsets(ctx, topic)
		require.NoError(t, err)
		require.NoError(t, ends.Error())
	})
}

// warmUp produces and joins a group once. A freshly started broker responds with errors
// to its first producer and its first group, and after this a test can expect none.
func (c *cluster) warmUp() {
	c.t.Helper()
	eventually(c.t, "the brokers serve producers and groups", func(t *assert.CollectT) {
		ctx, cancel := attemptContext()
		defer cancel()
		for _, broker := range c.raw.SeedBrokers() {
			response, err := kmsg.NewPtrInitProducerIDRequest().RequestWith(ctx, broker)
			require.NoError(t, err)
			require.NoError(t, kerr.ErrorForCode(response.ErrorCode))
		}
		if _, err := c.admin.FetchOffsets(ctx, c.uniqueName()); !errors.Is(err, kerr.GroupIDNotFound) {
			require.NoError(t, err)
		}
	})
}

// newGroup returns an unused group name.
func (c *cluster) newGroup() string {
	group := c.uniqueName()
	c.groups = append(c.groups, group)
	return group
}

func (c *cluster) uniqueName() string {
	test := regexp.MustCompile(`[^A-Za-z0-9]+`).ReplaceAllString(c.t.Name(), "-")
	return test + "-" + rand.Text()[:8]
}

// metadataViews asks each running broker about the topics, or about all of
// them if none is named. Brokers learn of a change at different times.
func (c *cluster) metadataViews(t require.TestingT, topics ...string) []*kmsg.MetadataResponse {
	ctx, cancel := attemptContext()
	defer cancel()
	var views []*kmsg.MetadataResponse
	for i, broker := range c.raw.SeedBrokers() {
		if c.down[int32(i+1)] {
			continue
		}
		request := kmsg.NewPtrMetadataRequest()
		for _, topic := range topics {
			request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
		}
		view, err := request.RequestWith(ctx, broker)
		require.NoError(t, err)
		views = append(views, view)
	}
	require.NotEmpty(t, views, "no broker is running")
	return views
}

// leaderOf returns the node that leads a partition.
func (c *cluster) leaderOf(topic string, partition int32) int32 {
	c.t.Helper()
	for _, p := range c.metadataViews(c.t, topic)[0].Topics[0].Partitions {
		if p.Partition == partition {
			return p.Leader
		}
	}
	require.FailNow(c.t, "no such partition", "%s %d", topic, partition)
	return 0
}

func (c *cluster) deleteTopics() {
	for topic := range c.topics {
		eventually(c.t, "the topic is deleted", func(t *assert.CollectT) {
			ctx, cancel := attemptContext()
			defer cancel()
			if _, err := c.admin.DeleteTopic(ctx, topic); !errors.Is(err, kerr.UnknownTopicOrPartition) {
				require.NoError(t, err)
			}
		})
	}
}

func (c *cluster) deleteGroups() {
	for _, group := range c.groups {
		eventually(c.t, "the group is deleted", func(t *assert.CollectT) {
			ctx, cancel := attemptContext()
			defer cancel()
			_, err := c.admin.DeleteGroup(ctx, group)
			if errors.Is(err, kerr.NonEmptyGroup) {
				c.removeStaticMembers(t, group)
			}
			if !errors.Is(err, kerr.GroupIDNotFound) {
				require.NoError(t, err)
			}
		})
	}
}

// removeStaticMembers saves waiting out their sessions: a static member stays
// in its group after it closes.
func (c *cluster) removeStaticMembers(t require.TestingT, group string) {
	ctx, cancel := attemptContext()
	defer cancel()
	for _, member := range c.describeClassicGroup(t, group).Members {
		if member.InstanceID != nil {
			_, err := c.admin.LeaveGroup(ctx, kadm.LeaveGroup(group).InstanceIDs(*member.InstanceID))
			require.NoError(t, err)
		}
	}
}

func (c *cluster) describeClassicGroup(t require.TestingT, group string) kadm.DescribedGroup {
	ctx, cancel := attemptContext()
	defer cancel()
	groups, err := c.admin.DescribeGroups(ctx, group)
	require.NoError(t, err)
	require.NoError(t, groups.Error())
	return groups[group]
}

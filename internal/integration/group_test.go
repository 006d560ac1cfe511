package integration

import (
	"slices"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

// consumerGroup is a group whose members all read the same topics into one recordTracker.
type consumerGroup struct {
	*cluster
	name       string
	subscribed []string
	records    *recordTracker
}

func (c *cluster) newConsumerGroup(topics ...string) *consumerGroup {
	return &consumerGroup{cluster: c, name: c.newGroup(), subscribed: topics, records: newRecordTracker()}
}

// memberOpts are the options of a member that notices a rebalance quickly.
func (g *consumerGroup) memberOpts(clientID string, opts ...kgo.Opt) []kgo.Opt {
	return g.clientOpts(append([]kgo.Opt{
		kgo.ClientID(clientID),
		kgo.ConsumerGroup(g.name),
		kgo.ConsumeTopics(g.subscribed...),
		kgo.HeartbeatInterval(250 * time.Millisecond),
		kgo.AutoCommitInterval(250 * time.Millisecond),
		kgo.FetchMaxWait(250 * time.Millisecond),
	}, opts...)...)
}

type member struct {
	*kgo.Client
	stopPolling func()
}

// join starts a polling member.
func (g *consumerGroup) join(clientID string, opts ...kgo.Opt) member {
	g.t.Helper()
	client := g.newClient(g.memberOpts(clientID, opts...)...)
	return member{client, consume(g.t, client, g.records)}
}

// shutDown ends a member as a service would.
func (m member) shutDown() {
	m.stopPolling()
	m.Close()
}

// owners gives each partition's owner by client ID.
type owners map[topicPartition]string

// counts returns how many partitions each owner has of each topic, in the order given.
func (o owners) counts(topics ...string) map[string][]int {
	counts := map[string][]int{}
	for partition, clientID := range o {
		if counts[clientID] == nil {
			counts[clientID] = make([]int, len(topics))
		}
		counts[clientID][slices.Index(topics, partition.topic)]++
	}
	return counts
}

// awaitSettled waits until a classic group is stable on the protocol, with
// just these members and one owner for each partition. The last condition
// rules out the pause between two cooperative rounds.
func (g *consumerGroup) awaitSettled(protocol string, clientIDs ...string) owners {
	g.t.Helper()
	var settled owners
	eventually(g.t, "the group settles on "+protocol, func(t *assert.CollectT) {
		group := g.describeClassicGroup(t, g.name)
		require.Equal(t, "Stable", group.State)
		require.Equal(t, protocol, group.Protocol)

		var present []string
		var assigned []topicPartition
		settled = owners{}
		for _, m := range group.Members {
			present = append(present, m.ClientID)
			assignment, ok := m.Assigned.AsConsumer()
			require.True(t, ok, "the assignment of %s is not a consumer's", m.ClientID)
			for _, topic := range assignment.Topics {
				for _, partition := range topic.Partitions {
					p := topicPartition{topic.Topic, partition}
					assigned = append(assigned, p)
					settled[p] = m.ClientID
				}
			}
		}
		require.ElementsMatch(t, clientIDs, present)
		require.ElementsMatch(t, g.partitionsOf(g.subscribed...), assigned)
	})
	return settled
}

// toolOwners returns the owners according to Kafka's consumer-groups tool.
func (g *consumerGroup) toolOwners(t require.TestingT) owners {
	owned := owners{}
	for partition, row := range g.groupToolRows(t, g.name) {
		if row.clientID != "" {
			owned[partition] = row.clientID
		}
	}
	return owned
}

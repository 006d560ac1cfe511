package integration

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/assign"
)

const (
	fairProtocol   = "kmon-fair"
	stickyProtocol = "cooperative-sticky"
)

func fairThenSticky() kgo.Opt {
	return kgo.Balancers(assign.Fair(), kgo.CooperativeStickyBalancer())
}

func TestFairSplitsEveryTopicEvenly(t *testing.T) {
	c := newCluster(t)
	topics := []string{c.newTopic(6), c.newTopic(6), c.newTopic(24)}
	g := c.newConsumerGroup(topics...)
	c.startLoad(g.records, topics...)
	join := func(clientID string) member { return g.join(clientID, kgo.Balancers(assign.Fair())) }
	settle := func(clientIDs ...string) owners {
		owned := g.awaitSettled(fairProtocol, clientIDs...)
		require.Equal(t, owned, g.toolOwners(t))
		g.records.awaitReaders(t, owned)
		return owned
	}

	firstLeader := join("a")
	g.awaitSettled(fairProtocol, "a")
	join("b")
	two := settle("a", "b")
	require.Equal(t, map[string][]int{"a": {3, 3, 12}, "b": {3, 3, 12}}, two.counts(topics...))

	join("c")
	three := settle("a", "b", "c")
	require.Equal(t, map[string][]int{"a": {2, 2, 8}, "b": {2, 2, 8}, "c": {2, 2, 8}}, three.counts(topics...))
	assert.Equal(t, 12, moves(two, three), "only the newcomer's share moves")

	// Six does not divide by four: the two small topics' extras must go to different members.
	join("d")
	four := settle("a", "b", "c", "d")
	require.ElementsMatch(t,
		[][]int{{2, 1, 6}, {2, 1, 6}, {1, 2, 6}, {1, 2, 6}},
		slices.Collect(maps.Values(four.counts(topics...))))
	assert.Equal(t, 9, moves(three, four), "only the newcomer's share moves")

	firstLeader.shutDown()
	rest := settle("b", "c", "d")
	require.Equal(t, map[string][]int{"b": {2, 2, 8}, "c": {2, 2, 8}, "d": {2, 2, 8}}, rest.counts(topics...))
	assert.Equal(t, 9, moves(four, rest), "only the leaver's share moves")
}

func TestRollingSwitchFromStickyToFairLosesNoRecord(t *testing.T) {
	c := newCluster(t)
	topics := []string{c.newTopic(3), c.newTopic(3), c.newTopic(12)}
	g := c.newConsumerGroup(topics...)
	stopLoad := c.startLoad(g.records, topics...)

	clientIDs := []string{"old-a", "old-b", "old-c"}
	var old []member
	for _, clientID := range clientIDs {
		old = append(old, g.join(clientID, kgo.Balancers(kgo.CooperativeStickyBalancer())))
	}
	g.records.awaitReaders(t, g.awaitSettled(stickyProtocol, clientIDs...))

	// The group can change protocol only once its last old member is gone.
	for i, step := range []struct{ replacement, protocol string }{
		{"new-a", stickyProtocol},
		{"new-b", stickyProtocol},
		{"new-c", fairProtocol},
	} {
		old[i].shutDown()
		g.join(step.replacement, fairThenSticky())
		clientIDs[i] = step.replacement
		g.records.awaitReaders(t, g.awaitSettled(step.protocol, clientIDs...))
	}

	assert.Equal(t,
		map[string][]int{"new-a": {1, 1, 4}, "new-b": {1, 1, 4}, "new-c": {1, 1, 4}},
		g.toolOwners(t).counts(topics...))
	stopLoad()
	g.records.awaitAllReceived(t)
}

func TestGroupFallsBackToStickyWhileAJavaConsumerIsIn(t *testing.T) {
	c := newCluster(t)
	topic := c.newTopic(6)
	g := c.newConsumerGroup(topic)
	stopLoad := c.startLoad(g.records, topic)
	requireSharedWithJava := func(clientID string) {
		owned := g.awaitSettled(stickyProtocol, clientID, "java")
		require.Equal(t, map[string][]int{clientID: {3}, "java": {3}}, owned.counts(topic))
		g.records.awaitReaders(t, owned)
	}

	leader := g.join("go-leader", fairThenSticky())
	g.records.awaitReaders(t, g.awaitSettled(fairProtocol, "go-leader"))
	stopJava := g.joinJava("java")
	requireSharedWithJava("go-leader")

	// Left alone, the Java consumer becomes the leader and does the next balance.
	leader.shutDown()
	g.awaitSettled(stickyProtocol, "java")
	g.join("go-follower", fairThenSticky())
	requireSharedWithJava("go-follower")

	stopJava()
	g.records.awaitReaders(t, g.awaitSettled(fairProtocol, "go-follower"))
	stopLoad()
	g.records.awaitAllReceived(t)
}

func TestStaticMembersKeepTheirPartitionsUnderFair(t *testing.T) {
	c := newCluster(t)
	topics := []string{c.newTopic(6), c.newTopic(12)}
	g := c.newConsumerGroup(topics...)
	stopLoad := c.startLoad(g.records, topics...)
	join := func(instance string) member {
		return g.join(instance, kgo.InstanceID(instance), kgo.Balancers(assign.Fair()))
	}

	members := map[string]member{"leader": join("leader")}
	g.awaitSettled(fairProtocol, "leader")
	members["follower"] = join("follower")
	before := g.awaitSettled(fairProtocol, "leader", "follower")
	require.Equal(t, map[string][]int{"leader": {3, 6}, "follower": {3, 6}}, before.counts(topics...))
	g.records.awaitReaders(t, before)

	for _, instance := range []string{"follower", "leader"} {
		oldID, oldGeneration := members[instance].GroupMetadata()
		members[instance].shutDown()
		members[instance] = join(instance)
		g.records.awaitReaders(t, before)

		newID, newGeneration := members[instance].GroupMetadata()
		require.NotEqual(t, oldID, newID, "the %s did not restart", instance)
		assert.Equal(t, oldGeneration, newGeneration, "the %s's restart caused a rebalance", instance)
	}

	// The restarted leader has not balanced yet, and must still move no more than it has to.
	join("third")
	after := g.awaitSettled(fairProtocol, "leader", "follower", "third")
	assert.Equal(t,
		map[string][]int{"leader": {2, 4}, "follower": {2, 4}, "third": {2, 4}},
		g.toolOwners(t).counts(topics...))
	assert.Equal(t, 6, moves(before, after))
	stopLoad()
	g.records.awaitAllReceived(t)
}

// moves counts the partitions that changed owner.
func moves(before, after owners) int {
	moved := 0
	for partition, owner := range after {
		if before[partition] != owner {
			moved++
		}
	}
	return moved
}

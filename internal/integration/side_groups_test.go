package integration

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"example.com/kmon/internal/side"
	"example.com/kmon/internal/test/workload"
)

func TestSideReadsAnyGroup(t *testing.T) {
	runAtOnce(t, map[string]func(*testing.T, *cluster){
		"subscriptions":     testSubscriptionsAreRead,
		"streams":           testStreamsGroupIsRead,
		"streams not ready": testStreamsGroupWithoutItsTopic,
		"share":             testShareGroupIsRead,
		"denied topic":      testDeniedTopicSparesTheCommits,
		"open transaction":  testOpenTransactionIsNamed,
	})
}

// A groupReader reads groups as the Watcher does.
type groupReader struct {
	c    *cluster
	side *side.Cluster
}

func (c *cluster) newGroupReader(opts ...kgo.Opt) groupReader {
	c.t.Helper()
	brokers, err := side.NewCluster(c.clientOpts(opts...))
	require.NoError(c.t, err)
	c.t.Cleanup(brokers.Close)
	_, err = brokers.Discover(c.t.Context())
	require.NoError(c.t, err)
	return groupReader{c: c, side: brokers}
}

func (r groupReader) coordinator(t require.TestingT, group string) kmsg.Requestor {
	found := r.c.admin.FindGroupCoordinators(r.c.t.Context(), group)[group]
	require.NoError(t, found.Err)
	return r.side.Broker(found.NodeID)
}

// listed reads a group as its coordinator lists it.
func (r groupReader) listed(t require.TestingT, group string) *side.Group {
	groups, err := side.ListGroups(r.c.t.Context(), r.coordinator(t, group))
	require.NoError(t, err)
	i := slices.IndexFunc(groups, func(g *side.Group) bool { return g.Name == group })
	require.GreaterOrEqual(t, i, 0, "the group is listed")
	return r.read(t, groups[i])
}

func (r groupReader) read(t require.TestingT, g *side.Group) *side.Group {
	side.ReadGroups(r.c.t.Context(), r.coordinator(t, g.Name), []*side.Group{g})
	return g
}

// awaitStable waits until the group's members have this many partitions between them.
func (r groupReader) awaitStable(group string, partitions int) (g *side.Group) {
	r.c.t.Helper()
	eventually(r.c.t, "the group is stable", func(t *assert.CollectT) {
		g = r.listed(t, group)
		require.Equal(t, "Stable", g.State)
		var assigned []side.Partition
		for _, m := range g.Members {
			assigned = append(assigned, m.Partitions...)
		}
		require.Len(t, assigned, partitions)
	})
	return g
}

// requireFoundAs checks that the group is found whichever kind it is taken for.
func (r groupReader) requireFoundAs(t *testing.T, group, kind string) {
	for _, takenFor := range []string{"", side.Classic, side.Consumer, side.Streams, side.Share} {
		g := r.read(t, &side.Group{Name: group, Kind: takenFor})
		require.Empty(t, g.Cause, "taken for %q", takenFor)
		require.Equal(t, kind, g.Kind, "taken for %q", takenFor)
		require.NotEmpty(t, g.Members, "taken for %q", takenFor)
	}
}

func firstOf(topic string) side.Partition { return side.Partition{Topic: topic} }

func testSubscriptionsAreRead(t *testing.T, c *cluster) {
	topic := c.newTopic(2)
	r := c.newGroupReader()
	for _, want := range []struct {
		kind    string
		opts    []kgo.Opt
		pattern bool
	}{
		{kind: side.Classic},
		{kind: side.Classic, opts: []kgo.Opt{kgo.ConsumeRegex()}},
		{kind: side.Consumer, opts: []kgo.Opt{kgo.ServerSideBalancer()}},
		{kind: side.Consumer, opts: []kgo.Opt{kgo.ServerSideBalancer(), kgo.ConsumeRegex()}, pattern: true},
	} {
		group := c.newGroup()
		c.newClient(append(want.opts, kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic))...)
		member := r.awaitStable(group, 2).Members[0]
		assert.Equal(t, !want.pattern, member.SubscriptionKnown)
		if want.pattern {
			assert.Contains(t, member.Pattern, topic)
			assert.Empty(t, member.Topics)
		} else {
			assert.Empty(t, member.Pattern)
			assert.Equal(t, []string{topic}, member.Topics)
		}
		r.requireFoundAs(t, group, want.kind)
	}
	assert.Equal(t, "GROUP_ID_NOT_FOUND", r.read(t, &side.Group{Name: c.newGroup()}).Cause)
}

func testStreamsGroupIsRead(t *testing.T, c *cluster) {
	wide := c.newTopic(2)
	narrow := c.newTopic(1)
	repartition := c.newTopic(2)
	first := reading("0", wide, narrow)
	first.RepartitionSinkTopics = []string{repartition}
	second := reading("1")
	second.RepartitionSourceTopics = []kmsg.TopicInfo{{Topic: repartition}}
	group := c.newGroup()
	member := c.joinStreamsGroup(group, first, second)
	member.awaitTasks(4)
	member.commit(wide, 7)
	commits := map[side.Partition]side.Offset{firstOf(wide): {Offset: 7}}

	r := c.newGroupReader()
	g := r.awaitStable(group, 5)
	assert.Equal(t, side.Streams, g.Kind)
	assert.Equal(t, commits, g.Commits)
	assert.Equal(t, "streams", g.Members[0].ClientID)
	assert.True(t, g.Members[0].SubscriptionKnown)
	assert.ElementsMatch(t, []string{wide, narrow, repartition}, g.Members[0].Topics)
	assert.ElementsMatch(t, []side.Partition{
		firstOf(wide), {Topic: wide, Index: 1}, firstOf(narrow), firstOf(repartition), {Topic: repartition, Index: 1},
	}, g.Members[0].Partitions)
	r.requireFoundAs(t, group, side.Streams)

	for _, versions := range []*kversion.Versions{kversion.V4_0_0(), kversion.V3_0_0()} {
		assert.Equal(t,
			&side.Group{Name: group, Kind: side.Streams, State: "Stable", Commits: commits, MembersCause: "UNSUPPORTED_VERSION"},
			c.newGroupReader(kgo.MaxVersions(versions)).listed(t, group))
	}

	member.leave()
	assert.Equal(t, &side.Group{Name: group, Kind: side.Streams, State: "Empty", Commits: commits}, r.listed(t, group))
}

func testStreamsGroupWithoutItsTopic(t *testing.T, c *cluster) {
	group := c.newGroup()
	missing := c.uniqueName()
	c.joinStreamsGroup(group, reading("0", missing))
	g := c.newGroupReader().listed(t, group)
	require.Equal(t, "NotReady", g.State)
	assert.False(t, g.Rebalancing())
	require.Len(t, g.Members, 1)
	assert.Equal(t, []string{missing}, g.Members[0].Topics)
	assert.Empty(t, g.Members[0].Partitions)
}

// newShareGroup returns the name of a share group that will begin at the start of each log.
func (c *cluster) newShareGroup() string {
	c.t.Helper()
	group := c.newGroup()
	req := kmsg.NewPtrIncrementalAlterConfigsRequest()
	req.Resources = []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig,
		ResourceName: group,
		Configs:      []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "share.auto.offset.reset", Value: new("earliest")}},
	}}
	resp, err := req.RequestWith(c.t.Context(), c.raw)
	require.NoError(c.t, err)
	require.NoError(c.t, kerr.ErrorForCode(resp.Resources[0].ErrorCode))
	return group
}

// acceptShared polls until it has accepted n records.
func acceptShared(t *testing.T, member *kgo.Client, n int) {
	ctx, cancel := attemptContext()
	defer cancel()
	for n > 0 {
		records := member.PollFetches(ctx).Records()
		require.NoError(t, ctx.Err())
		for _, record := range records {
			record.Ack(kgo.AckAccept)
		}
		require.NoError(t, member.FlushAcks(ctx))
		n -= len(records)
	}
}

func testShareGroupIsRead(t *testing.T, c *cluster) {
	topic := c.newTopic(1)
	group := c.newShareGroup()
	producer := c.newClient(workload.Manual())
	workload.Send(t, producer, topic, 0, 10)
	member := c.newClient(kgo.ShareGroup(group), kgo.ConsumeTopics(topic))
	acceptShared(t, member, 10)
	other := c.newClient(kgo.ShareGroup(group), kgo.ConsumeTopics(topic))

	r := c.newGroupReader()
	g := r.awaitStable(group, 2)
	assert.Equal(t, side.Share, g.Kind)
	for _, m := range g.Members {
		assert.Equal(t, []side.Partition{firstOf(topic)}, m.Partitions)
		assert.Equal(t, []string{topic}, m.Topics)
		assert.True(t, m.SubscriptionKnown)
	}
	r.requireFoundAs(t, group, side.Share)

	member.Close()
	other.Close()
	workload.Send(t, producer, topic, 0, 5)
	eventually(t, "the empty group has its lag", func(t *assert.CollectT) {
		g := r.listed(t, group)
		require.Equal(t, "Empty", g.State)
		require.Equal(t, map[side.Partition]int64{firstOf(topic): 5}, g.ShareLag)
		// Kafka stores the start offset from before the last acknowledgement.
		require.Contains(t, g.Commits, firstOf(topic))
		require.LessOrEqual(t, g.Commits[firstOf(topic)].Offset, int64(10))
	})
}

// lagBehind returns a group's lag in logs that all have the same end.
func lagBehind(g *side.Group, end int64) map[side.Partition]int64 {
	if g.Kind == side.Share {
		return g.ShareLag
	}
	lag := map[side.Partition]int64{}
	for p, commit := range g.Commits {
		lag[p] = end - commit.Offset
	}
	return lag
}

func testDeniedTopicSparesTheCommits(t *testing.T, c *cluster) {
	allowed := c.newTopic(1)
	denied := c.newTopic(1)
	producer := c.newClient(workload.Manual())
	workload.Send(t, producer, allowed, 0, 3)
	workload.Send(t, producer, denied, 0, 3)
	topics := kgo.ConsumeTopics(allowed, denied)
	groups := map[string]string{
		side.Classic: c.newGroup(), side.Consumer: c.newGroup(), side.Streams: c.newGroup(), side.Share: c.newShareGroup(),
	}
	commitOften := kgo.AutoCommitInterval(200 * time.Millisecond)
	workload.Poll(t, c.newClient(topics, commitOften, kgo.ConsumerGroup(groups[side.Classic])))
	workload.Poll(t, c.newClient(topics, commitOften, kgo.ConsumerGroup(groups[side.Consumer]), kgo.ServerSideBalancer()))
	streams := c.joinStreamsGroup(groups[side.Streams], reading("0", allowed, denied))
	acceptShared(t, c.newClient(topics, kgo.ShareGroup(groups[side.Share])), 6)
	streams.awaitTasks(1)
	streams.commit(allowed, 3)
	streams.commit(denied, 3)

	r := c.newGroupReader(c.restrictedOpts()...)
	for _, group := range groups {
		eventually(t, "both commits can be read", func(t *assert.CollectT) {
			g := r.listed(t, group)
			require.Equal(t, "Stable", g.State)
			require.Equal(t, map[side.Partition]int64{firstOf(allowed): 0, firstOf(denied): 0}, lagBehind(g, 3))
		})
	}

	c.denyOnTopic(denied, kmsg.ACLOperationDescribe)
	for kind, group := range groups {
		g := r.listed(t, group)
		assert.Equal(t, "Stable", g.State, kind)
		for _, g := range []*side.Group{g, r.read(t, &side.Group{Name: group})} {
			assert.Equal(t, kind, g.Kind)
			assert.Empty(t, g.Cause, kind)
			assert.Equal(t, map[side.Partition]int64{firstOf(allowed): 0}, lagBehind(g, 3), kind)
			if kind != side.Classic {
				assert.Equal(t, "TOPIC_AUTHORIZATION_FAILED", g.MembersCause, kind)
				continue
			}
			// The broker does not look into a classic group's assignments.
			require.Len(t, g.Members, 1)
			assert.Contains(t, g.Members[0].Partitions, firstOf(denied))
		}
	}
}

func testOpenTransactionIsNamed(t *testing.T, c *cluster) {
	topic := c.newTopic(1)
	workload.Send(t, c.newClient(workload.Manual()), topic, 0, 3)
	id := c.uniqueName()
	var producers []*kgo.Client
	for _, id := range []string{id, c.uniqueName()} {
		producer := c.newClient(workload.Manual(), kgo.TransactionalID(id), kgo.TransactionTimeout(waitTimeout))
		require.NoError(t, producer.BeginTransaction())
		workload.Send(t, producer, topic, 0, 2)
		producers = append(producers, producer)
	}
	producerID, _, err := producers[0].ProducerID(t.Context())
	require.NoError(t, err)

	r := c.newGroupReader(c.restrictedOpts()...)
	oldest := func() map[side.Partition]side.Transaction {
		return side.OldestTransactions(t.Context(), r.side.Broker(c.leaderOf(topic, 0)), []side.Partition{firstOf(topic)})
	}
	coordinator := c.admin.FindTxnCoordinators(t.Context(), id)[id]
	require.NoError(t, coordinator.Err)
	ids := func() map[int64]string {
		return side.TransactionalIDs(t.Context(), r.side.Broker(coordinator.NodeID), []int64{producerID})
	}
	txn := oldest()[firstOf(topic)]
	assert.Equal(t, producerID, txn.ProducerID)
	assert.Equal(t, int64(3), txn.FirstOffset)
	assert.Equal(t, map[int64]string{producerID: id}, ids())

	allow := c.denyOnTopic(topic, kmsg.ACLOperationRead)
	assert.Empty(t, oldest())
	assert.NotEmpty(t, ids())
	allow()
	c.deny(kmsg.ACLResourceTypeTransactionalId, id, kmsg.ACLOperationDescribe)
	assert.NotEmpty(t, oldest())
	assert.Empty(t, ids())

	for _, producer := range producers {
		require.NoError(t, producer.EndTransaction(t.Context(), kgo.TryAbort))
	}
	eventually(t, "no transaction is open", func(t *assert.CollectT) { require.Empty(t, oldest()) })
}

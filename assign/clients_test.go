//go:build synctests

package assign_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/assign"
)

const groupID = "billing"

type topicPartition struct {
	topic     string
	partition int32
}

// A liveGroup is real clients on kfake in virtual time. It follows their
// callbacks, and fails the test if a partition ever has two owners.
type liveGroup struct {
	t       *testing.T
	network kfake.VirtualNetwork
	cluster *kfake.Cluster
	admin   *kadm.Client
	topics  []string

	mu      sync.Mutex
	owners  map[topicPartition]string
	revoked int
}

func runLive(t *testing.T, topics map[string]int32, script func(*testing.T, *liveGroup)) {
	synctest.Test(t, func(t *testing.T) {
		g := &liveGroup{t: t, topics: slices.Sorted(maps.Keys(topics)), owners: make(map[topicPartition]string)}
		opts := []kfake.Opt{kfake.ListenFn(g.network.Listen), kfake.Ports(9092, 9093)}
		for topic, count := range topics {
			opts = append(opts, kfake.SeedTopics(count, topic))
		}
		var err error
		g.cluster, err = kfake.NewCluster(opts...)
		require.NoError(t, err)
		t.Cleanup(g.cluster.Close)
		g.admin = kadm.NewClient(g.client())
		script(t, g)
	})
}

func (g *liveGroup) client(opts ...kgo.Opt) *kgo.Client {
	cl, err := kgo.NewClient(append(opts, kgo.SeedBrokers(g.cluster.ListenAddrs()...), kgo.Dialer(g.network.DialContext))...)
	require.NoError(g.t, err)
	g.t.Cleanup(cl.Close)
	return cl
}

// join adds a Fair member that reads every topic, unless opts say otherwise.
func (g *liveGroup) join(name string, opts ...kgo.Opt) *kgo.Client {
	gain := func(_ context.Context, _ *kgo.Client, gained partitions) {
		g.each(gained, func(p topicPartition) {
			assert.Empty(g.t, g.owners[p], "%s was given %v", name, p)
			g.owners[p] = name
		})
	}
	lose := func(_ context.Context, _ *kgo.Client, lost partitions) {
		g.each(lost, func(p topicPartition) {
			delete(g.owners, p)
			g.revoked++
		})
	}
	revoke := func(ctx context.Context, cl *kgo.Client, revoked partitions) {
		// A member that rejoins in no time can overtake another's sync, which
		// the coordinator then refuses, and that costs an extra round.
		time.Sleep(100 * time.Millisecond)
		lose(ctx, cl, revoked)
	}
	return g.client(append([]kgo.Opt{
		kgo.ConsumerGroup(groupID), kgo.ConsumeTopics(g.topics...), kgo.Balancers(assign.Fair()),
		kgo.OnPartitionsAssigned(gain), kgo.OnPartitionsRevoked(revoke), kgo.OnPartitionsLost(lose),
		kgo.MetadataMaxAge(10 * time.Second),
	}, opts...)...)
}

func (g *liveGroup) each(ps partitions, do func(topicPartition)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for topic, numbers := range ps {
		for _, p := range numbers {
			do(topicPartition{topic, p})
		}
	}
}

// shares are counts of partitions, by member and then topic.
type shares = map[string]map[string]int

// settle lets rebalances finish, and returns the result and how many partitions
// were given up since the last call.
func (g *liveGroup) settle() (counts shares, revoked int) {
	time.Sleep(30 * time.Second)
	synctest.Wait()
	g.mu.Lock()
	defer g.mu.Unlock()
	counts = make(shares)
	for p, owner := range g.owners {
		if counts[owner] == nil {
			counts[owner] = make(map[string]int)
		}
		counts[owner][p.topic]++
	}
	revoked = g.revoked
	g.revoked = 0
	return counts, revoked
}

func (g *liveGroup) protocol() string {
	described, err := g.admin.DescribeGroups(g.t.Context(), groupID)
	require.NoError(g.t, err)
	return described[groupID].Protocol
}

// leadFromRacks makes broker 0 report rack east and broker 1 rack west, and has
// them lead these topics. kfake itself puts all brokers in one rack.
func (g *liveGroup) leadFromRacks(leaders map[string]int32) {
	for topic, broker := range leaders {
		for _, p := range g.cluster.PartitionInfos(topic) {
			require.NoError(g.t, g.cluster.MoveTopicPartition(topic, p.Partition, broker))
		}
	}
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(g.t.Context(), g.client())
	require.NoError(g.t, err)
	for i, broker := range metadata.Brokers {
		metadata.Brokers[i].Rack = new([]string{"east", "west"}[broker.NodeID])
	}
	g.cluster.ControlKey(kmsg.Metadata.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		g.cluster.KeepControl()
		answer := *metadata
		answer.Version = request.GetVersion()
		return &answer, nil, true
	})
}

func TestClientsScaleOutAndIn(t *testing.T) {
	runLive(t, map[string]int32{"a": 18, "b": 18}, func(t *testing.T, g *liveGroup) {
		want := make(shares)
		for i := range 8 {
			g.join(fmt.Sprint(i))
			want[fmt.Sprint(i)] = map[string]int{"a": 2, "b": 2}
		}
		g.settle()
		before := g.cluster.GroupInfo(groupID).Epoch

		ninth := g.join("ninth")
		want["ninth"] = map[string]int{"a": 2, "b": 2}
		got, revoked := g.settle()
		assert.Equal(t, want, got)
		assert.Equal(t, 4, revoked)
		assert.Equal(t, before+2, g.cluster.GroupInfo(groupID).Epoch)
		assert.Equal(t, assign.Protocol, g.protocol())

		ninth.Close()
		got, revoked = g.settle()
		assert.Len(t, got, 8)
		assert.Equal(t, 4, revoked, "only the leaver's partitions move")
	})
}

func TestClientsSwitchFromStickyWhileRunning(t *testing.T) {
	runLive(t, map[string]int32{"a": 24, "b": 24, "c": 96}, func(t *testing.T, g *liveGroup) {
		sticky := kgo.CooperativeStickyBalancer()
		old := []*kgo.Client{g.join("old-0", kgo.Balancers(sticky)), g.join("old-1", kgo.Balancers(sticky))}
		for i, cl := range old {
			g.join(fmt.Sprint("new-", i), kgo.Balancers(assign.Fair(), sticky))
			g.settle()
			assert.Equal(t, sticky.ProtocolName(), g.protocol())
			cl.Close()
		}

		got, _ := g.settle()
		half := map[string]int{"a": 12, "b": 12, "c": 48}
		assert.Equal(t, shares{"new-0": half, "new-1": half}, got)
		assert.Equal(t, assign.Protocol, g.protocol())
	})
}

func TestClientsFollowGrownAndDroppedTopics(t *testing.T) {
	runLive(t, map[string]int32{"a": 2, "b": 4}, func(t *testing.T, g *liveGroup) {
		leader := g.join("leader")
		g.settle()
		g.join("follower")
		g.settle()

		_, err := g.admin.UpdatePartitions(t.Context(), 4, "a")
		require.NoError(t, err)
		got, revoked := g.settle()
		assert.Equal(t, shares{"leader": {"a": 2, "b": 2}, "follower": {"a": 2, "b": 2}}, got)
		assert.Zero(t, revoked)

		leader.PurgeTopicsFromConsuming("b")
		got, _ = g.settle()
		assert.Equal(t, shares{"leader": {"a": 4}, "follower": {"b": 4}}, got)
	})
}

func TestStaticClientsRestartWithoutMoves(t *testing.T) {
	runLive(t, map[string]int32{"a": 5, "b": 3}, func(t *testing.T, g *liveGroup) {
		clients := make(map[string]*kgo.Client)
		names := []string{"leader", "follower"}
		for _, name := range names {
			clients[name] = g.join(name, kgo.InstanceID(name))
			g.settle()
		}
		want := maps.Clone(g.owners)
		require.Len(t, want, 8)

		for _, name := range names {
			clients[name].Close()
			g.join(name, kgo.InstanceID(name))
			_, revoked := g.settle()
			assert.Equal(t, want, g.owners, "after the %s restarted", name)
			assert.Equal(t, 4, revoked, "only the restarted member lets go")
		}
	})
}

func TestClientsInRacks(t *testing.T) {
	for _, test := range []struct {
		name       string
		balancer   kgo.GroupBalancer
		partitions int32
		want       shares
	}{
		{"racks place the extras", assign.Fair(), 3, shares{"east": {"a": 1, "b": 2}, "west": {"a": 2, "b": 1}}},
		{"topics come first by default", assign.Fair(), 4, shares{"east": {"a": 2, "b": 2}, "west": {"a": 2, "b": 2}}},
		{"racks before topics", assign.Fair(assign.WithRacksBeforeTopics()), 4, shares{"east": {"b": 4}, "west": {"a": 4}}},
	} {
		t.Run(test.name, func(t *testing.T) {
			runLive(t, map[string]int32{"a": test.partitions, "b": test.partitions}, func(t *testing.T, g *liveGroup) {
				g.leadFromRacks(map[string]int32{"a": 1, "b": 0})
				for _, rack := range []string{"east", "west"} {
					g.join(rack, kgo.Rack(rack), kgo.Balancers(test.balancer))
				}
				got, _ := g.settle()
				assert.Equal(t, test.want, got)
			})
		})
	}
}

package integration

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/assign/level"
	"example.com/kmon/hooks"
	"example.com/kmon/kmon"
	"example.com/kmon/kmon/health"
)

// levelingMembers are the watched, static and classic members of one group.
type levelingMembers struct {
	*findingRecorder
	group     *consumerGroup
	clients   map[string]*kgo.Client
	balancers map[string]*level.Balancer
}

func (g *consumerGroup) newLevelingMembers() *levelingMembers {
	return &levelingMembers{
		findingRecorder: g.newFindingRecorder(kmon.WithGrace(5 * time.Second)),
		group:           g,
		clients:         map[string]*kgo.Client{},
		balancers:       map[string]*level.Balancer{},
	}
}

// start closes the member of that name first, if there is one.
func (m *levelingMembers) start(name string) {
	t := m.c.t
	if old := m.clients[name]; old != nil {
		old.CloseAllowingRebalance()
	}
	balancer, err := level.New()
	require.NoError(t, err)
	client := m.newClient(m.group.memberOpts(name, kgo.InstanceID(name), kgo.Balancers(balancer), kgo.BlockRebalanceOnPoll())...)
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, balancer.Run(t.Context(), client)) })
	t.Cleanup(running.Wait)
	m.clients[name] = client
	m.balancers[name] = balancer
	eventually(t, name+" has joined", func(t *assert.CollectT) {
		require.Equal(t, hooks.Active, m.facts(t, name).Member.Heartbeat)
	})
}

// awaitConverted waits until just these members say that their group is converted, both in a
// finding and in their Balancer's status.
func (m *levelingMembers) awaitConverted(want ...string) {
	m.c.t.Helper()
	eventually(m.c.t, "the members know whether their group is converted", func(t *assert.CollectT) {
		var reporting, holding []string
		for _, f := range m.monitor.Report().Findings {
			if f.Code == health.BalancerInactive {
				require.Equal(t, "group_converted", f.Cause)
				reporting = append(reporting, f.Client)
			}
		}
		for name, balancer := range m.balancers {
			if balancer.Status().Hold == level.GroupConverted {
				holding = append(holding, name)
			}
		}
		require.ElementsMatch(t, want, reporting)
		require.ElementsMatch(t, want, holding)
	})
}

func (m *levelingMembers) assertClassic() {
	m.c.t.Helper()
	for name, balancer := range m.balancers {
		assert.Equal(m.c.t, fairProtocol, m.facts(m.c.t, name).Member.Balancer, name)
		assert.NotEqual(m.c.t, level.GroupConverted, balancer.Status().Hold, name)
	}
}

func TestMembersSayWhileTheirGroupIsConvertedToKIP848(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	topics := []string{c.newTopic(6), c.newTopic(6)}
	g := c.newConsumerGroup(topics...)
	m := g.newLevelingMembers()
	m.start("leader")
	m.start("follower")
	g.awaitSettled(fairProtocol, "leader", "follower")
	for _, name := range []string{"leader", "follower"} {
		m.start(name) // a static member that restarts is handed its old assignment
		m.assertClassic()
	}

	newcomer := g.join("newcomer", kgo.ServerSideBalancer())
	eventually(t, "the broker converts the group", func(t *assert.CollectT) {
		listed, err := c.admin.ListGroupsByType(c.t.Context(), []string{"consumer"})
		require.NoError(t, err)
		require.Contains(t, listed.Groups(), g.name)
	})
	m.awaitConverted("leader", "follower")
	m.start("late")
	m.awaitConverted("leader", "follower", "late")

	newcomer.shutDown()
	g.awaitSettled(fairProtocol, "leader", "follower", "late")
	m.awaitConverted()
	m.assertClassic()
	owned := g.awaitSettled(fairProtocol, "leader", "follower", "late")
	assert.Equal(t, map[string][]int{"leader": {2, 2}, "follower": {2, 2}, "late": {2, 2}}, owned.counts(topics...))
	m.assertOnly()
}

func TestMembersSayThatTheBrokersAssignmentOutlastsAStaticRollback(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	g := c.newConsumerGroup(c.newTopic(6))
	m := g.newLevelingMembers()
	newer := g.join("rolled-back", kgo.InstanceID("rolled-back"), kgo.ServerSideBalancer())
	eventually(t, "the KIP-848 member has joined", func(t *assert.CollectT) {
		_, epoch := newer.GroupMetadata()
		require.Positive(t, epoch)
	})
	m.start("classic")
	m.awaitConverted("classic")
	eventually(t, "the classic member has its share", func(t *assert.CollectT) {
		require.Len(t, m.facts(t, "classic").Member.Owned[g.subscribed[0]], 3)
	})

	newer.shutDown()
	m.start("rolled-back")
	g.awaitSettled(fairProtocol, "classic", "rolled-back")
	m.awaitConverted("classic", "rolled-back")
	for _, name := range []string{"classic", "rolled-back"} {
		m.start(name)
		assert.True(t, m.facts(t, name).Member.Converted, "%s has restarted with the broker's assignment", name)
	}

	m.start("third")
	g.awaitSettled(fairProtocol, "classic", "rolled-back", "third")
	m.awaitConverted()
}

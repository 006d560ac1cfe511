package integration

import (
	"context"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/assign"
	"example.com/kmon/assign/level"
	"example.com/kmon/internal/task"
	"example.com/kmon/internal/test/workload"
)

func TestLevelingDrainsBeforeSticky(t *testing.T) {
	c := newCluster(t)
	output, err := exec.CommandContext(t.Context(), "go", "run", "../../examples/leveling",
		"-brokers", strings.Join(c.seeds, ","), "-members", "10", "-partitions", "13", "-peak", "1m").CombinedOutput()
	require.NoError(t, err, "%s", output)
	t.Logf("%s", output)

	drain := func(balancer string) int {
		row := regexp.MustCompile(`(?m)^` + balancer + ` +(\d+) s .* 0 +0$`).FindSubmatch(output)
		require.NotNil(t, row, "%s drains with nothing lost or repeated", balancer)
		seconds, err := strconv.Atoi(string(row[1]))
		require.NoError(t, err)
		return seconds
	}
	assert.Less(t, drain("leveling"), drain("sticky"))
}

// Kafka gives a static leader that restarts its old assignment, and franz-go
// then skips the balancer's Balance.
func TestLevelingResumesUnderARestartedStaticLeader(t *testing.T) {
	c := newCluster(t)
	topic := c.newTopic(4)
	g := c.newConsumerGroup(topic)

	_, stopFirst := g.joinLeveling("leader", boundedPoll)
	g.awaitSettled(assign.Protocol, "leader")
	g.joinLeveling("follower", boundedPoll)
	before := g.awaitSettled(assign.Protocol, "leader", "follower")
	stopFirst()
	restarted, _ := g.joinLeveling("leader", boundedPoll)

	producer := c.newClient(workload.Manual())
	for partition, owner := range before {
		if owner == "leader" {
			workload.Send(t, producer, topic, partition.partition, 2000)
		}
	}
	eventually(t, "the follower takes over some of the backlog", func(t *assert.CollectT) {
		require.Positive(t, restarted.Status().Rebalances, "%+v", restarted.Status())
		g.records.mu.Lock()
		defer g.records.mu.Unlock()
		require.Len(t, owners(g.records.readers).counts(topic), 2)
	})
	g.records.mu.Lock()
	defer g.records.mu.Unlock()
	assert.Len(t, g.records.received, g.records.deliveries, "no record is repeated")
}

func TestLevelingHoldsWhileAFollowerIsInALongPoll(t *testing.T) {
	c := newCluster(t)
	topic := c.newTopic(4)
	g := c.newConsumerGroup(topic)

	leader, _ := g.joinLeveling("leader", boundedPoll)
	g.awaitSettled(assign.Protocol, "leader")
	g.joinLeveling("follower", unboundedPoll)
	before := g.awaitSettled(assign.Protocol, "leader", "follower")

	// The leader is behind enough to want a move, and the follower's first poll
	// outlasts the rebalance timeout.
	producer := c.newClient(workload.Manual())
	for partition, owner := range before {
		workload.Send(t, producer, topic, partition.partition, map[string]int{"leader": 8000, "follower": 2500}[owner])
	}
	eventually(t, "the leader holds, or levels", func(t *assert.CollectT) {
		status := leader.Status()
		require.True(t, status.Hold == level.MayTimeOut || status.Rebalances > 0, "%+v", status)
	})
	assert.Equal(t, level.Status{Hold: level.MayTimeOut}, leader.Status())
	assert.Equal(t, before, g.awaitSettled(assign.Protocol, "leader", "follower"))
	g.records.mu.Lock()
	defer g.records.mu.Unlock()
	assert.Len(t, g.records.received, g.records.deliveries, "no record is repeated")
}

// These are limits for PollRecords.
const boundedPoll, unboundedPoll = 20, 0

// joinLeveling starts a static member that does 20 records a second.
func (g *consumerGroup) joinLeveling(name string, pollLimit int) (lv *level.Balancer, stop func()) {
	lv, err := level.New()
	require.NoError(g.t, err)
	client := g.newClient(g.memberOpts(name, kgo.InstanceID(name), kgo.Balancers(lv), kgo.BlockRebalanceOnPoll(), kgo.AutoCommitMarks())...)

	var running sync.WaitGroup
	running.Go(func() { assert.NoError(g.t, lv.Run(g.t.Context(), client)) })
	g.t.Cleanup(running.Wait)
	polling := workload.Repeat(g.t, 0, func(ctx context.Context, _ *workload.Loop) {
		defer client.AllowRebalance()
		for record := range client.PollRecords(ctx, pollLimit).RecordsAll() {
			task.Sleep(ctx, 50*time.Millisecond)
			g.records.noteReceived(name, idOf(record))
			client.MarkCommitRecords(record)
		}
	})
	return lv, member{client, polling.Stop}.shutDown
}

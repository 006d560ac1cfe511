package integration

import (
	"net"
	"slices"
	"strconv"
	"syscall"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Each fault is undone when the test ends. Node 1 is the only controller:
// while it is down no leader is elected and no ISR changes.

// killNode ends a broker without warning.
func (c *cluster) killNode(node int32) {
	c.t.Helper()
	c.takeDown("kill", node)
	c.requireRefused(node)
}

// stopNode shuts a broker down gracefully, so it hands over its partitions first.
func (c *cluster) stopNode(node int32) {
	c.t.Helper()
	c.takeDown("stop", node)
	c.requireRefused(node)
}

// freezeNode leaves a broker's connections open and unanswered. A request of
// c.admin may land on it and wait out its timeout.
func (c *cluster) freezeNode(node int32) {
	c.t.Helper()
	c.takeDown("freeze", node)
}

// thawNode resumes a frozen broker.
func (c *cluster) thawNode(node int32) {
	c.t.Helper()
	c.bringUp("thaw", node)
}

// startNode starts a broker on its old data and returns once it serves.
func (c *cluster) startNode(node int32) {
	c.t.Helper()
	c.bringUp("start", node)
}

func (c *cluster) takeDown(command string, node int32) {
	c.t.Helper()
	c.skipUnlessScripted()
	c.t.Cleanup(c.restore)
	c.down[node] = true
	runScript(c.t, command, strconv.Itoa(int(node)))
}

func (c *cluster) bringUp(command string, node int32) {
	c.t.Helper()
	runScript(c.t, command, strconv.Itoa(int(node)))
	delete(c.down, node)
}

// skipUnlessScripted skips the test on a cluster that .ci/kafka does not run.
func (c *cluster) skipUnlessScripted() {
	c.t.Helper()
	if scripted := splitSeeds(runScript(c.t, "seeds")); !slices.Equal(scripted, c.seeds) {
		c.t.Skipf("needs the cluster of .ci/kafka at %v; KMON_KAFKA_PORT chooses another", scripted)
	}
}

func (c *cluster) requireRefused(node int32) {
	c.t.Helper()
	eventually(c.t, "the broker refuses connections", func(t *assert.CollectT) {
		conn, err := net.DialTimeout("tcp", c.seeds[node-1], attemptTimeout)
		if err == nil {
			conn.Close()
		}
		require.ErrorIs(t, err, syscall.ECONNREFUSED)
	})
}

// restore undoes every fault and waits until the cluster is healthy.
func (c *cluster) restore() {
	c.t.Helper()
	// Node by node, since a whole-cluster start discards the data if none runs.
	for node := int32(1); node <= int32(len(c.seeds)); node++ {
		if c.down[node] {
			c.startNode(node)
		}
	}
	c.awaitHealthy()
}

// awaitFenced waits until no running broker lists the node, as a broker or as a leader.
func (c *cluster) awaitFenced(node int32) {
	c.t.Helper()
	eventually(c.t, "the broker is fenced", func(t *assert.CollectT) {
		for _, view := range c.metadataViews(t) {
			for _, broker := range view.Brokers {
				require.NotEqual(t, node, broker.NodeID)
			}
			for _, topic := range view.Topics {
				for _, p := range topic.Partitions {
					require.NotEqual(t, node, p.Leader)
				}
			}
		}
	})
}

// awaitHealthy waits for full ISRs and preferred leaders, after which nothing
// moves by itself under the next test.
func (c *cluster) awaitHealthy() {
	c.t.Helper()
	eventually(c.t, "the cluster is healthy", func(t *assert.CollectT) {
		for _, view := range c.metadataViews(t) {
			require.Len(t, view.Brokers, len(c.seeds))
			for _, topic := range view.Topics {
				for _, p := range topic.Partitions {
					require.ElementsMatch(t, p.Replicas, p.ISR, "ISR of %s %d", *topic.Topic, p.Partition)
					require.Equal(t, p.Replicas[0], p.Leader, "leader of %s %d", *topic.Topic, p.Partition)
				}
			}
		}
	})
}

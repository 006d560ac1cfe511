package integration

import (
	"context"
	"flag"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/assign"
	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/task"
	"example.com/kmon/internal/test/collected"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon"
)

var (
	chaosFor  = flag.Duration("chaos", 0, "how long TestChaos goes on; 0 plays each fault once")
	chaosSeed = flag.Uint64("chaos.seed", 1, "seeds the order, targets and lengths of TestChaos's faults")
)

const chaosMembers = 3 // in each group, between faults

// chaos is two producers and two groups, watched by one Monitor.
type chaos struct {
	*findingRecorder
	rng     *rand.Rand
	tracker *chaosRecords
	faults  map[string]int

	plain, transactional string // topics
	producer             *kgo.Client
	fair, leveling       *chaosGroup
	formerRebalances     int         // leveling rebalances by members that have left
	draining             atomic.Bool // once set, the leveling group stops working slowly
}

func newChaos(c *cluster) *chaos {
	x := &chaos{
		findingRecorder: c.newFindingRecorder(kmon.WithGrace(5 * time.Second)),
		rng:             rand.New(rand.NewPCG(*chaosSeed, 0)), faults: map[string]int{},
		plain: c.newTopic(9, "min.insync.replicas=2"), transactional: c.newTopic(3, "min.insync.replicas=2"),
	}
	newGroup := func(balancer string) *chaosGroup {
		return &chaosGroup{c.newConsumerGroup(x.plain, x.transactional), balancer, map[string]*chaosMember{}}
	}
	x.fair = newGroup("fair")
	x.leveling = newGroup("level")
	x.tracker = newChaosRecords(1000*int((*chaosFor+10*time.Minute)/time.Second), x.fair.name, x.leveling.name)
	x.producer = x.newClient(x.producerOpts("producer")...)
	c.t.Cleanup(x.leaveGroups)
	for _, g := range x.groups() {
		for range chaosMembers {
			x.addMember(g)
		}
	}
	x.awaitSettled()
	return x
}

func (x *chaos) groups() []*chaosGroup { return []*chaosGroup{x.fair, x.leveling} }

func (g *chaosGroup) names() []string { return slices.Sorted(maps.Keys(g.members)) }

func (x *chaos) awaitSettled() {
	for _, g := range x.groups() {
		g.awaitSettled(assign.Protocol, g.names()...)
	}
}

func (x *chaos) leaveGroups() {
	for _, g := range x.groups() {
		for _, m := range g.members {
			m.leave()
		}
	}
}

func (x *chaos) note(fault string) {
	x.c.t.Log(fault)
	x.faults[fault]++
}

// pauseUpTo waits for a random time, so that a step may or may not overlap with the next.
func (x *chaos) pauseUpTo(most time.Duration) {
	task.Sleep(x.c.t.Context(), time.Duration(x.rng.Int64N(int64(most))))
}

// peak produces more than a minute of work for the leveling member that has the most partitions.
func (x *chaos) peak() {
	x.note("peak")
	var busiest []topicPartition
	for _, name := range x.leveling.names() {
		var owned []topicPartition
		for _, partition := range x.facts(x.c.t, name).Member.Owned[x.plain] {
			owned = append(owned, topicPartition{x.plain, partition})
		}
		if len(owned) > len(busiest) {
			busiest = owned
		}
	}
	x.send(8000/max(len(busiest), 1), busiest)
}

// outage takes a broker away, and meanwhile plays another fault. Node 1 is spared,
// because it is the only controller.
func (x *chaos) outage(fault string, begin, end func(node int32), meanwhile func()) {
	node := 2 + x.rng.Int32N(2)
	x.note(fault)
	begin(node)
	x.pauseUpTo(3 * time.Second)
	meanwhile()
	x.c.awaitFenced(node)
	task.Sleep(x.c.t.Context(), 6*time.Second) // outlasts the grace period
	x.pauseUpTo(10 * time.Second)
	end(node)
	x.c.awaitHealthy()
}

// playEachFault plays each fault once, in random order, and waits for the groups to settle.
func (x *chaos) playEachFault() {
	var steps []func()
	for _, g := range x.groups() {
		steps = append(steps, func() {
			x.note("member killed")
			g.members[g.names()[x.rng.IntN(len(g.members))]].kill()
		}, func() {
			x.note("member added")
			x.addMember(g)
		})
	}
	x.rng.Shuffle(len(steps), func(i, j int) { steps[i], steps[j] = steps[j], steps[i] })
	kill, freeze := steps[0], steps[1]
	steps[0] = func() { x.outage("broker killed", x.c.killNode, x.c.startNode, kill) }
	steps[1] = func() { x.outage("broker frozen", x.c.freezeNode, x.c.thawNode, freeze) }
	for _, i := range x.rng.Perm(len(steps)) {
		steps[i]()
		x.pauseUpTo(8 * time.Second)
	}
	x.awaitSettled()
}

func TestChaos(t *testing.T) {
	began := time.Now()
	x := newChaos(newCluster(t))
	load := workload.Repeat(t, loadInterval, func(context.Context, *workload.Loop) { x.send(1, x.c.partitionsOf(x.plain)) })
	stopTransacting := background(t, func(ctx context.Context) { x.transact(ctx, rand.New(rand.NewPCG(*chaosSeed, 1))) })

	x.peak()
	eventually(t, "the group levels", func(t *assert.CollectT) { require.Positive(t, x.levelingRebalances()) })
	heap := []int64{workload.Heap()}
	for {
		x.playEachFault()
		heap = append(heap, workload.Heap())
		if time.Since(began) >= *chaosFor {
			break
		}
		x.peak()
	}
	t.Logf("%v of %v, with %d leveling rebalances", time.Since(began).Round(time.Second), x.faults, x.levelingRebalances())
	t.Logf("heap and stacks, in bytes, before the faults and after each pass through them: %v", heap)
	assert.Less(t, slices.Max(heap)-heap[0], int64(4<<20), "growth of memory")

	x.draining.Store(true)
	x.awaitCleared()
	eventually(t, "not even information is left", func(t *assert.CollectT) { require.Empty(t, x.monitor.Report().Findings) })
	t.Logf("%d findings and updates", len(x.history()))
	assert.NotEmpty(t, x.history(), "the faults were felt")
	x.assertNothingLocal()
	x.assertNoGaps()

	load.Stop()
	stopTransacting()
	x.assertNothingLost()
	x.leaveGroups()
	x.assertCounts()
}

func (x *chaos) assertNothingLost() {
	t := x.c.t
	for _, g := range x.groups() {
		eventually(t, "every acknowledged record is received", func(t *assert.CollectT) {
			all, received := x.tracker.count(g.name, durable)
			require.Equal(t, all, received)
		})
		all, _ := x.tracker.count(g.name, durable)
		undone, leaked := x.tracker.count(g.name, aborted)
		t.Logf("%s received all %d durable records, and %d of %d aborted ones", g.balancer, all, leaked, undone)
		assert.Positive(t, undone)
		assert.Zero(t, leaked)
	}
}

func (x *chaos) assertCounts() {
	t := x.c.t
	all := collected.From(t, x.reader)
	for _, client := range []string{"producer", "transactor"} {
		counted := x.read(t, metrics.SentMessages.Name, client).by(metrics.KeyError)[""]
		t.Logf("%s: %d acknowledged, %.0f counted", client, x.tracker.acknowledged[client], counted)
		assert.Positive(t, counted)
		assert.EqualValues(t, x.tracker.acknowledged[client], counted, client)
	}
	for _, g := range x.groups() {
		polled := x.tracker.polled[g.name]
		counted := int(all[metrics.ConsumedMessages.Name].With(metrics.KeyGroup.String(g.name)).Sum())
		t.Logf("%s: %d polled, %d counted", g.balancer, polled, counted)
		// A rebalance or a new leader can discard the buffer at the moment of a poll, of each member.
		assert.InDelta(t, polled, counted, max(float64(polled)/1000, chaosMembers*chaosPollLimit), g.balancer)
	}
}

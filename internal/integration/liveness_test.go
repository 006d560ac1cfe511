package integration

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/kmon"
	"example.com/kmon/kmon/health"
)

// slowStuck is the stuck threshold of tests in which a step is slow but not hung.
const slowStuck = 6 * time.Second

func (c *cluster) newRecorderWithSlowStuck() *findingRecorder {
	return c.newFindingRecorder(kmon.WithGrace(2*time.Second), kmon.WithStuck(slowStuck))
}

// awaitBlockedFor waits until a client has had one rebalance_blocked for d, and returns it.
func (w *findingRecorder) awaitBlockedFor(d time.Duration) (blocked health.Finding) {
	w.c.t.Helper()
	eventually(w.c.t, "a rebalance stays blocked", func(t *assert.CollectT) {
		findings := w.monitor.Report().Findings
		i := slices.IndexFunc(findings, func(f health.Finding) bool { return f.Code == health.RebalanceBlocked })
		require.GreaterOrEqual(t, i, 0)
		blocked = findings[i]
		require.Greater(t, time.Since(blocked.Since), d)
	})
	return blocked
}

func TestPurgingARecreatedTopicBlocksNoRebalance(t *testing.T) {
	c := newCluster(t)
	topic := c.newTopic(6)
	w := c.newFindingRecorder(shortThresholds()...)
	g := c.newConsumerGroup(topic)
	slowRevoke := kgo.OnPartitionsRevoked(func(context.Context, *kgo.Client, map[string][]int32) { time.Sleep(time.Second) })
	reader := w.newClient(g.memberOpts("reader", quickRetries(slowRevoke)...)...)
	consume(t, reader, g.records)
	w.awaitValue(metrics.PartitionsOwned.Name, "reader", 6)

	_, err := c.admin.DeleteTopic(t.Context(), topic)
	require.NoError(t, err)
	eventually(t, "the topic is created again", func(collect *assert.CollectT) {
		_, err := c.admin.CreateTopic(t.Context(), 2, replicationFactor, nil, topic)
		require.NoError(collect, err)
	})
	c.topics[topic] = 2
	c.awaitServing(topic)
	reader.PurgeTopicsFromClient(topic)
	reader.AddConsumeTopics(topic)

	c.startLoad(g.records, topic)
	g.records.awaitReaders(t, g.awaitSettled(stickyProtocol, "reader"))
	eventually(t, "the rebalance has been over for longer than the thresholds", func(t *assert.CollectT) {
		member := w.facts(t, "reader").Member
		require.Nil(t, member.Rebalancing)
		require.Greater(t, time.Since(member.Rebalances[len(member.Rebalances)-1].End), 4*time.Second)
	})
	w.assertNothingLocal()
}

func TestPodsThatWorkOffABacklogStayLive(t *testing.T) {
	c := newCluster(t)
	topic := c.newTopic(3)
	g := c.newConsumerGroup(topic)
	opts := []kgo.Opt{kgo.BlockRebalanceOnPoll(), kgo.AutoCommitMarks(), kgo.RebalanceTimeout(5 * time.Second)}
	var pods []*findingRecorder
	var clients []*kgo.Client
	for i := range 3 {
		pods = append(pods, c.newRecorderWithSlowStuck())
		clients = append(clients, pods[i].newClient(g.memberOpts(fmt.Sprint("pod", i), opts...)...))
	}
	g.awaitSettled(stickyProtocol, "pod0", "pod1", "pod2")
	c.send(c.newClient(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(time.Second)), g.records, 10_000, topic)

	var hung atomic.Bool
	for _, client := range clients {
		records := client.PollFetches(t.Context()).Records()
		require.Greater(t, len(records), 1000)
		background(t, func(ctx context.Context) {
			defer client.AllowRebalance()
			for pace := time.Tick(100 * time.Millisecond); ctx.Err() == nil; <-pace {
				if !hung.Load() && len(records) > 0 {
					client.MarkCommitRecords(records[0])
					records = records[1:]
				}
			}
		})
	}
	g.join("newcomer", kgo.RebalanceTimeout(5*time.Second))
	for _, pod := range pods {
		assert.Equal(t, "long_poll", pod.awaitBlockedFor(2*slowStuck).Cause)
		pod.assertAlwaysLive()
	}

	hung.Store(true)
	for _, pod := range pods {
		eventually(t, "a poll that hangs fails the probe", func(t *assert.CollectT) {
			require.Equal(t, http.StatusServiceUnavailable, pod.livez().Code)
		})
	}
}

func TestARevokeThatFlushesUnderAQuotaStaysLive(t *testing.T) {
	const bytesPerSecond, recordBytes, records = 20 << 10, 1 << 10, 2000
	c := newCluster(t)
	output := c.newUnreplicatedTopic(2)
	clientID := c.uniqueName()
	w := c.newRecorderWithSlowStuck()
	g := c.newConsumerGroup(c.newTopic(2))
	var throttles throttleCounter
	var acknowledged atomic.Int64
	flush := kgo.OnPartitionsRevoked(func(ctx context.Context, cl *kgo.Client, _ map[string][]int32) { assert.NoError(t, cl.Flush(ctx)) })
	member := w.newClient(g.memberOpts(clientID, flush, kgo.WithHooks(&throttles), kgo.ProducerBatchMaxBytes(8<<10))...)
	consume(t, member, g.records)
	g.awaitSettled(stickyProtocol, clientID)

	liftQuota := c.limitProduceRate(clientID, bytesPerSecond)
	for range records {
		value := make([]byte, recordBytes)
		rand.Read(value)
		member.Produce(t.Context(), &kgo.Record{Topic: output, Value: value}, func(_ *kgo.Record, err error) {
			if err == nil {
				acknowledged.Add(1)
			}
		})
	}
	g.join("newcomer")
	w.awaitBlockedFor(3 * slowStuck)
	require.Positive(t, throttles.Load())
	liftQuota()
	w.awaitCleared()
	assert.EqualValues(t, records, acknowledged.Load())
	w.assertAlwaysLive()
}

func TestABlockedMemberKeepsOneFindingWhenItsCoordinatorIsKilled(t *testing.T) {
	const victim = int32(2)
	c := newCluster(t)
	w := c.newFindingRecorder(shortThresholds()...)
	g := c.newGroupCoordinatedBy(victim, c.newTopic(4))
	blocking, release := context.WithCancel(t.Context())
	defer release()
	// franz-go stops heartbeating if two searches for the coordinator in a row dial
	// a dead node, as they can when that node is both a broker and a seed.
	liveSeed := kgo.SeedBrokers(c.seeds[0])
	w.join(g, "blocked", liveSeed, kgo.OnPartitionsRevoked(func(_ context.Context, _ *kgo.Client, revoked map[string][]int32) {
		if len(revoked) > 0 {
			<-blocking.Done()
		}
	}))
	g.awaitSettled(stickyProtocol, "blocked")
	g.join("newcomer")
	since := w.awaitBlockedFor(0).Since

	c.killNode(victim)
	killed := time.Now()
	eventually(t, "another coordinator accepts the member", func(t *assert.CollectT) {
		require.True(t, w.facts(t, "blocked").Member.AcceptedAt.After(killed))
	})
	assert.Equal(t, since, w.awaitBlockedFor(0).Since)
	for _, f := range w.history() {
		if f.Code == health.RebalanceBlocked {
			assert.Equal(t, since, f.Since)
		}
		if f.Cause == "dial_failed" && f.Broker != nil {
			assert.Equal(t, victim, *f.Broker, "%v", f)
		}
	}
}

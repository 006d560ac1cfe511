package integration

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/kmon"
	"example.com/kmon/kmon/health"
)

// shortThresholds shortens the grace period to well under the 6 s after which the controller
// fences a lost broker. The stuck threshold is as short, so that a finding which was wrongly
// taken for local would fail /livez during the test.
func shortThresholds() []kmon.Option {
	return []kmon.Option{kmon.WithGrace(2 * time.Second), kmon.WithStuck(3 * time.Second)}
}

// quickRetries lets a client fail several times within a short grace period.
func quickRetries(opts ...kgo.Opt) []kgo.Opt {
	return append(opts,
		kgo.RetryBackoffFn(func(int) time.Duration { return 200 * time.Millisecond }),
		kgo.MetadataMinAge(200*time.Millisecond),
	)
}

func TestKilledBrokerAndTooFewReplicasAreNamed(t *testing.T) {
	const victim, lost = int32(3), int32(2)
	c := newCluster(t)
	unreplicated := c.newUnreplicatedTopic(1, 2, victim)
	strict := c.newTopic(1, "min.insync.replicas=3")
	g := c.newConsumerGroup(unreplicated)
	w := c.newFindingRecorder(shortThresholds()...)
	producer := w.newProducer(quickRetries()...)
	strictProducer := w.newProducer(quickRetries(kgo.ClientID("strict"))...)
	c.send(strictProducer, newRecordTracker(), 1, strict)
	w.join(g, "reader", quickRetries()...)
	stopLoad := c.startLoadOn(producer, g.records, unreplicated)
	owned := g.awaitSettled(stickyProtocol, "reader")
	g.records.awaitReaders(t, owned)

	c.killNode(victim)
	unreachable := health.Finding{Code: health.BrokerUnreachable, Severity: health.Warning, Cause: "dial_failed", Broker: new(victim)}
	for _, unreachable.Client = range []string{"producer", "reader"} {
		w.awaitReported(unreachable)
	}
	stalled := health.Finding{
		Code: health.ProduceStalled, Severity: health.Critical, Cause: "dial_failed",
		Client: "producer", Topic: unreplicated, Partitions: []int32{lost}, Broker: new(victim),
	}
	w.awaitReported(stalled)

	// Once the broker is fenced, the partition has no leader. Its findings keep their place.
	c.awaitFenced(victim)
	stalled.Cause = kerr.LeaderNotAvailable.Message
	w.awaitReported(stalled)
	w.awaitReported(health.Finding{
		Code: health.FetchFailing, Severity: health.Critical, Cause: kerr.LeaderNotAvailable.Message,
		Client: "reader", Group: g.name, Topic: unreplicated, Partitions: []int32{lost}, Broker: new(victim),
	})

	require.Len(t, c.metadataViews(t, strict)[0].Topics[0].Partitions[0].ISR, 2)
	outcome := make(chan error, 1)
	strictProducer.Produce(t.Context(), &kgo.Record{Topic: strict}, func(_ *kgo.Record, err error) { outcome <- err })
	w.awaitReported(health.Finding{
		Code: health.ProduceStalled, Severity: health.Critical, Cause: kerr.NotEnoughReplicas.Message,
		Client: "strict", Topic: strict, Partitions: []int32{0}, Broker: new(c.leaderOf(strict, 0)),
	})
	require.Empty(t, outcome, "the record must wait for its third replica")

	c.restore()
	w.awaitCleared()
	eventually(t, "the waiting record has its answer", func(t *assert.CollectT) { require.Len(t, outcome, 1) })
	require.NoError(t, <-outcome)
	g.records.awaitReaders(t, owned)
	stopLoad()
	g.records.awaitAllReceived(t)
	w.assertNothingLocal()
	w.assertNeverIsolated()
}

func TestFrozenBrokerIsNamed(t *testing.T) {
	const victim, lost = int32(2), int32(2)
	c := newCluster(t)
	topic := c.newUnreplicatedTopic(1, 3, victim)
	w := c.newFindingRecorder(shortThresholds()...)
	g := c.newGroupCoordinatedBy(victim, topic)
	shortTimeout := kgo.RequestTimeoutOverhead(time.Second)
	producer := w.newProducer(quickRetries(shortTimeout, kgo.ProduceRequestTimeout(time.Second))...)
	w.join(g, "reader", quickRetries(shortTimeout)...)
	stopLoad := c.startLoadOn(producer, g.records, topic)
	owned := g.awaitSettled(stickyProtocol, "reader")
	g.records.awaitReaders(t, owned)

	c.freezeNode(victim)
	w.awaitReported(health.Finding{
		Code: health.ProduceStalled, Severity: health.Critical, Cause: "no_response",
		Client: "producer", Topic: topic, Partitions: []int32{lost}, Broker: new(victim),
	})
	w.awaitReported(health.Finding{
		Code: health.BrokerUnreachable, Severity: health.Warning, Cause: "no_response", Client: "producer", Broker: new(victim),
	})
	w.awaitReported(health.Finding{
		Code: health.HeartbeatFailing, Severity: health.Critical, Cause: "no_response",
		Client: "reader", Group: g.name, Broker: new(victim),
	})
	c.awaitFenced(victim)

	c.thawNode(victim)
	c.awaitHealthy()
	w.awaitCleared()
	g.records.awaitReaders(t, owned)
	stopLoad()
	g.records.awaitAllReceived(t)
	w.assertNothingLocal()
	w.assertNeverIsolated()
}

// assertNeverIsolated checks that one lost broker was never taken for all of them.
func (w *findingRecorder) assertNeverIsolated() {
	w.c.t.Helper()
	unreachable := slices.DeleteFunc(w.history(), func(f health.Finding) bool { return f.Code != health.BrokerUnreachable })
	assert.Empty(w.c.t, describeAll(unreachable, health.Critical), "two brokers were usable throughout")
}

// newGroupCoordinatedBy tries names, since a group's coordinator follows from its name.
func (c *cluster) newGroupCoordinatedBy(node int32, topics ...string) *consumerGroup {
	c.t.Helper()
	var name string
	eventually(c.t, "a group falls to the broker", func(t *assert.CollectT) {
		ctx, cancel := attemptContext()
		defer cancel()
		name = c.uniqueName()
		coordinator := c.admin.FindGroupCoordinators(ctx, name)[name]
		require.NoError(t, coordinator.Err)
		require.Equal(t, node, coordinator.NodeID)
	})
	c.groups = append(c.groups, name)
	return &consumerGroup{cluster: c, name: name, subscribed: topics, records: newRecordTracker()}
}

func TestRollingRestartIsNotCriticalAndLosesNothing(t *testing.T) {
	c := newCluster(t)
	w := c.newFindingRecorder()
	producer := w.newProducer()
	groups := map[string]*consumerGroup{}
	var stopLoads []func()
	for reader, opts := range map[string][]kgo.Opt{"classic": nil, "kip-848": {kgo.ServerSideBalancer()}} {
		g := c.newConsumerGroup(c.newTopic(6, "min.insync.replicas=2"))
		w.join(g, reader, opts...)
		groups[reader] = g
		stopLoads = append(stopLoads, c.startLoadOn(producer, g.records, g.subscribed...))
	}
	awaitFlowing := func() {
		for reader, g := range groups {
			owned := owners{}
			for _, partition := range c.partitionsOf(g.subscribed...) {
				owned[partition] = reader
			}
			g.records.awaitReaders(t, owned)
		}
	}

	awaitFlowing()
	for _, node := range []int32{3, 2, 1} {
		c.stopNode(node)
		c.restore()
		awaitFlowing()
	}
	// A failure that kmon wrongly keeps would show only after the grace period.
	const beyondGrace = 32 * time.Second
	restarted := time.Now()
	for time.Since(restarted) < beyondGrace {
		awaitFlowing()
	}
	for _, stop := range stopLoads {
		stop()
	}

	for reader, g := range groups {
		g.records.awaitAllReceived(t)
		// A truncated log would give an offset out twice, and end up too short.
		ends, err := c.admin.ListEndOffsets(t.Context(), g.subscribed...)
		require.NoError(t, err)
		require.NoError(t, ends.Error())
		var stored int
		ends.Each(func(end kadm.ListedOffset) { stored += int(end.Offset) })
		acknowledged, _ := g.records.totals()
		assert.Equal(t, acknowledged, stored, reader)
		t.Logf("%s: %d records", reader, stored)
	}
	w.awaitCleared()
	assert.Empty(t, describeAll(w.history(), health.Critical))
	w.assertNothingLocal()
}

//go:build synctests

package hooks_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/workload"
)

func TestConsumedCountsWhatWasHandedOver(t *testing.T) {
	virtual(t, func(t *testing.T, r fixture) {
		workload.Send(t, r.producer(), topic, 0, 100)
		cl := r.NewClient(kgo.ClientID("reader"), kgo.ConsumeTopics(topic))
		time.Sleep(10 * time.Second)
		r.RequireMetric(metrics.FetchRecords.Name, 100)
		r.RequireMetric(metrics.FetchBatches.Name, 1)
		r.RequireMetric(metrics.FetchBytes.Name, r.Metric(metrics.ProduceBytes.Name))
		r.RequireMetric(metrics.ConsumedMessages.Name, 0)
		assert.False(t, r.HasMetric(metrics.PollAge.Name), "it has never polled")
		assert.InDelta(t, 10, r.Metric(metrics.PollOverdue.Name), 1)

		require.Equal(t, 100, cl.PollFetches(t.Context()).NumRecords())
		r.RequireMetric(metrics.ConsumedMessages.Name, 100)
		time.Sleep(20 * time.Second)
		assert.InDelta(t, 20, r.Metric(metrics.PollAge.Name), 1)
		r.RequireMetric(metrics.PollOverdue.Name, 0)
	})
}

func TestConsumedLeavesOutMarkersAndAbortedRecords(t *testing.T) {
	virtual(t, func(t *testing.T, r fixture) {
		cl := r.producer(kgo.TransactionalID("txn"))
		for _, end := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort, kgo.TryCommit} {
			require.NoError(t, cl.BeginTransaction())
			workload.Send(t, cl, topic, 0, 10)
			require.NoError(t, cl.EndTransaction(t.Context(), end))
		}
		_, polls := r.member("a", kgo.FetchIsolationLevel(kgo.ReadCommitted()))
		time.Sleep(10 * time.Second)
		require.EqualValues(t, 20, polls.Done.Load())
		r.RequireMetric(metrics.ConsumedMessages.Name, 20)
	})
}

func TestConsumedStaysExactThroughRebalancesAndLeaderMoves(t *testing.T) {
	eachProtocol(t, func(t *testing.T, r fixture, protocol kgo.Opt) {
		load := workload.Produce(t, r.producer(), topic, 6, 70*time.Millisecond)
		_, a := r.member("a", protocol, kgo.GreedyAutoCommit())
		time.Sleep(20 * time.Second)
		_, b := r.member("b", protocol, kgo.GreedyAutoCommit())
		time.Sleep(20 * time.Second)
		require.Equal(t, 6, r.MoveLeaders().Hits())
		time.Sleep(20 * time.Second)
		load.Stop()
		time.Sleep(20 * time.Second)
		require.Positive(t, b.Done.Load())
		r.RequireMetric(metrics.ConsumedMessages.Name, float64(a.Done.Load()), of("a"))
		r.RequireMetric(metrics.ConsumedMessages.Name, float64(b.Done.Load()), of("b"))
	})
}

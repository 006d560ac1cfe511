//go:build synctests

package kmon_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/health"
	"example.com/kmon/lag"
)

func TestLagKeepsRisingWhenPollingStops(t *testing.T) {
	withEachConsumerKind(t, func(t *testing.T, s *fixture, consumer func(...kgo.Opt) *kgo.Client) {
		load := s.traffic()
		polls := workload.Poll(t, consumer())
		time.Sleep(3 * time.Minute)
		polls.Stop()
		for start := time.Now(); time.Since(start) < 10*time.Minute; {
			time.Sleep(7 * time.Second)
			truth := float64(load.Done.Load() - polls.Done.Load())
			require.InDelta(t, truth-12*22, s.Metric(metrics.ConsumerLag.Name), 12*23, "at most 45 s old")
			require.InDelta(t, time.Since(start).Seconds(), s.Metric(metrics.ConsumerTimeLag.Name, partition(0)), 1)
		}
		growing, _ := s.find("a", health.LagGrowing)
		assert.Equal(t, health.PollStalled, growing.SymptomOf)
		assert.Zero(t, s.active("a", health.PartitionStalled))
		s.requireOnly(health.PollStalled)
	})
}

func TestAClientThatFetchesOnlyWhilePolled(t *testing.T) {
	withEachConsumerKind(t, func(t *testing.T, s *fixture, consumer func(...kgo.Opt) *kgo.Client) {
		s.traffic()
		polls := workload.Poll(t, consumer(kgo.MaxConcurrentFetches(0)))
		s.RequireQuiet(6 * time.Minute)
		polls.Stop()
		s.requireFindingWithin("a", health.PollStalled, stuck-time.Second, stuck+maxDelay)
		s.requireOnly(health.PollStalled)
	})
}

func TestAPartitionThatComesBackPaused(t *testing.T) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		s.traffic()
		a := s.member("a")
		time.Sleep(time.Minute)
		b := s.member("b")
		s.WaitSettled(billing, 2)
		time.Sleep(10 * time.Second)
		revoked := s.Monitor.Report().Clients[1].Member.Owned[orders][:1]
		a.PauseFetchPartitions(map[string][]int32{orders: revoked})
		b.Close()

		f := s.requireFindingWithin("a", health.PartitionStalled, stuck, stuck+maxDelay)
		assertFinding(t, health.Finding{Severity: health.Info, Cause: "paused", Group: billing, Topic: orders, Partitions: revoked}, f)
		assert.Equal(t, lag.Stalled, s.lagOf(revoked[0]).Status)
		s.requireLiveFor(10 * time.Minute)
		s.requireOnly()
		a.ResumeFetchPartitions(map[string][]int32{orders: revoked})
		time.Sleep(clearIn)
		assert.Empty(t, s.Monitor.Report().Findings)
	})
}

func TestAPausedPartitionWithNoBacklogIsFine(t *testing.T) {
	withEachConsumerKind(t, func(t *testing.T, s *fixture, consumer func(...kgo.Opt) *kgo.Client) {
		producer, cl := s.producer(kgo.TransactionalID("txn")), consumer(kgo.FetchIsolationLevel(kgo.ReadCommitted()))
		workload.Poll(t, cl)
		time.Sleep(time.Minute)
		cl.PauseFetchTopics(orders)
		time.Sleep(10 * time.Second)
		require.NoError(t, producer.BeginTransaction())
		workload.Send(t, producer, orders, 0, 10)
		require.NoError(t, producer.EndTransaction(t.Context(), kgo.TryAbort))
		time.Sleep(10 * time.Minute)
		assert.Equal(t, new(int64(11)), s.lagOf(0).End)
		s.RequireMetric(metrics.ConsumerLag.Name, 0)
		assert.Empty(t, s.Monitor.Report().Findings)
	})
}

func TestPartitionsThatAreNeverFetched(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		s.traffic()
		first := s.member("first")
		time.Sleep(time.Minute)
		first.Close()
		gate := workload.NewGate(t)
		gate.Shut()
		s.member("a", kgo.AdjustFetchOffsetsFn(func(_ context.Context, offsets map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
			gate.Pass()
			return offsets, nil
		}))
		want := health.Finding{Severity: health.Warning, Cause: "not_fetched", Group: billing, Topic: orders, Partitions: []int32{0, 1, 2, 3, 4, 5}}
		assertFinding(t, want, s.requireFindingWithin("a", health.PartitionStalled, stuck, stuck+maxDelay))
		require.Positive(t, gate.Held.Load())
		gate.Open()
		s.requireClearsWithin(clearIn)
		s.requireOnly(health.PartitionStalled)
	})
}

func TestRetentionGainsOnASlowConsumerAndPassesIt(t *testing.T) {
	withEachConsumerKind(t, func(t *testing.T, s *fixture, consumer func(...kgo.Opt) *kgo.Client) {
		producer := s.producer()
		for range 1000 {
			workload.Send(t, producer, orders, 0, 10)
		}
		cl := consumer(kgo.FetchMaxPartitionBytes(1))
		var next int64
		var missed float64
		read := func(records int) {
			for _, r := range cl.PollRecords(t.Context(), records).Records() {
				missed += float64(r.Offset - next)
				next = r.Offset + 1
			}
		}
		for range 300 {
			read(10)
		}
		time.Sleep(5 * time.Second)
		// It reads 1 a second, and retention takes 10.
		var start int64
		minute := func() {
			start += 600
			s.AdvanceRetention(orders, 0, start)
			for range 60 {
				read(1)
				time.Sleep(time.Second)
			}
		}
		minute()
		s.requireOnly()
		minute()
		near, ok := s.find("a", health.RetentionNear)
		require.True(t, ok)
		assert.Equal(t, []int32{0}, near.Partitions)
		before := s.Metric(metrics.ConsumerLag.Name)

		for missed == 0 {
			require.Zero(t, s.active("a", health.RecordsSkipped))
			minute()
		}
		skipped := s.requireFindingWithin("a", health.RecordsSkipped, 0, 0)
		assert.Equal(t, health.Critical, skipped.Severity)
		assert.Contains(t, skipped.Message, fmt.Sprint(" ", missed, " "))
		s.RequireMetric(metrics.SkippedOffsets.Name, missed)
		assert.Less(t, s.Metric(metrics.ConsumerLag.Name), before)

		workload.Poll(t, cl)
		s.requireFindingLasts("a", health.RecordsSkipped, 3*time.Minute)
		s.requireClearsWithin(2 * time.Minute)
		s.RequireMetric(metrics.SkippedOffsets.Name, missed)
	})
}

func TestRetentionPassesAPausedPartitionOnce(t *testing.T) {
	withEachConsumerKind(t, func(t *testing.T, s *fixture, consumer func(...kgo.Opt) *kgo.Client) {
		producer, cl := s.producer(), consumer()
		polls := workload.Poll(t, cl)
		workload.Send(t, producer, orders, 0, 10)
		time.Sleep(time.Minute)
		cl.PauseFetchTopics(orders)
		time.Sleep(10 * time.Second)
		workload.Send(t, producer, orders, 0, 90)
		s.AdvanceRetention(orders, 0, 70)
		s.requireFindingWithin("a", health.RecordsSkipped, 0, clearIn)
		s.RequireMetric(metrics.ConsumerLag.Name, 30)

		cl.ResumeFetchTopics(orders)
		time.Sleep(time.Minute)
		require.EqualValues(t, 40, polls.Done.Load())
		s.RequireMetric(metrics.SkippedOffsets.Name, 60)
	})
}

func TestRetentionThatTakesNothingUnreadIsNoFinding(t *testing.T) {
	withEachConsumerKind(t, func(t *testing.T, s *fixture, consumer func(...kgo.Opt) *kgo.Client) {
		workload.Send(t, s.producer(), orders, 0, 100)
		s.AdvanceRetention(orders, 0, 50)
		s.traffic()
		workload.PollSlowly(t, consumer(kgo.ConsumeStartOffset(kgo.NewOffset().At(0))), -1, 2*time.Second)
		for range 30 {
			end := s.Kfake().PartitionInfo(orders, 0).HighWatermark
			time.Sleep(20 * time.Second)
			require.Positive(t, s.AdvanceRetention(orders, 0, end).Hits())
		}
		s.RequireMetric(metrics.SkippedOffsets.Name, 0)
		s.requireOnly()
	})
}

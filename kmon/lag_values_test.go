//go:build synctests

package kmon_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.opentelemetry.io/otel/attribute"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/internal/text"
	"example.com/kmon/lag"
)

func partition(index int) attribute.KeyValue { return metrics.KeyPartition.Int(index) }

// lagOf returns a partition of the client "a".
func (s *fixture) lagOf(index int32) lag.Partition {
	const client = "a"
	s.t.Helper()
	synctest.Wait()
	for _, c := range s.Monitor.Report().Clients {
		if c.Name == client && c.Lag != nil {
			for _, p := range c.Lag.Partitions {
				if p.Partition == index {
					return p
				}
			}
		}
	}
	require.FailNow(s.t, "not in the Report", "%s has no partition %d", client, index)
	return lag.Partition{}
}

func (s *fixture) direct(opts ...kgo.Opt) *kgo.Client {
	return s.NewClient(append([]kgo.Opt{kgo.ClientID("a"), kgo.ConsumeTopics(orders)}, opts...)...)
}

// withEachConsumerKind runs a script for both kinds of group and for a direct consumer, whose
// client, named a, does not poll yet.
func withEachConsumerKind(t *testing.T, script func(t *testing.T, s *fixture, consumer func(...kgo.Opt) *kgo.Client)) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		script(t, s, func(opts ...kgo.Opt) *kgo.Client { return s.idleMember("a", opts...) })
	})
	t.Run("direct", func(t *testing.T) { withFixture(t, func(t *testing.T, s *fixture) { script(t, s, s.direct) }) })
}

func TestLagWithNoCommitCountsFromTheLogStart(t *testing.T) {
	for start, want := range map[int64]float64{60: 40, 100: 0} {
		t.Run(fmt.Sprint(start), func(t *testing.T) {
			withBothProtocols(t, func(t *testing.T, s *fixture) {
				workload.Send(t, s.producer(), orders, 0, 100)
				s.AdvanceRetention(orders, 0, start)
				s.idleMember("a")
				time.Sleep(time.Minute)
				s.RequireMetric(metrics.ConsumerCommittedLag.Name, want, partition(0))
				s.RequireMetric(metrics.ConsumerLag.Name, want, partition(0))
				s.RequireMetric(metrics.ConsumerLead.Name, 0, partition(0))
				p := s.lagOf(0)
				assert.True(t, p.NoCommit)
				assert.Nil(t, p.Committed)
				s.requireOnly()
			})
		})
	}
}

func TestMarkersAbortsAndOpenTransactionsAreNoLag(t *testing.T) {
	withEachConsumerKind(t, func(t *testing.T, s *fixture, consumer func(...kgo.Opt) *kgo.Client) {
		producer := s.producer(kgo.TransactionalID("txn"), kgo.TransactionTimeout(15*time.Minute))
		polls := workload.Poll(t, consumer(kgo.FetchIsolationLevel(kgo.ReadCommitted())))
		for _, end := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort} {
			require.NoError(t, producer.BeginTransaction())
			workload.Send(t, producer, orders, 0, 10)
			require.NoError(t, producer.EndTransaction(t.Context(), end))
		}
		require.NoError(t, producer.BeginTransaction())
		workload.Send(t, producer, orders, 0, 10)
		time.Sleep(4 * time.Minute)

		require.EqualValues(t, 10, polls.Done.Load())
		require.EqualValues(t, 32, s.Kfake().PartitionInfo(orders, 0).HighWatermark)
		s.RequireMetric(metrics.ConsumerLag.Name, 0)
		s.RequireMetric(metrics.ConsumerTimeLag.Name, 0, partition(0))
		assert.Equal(t, lag.OK, s.lagOf(0).Status)
		s.requireOnly()
	})
}

func TestPositionFollowsASlowlyDrainedBuffer(t *testing.T) {
	withEachConsumerKind(t, func(t *testing.T, s *fixture, consumer func(...kgo.Opt) *kgo.Client) {
		workload.Send(t, s.producer(), orders, 0, 9500)
		cl := consumer()
		for range 900 {
			require.Equal(t, 10, cl.PollRecords(t.Context(), 10).NumRecords())
			time.Sleep(time.Second)
		}
		require.EqualValues(t, 500, cl.BufferedFetchRecords())

		p := s.lagOf(0)
		assert.Equal(t, new(int64(9000)), p.Position)
		assert.InDelta(t, 10, *p.ConsumeRate, 0.2)
		assert.InDelta(t, 0, *p.ProduceRate, 0)
		assert.InDelta(t, 50, float64(*p.CatchUpIn), 2)
		s.RequireMetric(metrics.ConsumerLag.Name, 500)
		s.RequireMetric(metrics.ConsumerLead.Name, 9000, partition(0))
		assert.InDelta(t, 900, s.Metric(metrics.ConsumerTimeLag.Name, partition(0)), 6)
		s.requireOnly()
	})
}

func TestPartitionsThatWaitInTheBufferAreNotStalled(t *testing.T) {
	withEachConsumerKind(t, func(t *testing.T, s *fixture, consumer func(...kgo.Opt) *kgo.Client) {
		producer := s.producer()
		for p := range int32(6) {
			workload.Send(t, producer, orders, p, 2000)
		}
		polls := workload.PollSlowly(t, consumer(), 10, time.Second)
		time.Sleep(15*time.Minute + 500*time.Millisecond)
		s.RequireMetric(metrics.ConsumerLag.Name, float64(12000-polls.Done.Load()))
		s.requireOnly()
	})
}

func TestTimeLagOfAReplay(t *testing.T) {
	for name, pause := range map[string][]string{"buffered": nil, "paused from the start": {orders}} {
		t.Run(name, func(t *testing.T) {
			withEachConsumerKind(t, func(t *testing.T, s *fixture, consumer func(...kgo.Opt) *kgo.Client) {
				producer := s.producer()
				workload.Send(t, producer, orders, 0, 5000)
				workload.Produce(t, producer, orders, 1, time.Minute)
				time.Sleep(44 * time.Minute)
				consumer().PauseFetchTopics(pause...)
				time.Sleep(time.Minute)
				assert.InDelta(t, 45*60, s.Metric(metrics.ConsumerTimeLag.Name, partition(0)), 0.1)
			})
		})
	}
}

func TestTimeLagIsNotFooledByIdlenessOrTimestamps(t *testing.T) {
	for name, skew := range map[string]time.Duration{"true": 0, "past": -1000 * time.Hour, "future": time.Hour} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, func(t *testing.T, s *fixture) {
				producer := s.producer()
				workload.Send(t, producer, orders, 0, 1)
				cl := s.direct()
				cl.PollFetches(t.Context())
				time.Sleep(2 * time.Hour)
				for range 50_000 {
					producer.Produce(t.Context(), &kgo.Record{Topic: orders, Timestamp: time.Now().Add(skew)}, nil)
				}
				time.Sleep(20 * time.Second)
				assert.Positive(t, s.Metric(metrics.ConsumerLag.Name, partition(0)))
				assert.InDelta(t, 20, s.Metric(metrics.ConsumerTimeLag.Name, partition(0)), 7)
				assert.GreaterOrEqual(t, s.HistogramSum(metrics.RecordAge.Name), 0.0)
			})
		})
	}
}

func TestRecordAgeIsOneSamplePerTopicAndAnswer(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		producer := s.producer()
		workload.Send(t, producer, orders, 0, 10)
		time.Sleep(5 * time.Second)
		workload.Send(t, producer, orders, 3, 10) // on the same broker
		time.Sleep(2 * time.Second)
		workload.Poll(t, s.direct())
		time.Sleep(time.Minute)
		s.RequireMetric(metrics.RecordAge.Name, 1, metrics.KeyTopic.String(orders))
		assert.InDelta(t, 7, s.HistogramSum(metrics.RecordAge.Name), 0.1)
		assert.False(t, s.HasMetric(metrics.ConsumerCommittedLag.Name), "it has no group")
	})
}

func TestOnlyTheOwnerExportsAPartition(t *testing.T) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		producer := s.producer()
		workload.Send(t, producer, orders, 0, 5)
		a := s.idleMember("a")
		s.WaitMetric(metrics.ConsumerLag.Name, 5, named("a"))
		a.LeaveGroup()
		workload.Send(t, producer, orders, 0, 1)
		b := s.idleMember("b")
		s.WaitMetric(metrics.ConsumerLag.Name, 6, named("b"))
		s.RequireMetric(metrics.ConsumerLag.Name, 6)

		s.member("c")
		s.WaitSettled(billing, 2)
		time.Sleep(10 * time.Second)
		for p := range 6 {
			assert.NotEqual(t, s.HasMetric(metrics.ConsumerLag.Name, named("b"), partition(p)), s.HasMetric(metrics.ConsumerLag.Name, named("c"), partition(p)))
		}
		b.Close()
		time.Sleep(time.Minute)
		s.RequireMetric(metrics.ConsumerLag.Name, 0)
		s.RequireMetric(metrics.ConsumerCommittedLag.Name, 0)
		assert.False(t, s.HasMetric(metrics.ConsumerTimeLag.Name, named("a")) || s.HasMetric(metrics.ConsumerTimeLag.Name, named("b")))
	})
}

func TestADirectConsumerDropsWhatItRemoves(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		s.traffic()
		cl := s.direct()
		workload.Poll(t, cl)
		time.Sleep(time.Minute)
		cl.RemoveConsumePartitions(map[string][]int32{orders: {0, 1, 4}}) // half of one broker's, and all of another's
		time.Sleep(grace)
		for p, kept := range []bool{false, false, true, true, false, true} {
			assert.Equal(t, kept, s.HasMetric(metrics.ConsumerLag.Name, partition(p)), p)
		}
		s.RequireQuiet(10 * time.Minute)
	})
}

func TestARecreatedTopicStartsAfresh(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		workload.Send(t, s.producer(), orders, 0, 100)
		cl := s.direct()
		polls := workload.Poll(t, cl)
		s.WaitMetric(metrics.ConsumerLead.Name, 100, partition(0))
		require.NoError(t, s.Kfake().DeleteTopic(orders))
		require.NoError(t, s.Kfake().CreateTopic(orders, 6, nil))
		workload.Send(t, s.producer(), orders, 0, 20)
		cl.PurgeTopicsFromClient(orders)
		cl.AddConsumeTopics(orders)
		time.Sleep(time.Minute)

		require.EqualValues(t, 120, polls.Done.Load())
		p := s.lagOf(0)
		assert.Equal(t, new(int64(20)), p.End)
		assert.Equal(t, lag.OK, p.Status)
		s.RequireMetric(metrics.SkippedOffsets.Name, 0)
		s.requireOnly()
	})
}

func TestAPartitionThatCannotBeFetchedIsUnknownAndAlone(t *testing.T) {
	withEachConsumerKind(t, func(t *testing.T, s *fixture, consumer func(...kgo.Opt) *kgo.Client) {
		s.traffic()
		workload.Poll(t, consumer())
		time.Sleep(time.Minute)
		fault := s.FailPartition(orders, 4, kerr.LeaderNotAvailable, kmsg.Fetch)
		time.Sleep(46 * time.Second)
		require.Positive(t, fault.Hits())
		for p := range 6 {
			assert.Equal(t, p != 4, s.HasMetric(metrics.ConsumerLag.Name, partition(p)), p)
		}
		p := s.lagOf(4)
		assert.Equal(t, lag.Unknown, p.Status)
		assert.Nil(t, p.Lag)
	})
}

func TestADirectConsumersPartitionThatMissedTheFirstFetchHasLag(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		producer := s.producer()
		for p := range int32(6) {
			workload.Send(t, producer, orders, p, 10)
		}
		failingOffsets := s.FailPartition(orders, 4, kerr.LeaderNotAvailable, kmsg.ListOffsets)
		require.NoError(t, s.Kfake().MoveTopicPartition(orders, 4, s.Kfake().LeaderFor(orders, 0)))
		s.direct()
		time.Sleep(time.Second)
		require.Positive(t, failingOffsets.Hits())
		failingOffsets.Undo()
		time.Sleep(10 * time.Second)
		require.Equal(t, "not_fetched", s.lagOf(4).Cause)

		time.Sleep(untilAllAreKnown)
		s.RequireMetric(metrics.ConsumerLag.Name, 10, partition(4))
	})
}

// untilAllAreKnown gives the side client time to run. A wide consumer's first fetch can
// go out before all partitions are ready, and without a poll there is no second.
const untilAllAreKnown = 40 * time.Second

func TestSumsStayExactWhenPartitionsAreFolded(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		const n = 2500
		require.NoError(t, s.Kfake().CreateTopic("wide", n, nil))
		producer := s.producer()
		for p := range int32(n) {
			producer.Produce(context.Background(), workload.Record("wide", p), nil)
		}
		workload.Send(t, producer, "wide", n-1, 7)
		require.NoError(t, producer.Flush(t.Context()))
		s.direct(kgo.ConsumeTopics("wide"))
		time.Sleep(untilAllAreKnown)

		s.RequireMetric(metrics.ConsumerLag.Name, n+7)
		s.RequireMetric(metrics.ConsumerLag.Name, 8, partition(n-1))
		s.RequireMetric(metrics.ConsumerLag.Name, n-metrics.MaxSeries, metrics.KeyPartition.String(text.Other))
		s.RequireMetric(metrics.SeriesFolded.Name, n-metrics.MaxSeries, metrics.KeyMetric.String(metrics.ConsumerLag.Name))
	})
}

//go:build synctests

package kmon_test

import (
	"bytes"
	"crypto/rand"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/kmontest"
	"example.com/kmon/lag"
)

func TestAnOpenTransactionUpstream(t *testing.T) {
	withEachConsumerKind(t, func(t *testing.T, s *fixture, consumer func(...kgo.Opt) *kgo.Client) {
		producer := s.producer()
		polls := workload.Poll(t, consumer(kgo.FetchIsolationLevel(kgo.ReadCommitted())))
		workload.Send(t, producer, orders, 0, 50)
		for range 3 {
			brief := s.OpenTransaction(orders, 1)
			s.RequireQuiet(4 * time.Minute)
			require.EqualValues(t, 1, s.lagOf(1).Stages.Held)
			brief.Undo()
		}

		open := s.OpenTransaction(orders, 0)
		workload.Send(t, producer, orders, 0, 7999)
		f := s.requireFindingWithin("a", health.BlockedByTransaction, stuck, stuck+maxDelay)
		require.EqualValues(t, 50, polls.Done.Load())
		assertStall(t, f, "blocked_by_transaction", 50)
		assert.Contains(t, f.Message, " 8000 ")
		assert.False(t, f.Local)
		assert.Equal(t, &lag.Stages{Held: 8000}, s.lagOf(0).Stages)
		s.RequireMetric(metrics.ConsumerLag.Name, 0)
		s.requireOnly(health.BlockedByTransaction)
		open.Undo()
		s.requireClearsWithin(clearIn)
	})
}

func TestABatchThatCannotBeRead(t *testing.T) {
	produceAt30 := func(s *fixture, value []byte) {
		record := &kgo.Record{Topic: orders, Value: value}
		require.NoError(s.t, s.producer(kgo.ProducerBatchCompression(kgo.GzipCompression())).ProduceSync(s.t.Context(), record).FirstErr())
	}
	random := make([]byte, 200_000)
	_, _ = rand.Read(random)
	for name, c := range map[string]struct {
		opts   []kgo.Opt
		stage  func(*fixture)
		cause  string
		advice string
	}{
		"a bad CRC": {
			nil, func(s *fixture) { s.CorruptBatch(orders, 0, 30); produceAt30(s, nil) },
			"undecodable_batch", "kafka-dump-log.sh",
		},
		"bad gzip": {
			[]kgo.Opt{kgo.WithDecompressor(failingGzip{kgo.DefaultDecompressor()})}, func(s *fixture) { produceAt30(s, bytes.Repeat([]byte("a"), 1000)) },
			"undecodable_batch", "SetOffsets",
		},
		"too large once decompressed": {
			[]kgo.Opt{kgo.MaxDecompressBatchBytes(10_000)}, func(s *fixture) { produceAt30(s, bytes.Repeat([]byte("a"), 100_000)) },
			"undecodable_batch", "MaxDecompressBatchBytes",
		},
		"too large to read": {
			[]kgo.Opt{kgo.FetchMaxBytes(50_000), kgo.BrokerMaxReadBytes(100_000)}, func(s *fixture) { produceAt30(s, random) },
			"response_too_large", "BrokerMaxReadBytes",
		},
	} {
		t.Run(name, func(t *testing.T) {
			withEachConsumerKind(t, func(t *testing.T, s *fixture, consumer func(...kgo.Opt) *kgo.Client) {
				require.NoError(t, s.Kfake().MoveTopicPartition(orders, 3, 1))
				producer := s.producer()
				workload.Send(t, producer, orders, 0, 30)
				c.stage(s)
				workload.Send(t, producer, orders, 0, 69)
				cl := consumer(c.opts...)
				polls := workload.Poll(t, cl)

				f := s.requireFindingAfterGrace("a", health.FetchFailing)
				require.EqualValues(t, 30, polls.Done.Load())
				assert.Equal(t, c.cause, f.Cause)
				assert.Equal(t, []int32{0}, f.Partitions)
				assert.Equal(t, new(int64(30)), f.Offset)
				assert.Contains(t, f.Advice, c.advice)
				s.requireFindingLasts("a", health.FetchFailing, 7*time.Minute)
				p := s.lagOf(0)
				assert.NotEqual(t, lag.OK, p.Status)
				assert.Equal(t, c.cause, p.Cause)
				assert.Equal(t, &lag.Stages{Broker: 70}, p.Stages)
				s.requireOnly(health.FetchFailing)

				cl.SetOffsets(map[string]map[int32]kgo.EpochOffset{orders: {0: {Epoch: -1, Offset: 31}}})
				s.requireClearsWithin(clearIn)
				require.EqualValues(t, 99, polls.Done.Load())
			})
		})
	}
}

// failingGzip stands for a producer whose gzip is broken.
type failingGzip struct{ kgo.Decompressor }

func (d failingGzip) Decompress(src []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if codec == kgo.CodecGzip {
		src = src[1:]
	}
	return d.Decompressor.Decompress(src, codec)
}

// A replica serves the only partition of a topic to the clients that have a rack.
type replica struct {
	stoppedAt atomic.Int64 // its end, once it has stopped replicating; 0 until then
	fetches   atomic.Int64
}

func (s *fixture) newReplica(topic string) *replica {
	r := new(replica)
	cluster := s.Kfake()
	require.NoError(s.t, cluster.CreateTopic(topic, 1, nil))
	require.NoError(s.t, cluster.MoveTopicPartition(topic, 0, 0))
	cluster.SetFollowers(topic, 0, []int32{1})
	id := cluster.TopicInfo(topic).TopicID
	cluster.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		fetch := request.(*kmsg.FetchRequest)
		answer := kmsg.NewFetchResponseTopicPartition()
		switch {
		case fetch.Rack == "":
			return nil, nil, false
		case cluster.CurrentNode() == 0:
			answer.PreferredReadReplica = 1
			answer.HighWatermark = cluster.PartitionInfo(topic, 0).HighWatermark
		case r.stoppedAt.Load() == 0:
			r.fetches.Add(1)
			return nil, nil, false
		default:
			cluster.SleepControl(func() { time.Sleep(5 * time.Second) })
			answer.HighWatermark = r.stoppedAt.Load()
		}
		response := fetch.ResponseKind().(*kmsg.FetchResponse)
		response.Topics = []kmsg.FetchResponseTopic{{Topic: topic, TopicID: id, Partitions: []kmsg.FetchResponseTopicPartition{answer}}}
		return response, nil, true
	})
	return r
}

func TestAFollowerThatStopsReplicating(t *testing.T) {
	withEachConsumerKind(t, func(t *testing.T, s *fixture, consumer func(...kgo.Opt) *kgo.Client) {
		const topic = "nearby"
		follower := s.newReplica(topic)
		var conns sideConns
		polls := workload.Poll(t, consumer(kgo.ConsumeTopics(topic), kgo.Rack("b"), conns.dialer(s)))
		producer := s.producer()
		load := workload.Produce(t, producer, topic, 1, time.Second)
		time.Sleep(5 * time.Minute)
		require.Positive(t, follower.fetches.Load())
		require.Zero(t, conns.dialed.Load(), "the follower's end moves")

		load.Stop()
		s.RequireQuiet(20 * time.Minute)
		assert.InDelta(t, 2*8, conns.dialed.Load(), 2, "two connections, once in 150 s")
		assert.Equal(t, lag.OK, s.lagOf(0).Status)

		end := polls.Done.Load()
		follower.stoppedAt.Store(end)
		time.Sleep(10 * time.Second)
		workload.Send(t, producer, topic, 0, 500)
		f := s.requireFindingWithin("a", health.PartitionStalled, stuck-time.Second, stuck+maxDelay)
		require.Equal(t, end, polls.Done.Load())
		assert.Equal(t, "stale_follower", f.Cause)
		assert.Equal(t, &end, f.Offset)
		s.requireFindingLasts("a", health.PartitionStalled, 3*time.Minute)
		s.RequireMetric(metrics.ConsumerLag.Name, 500)

		follower.stoppedAt.Store(0)
		s.requireClearsWithin(clearIn)
		s.RequireMetric(metrics.ConsumerLag.Name, 0)
	})
}

func TestAPausedPartitionsLagWhileTheSeedIsDown(t *testing.T) {
	for name, stage := range map[string]func(*fixture, int32) *kmontest.Fault{
		"it refuses":   func(s *fixture, id int32) *kmontest.Fault { return s.RefuseDials(id) },
		"it is silent": func(s *fixture, id int32) *kmontest.Fault { return s.SilenceBroker(id) },
	} {
		t.Run(name, func(t *testing.T) {
			withEachConsumerKind(t, func(t *testing.T, s *fixture, consumer func(...kgo.Opt) *kgo.Client) {
				const topic = "single"
				coordinator := s.Kfake().CoordinatorFor(billing)
				seed := (coordinator + 1) % 3
				require.NoError(t, s.Kfake().CreateTopic(topic, 1, nil))
				require.NoError(t, s.Kfake().MoveTopicPartition(topic, 0, coordinator))
				cl := consumer(kgo.ConsumeTopics(topic), kgo.SeedBrokers(s.SeedBrokers()[seed]))
				workload.Poll(t, cl)
				time.Sleep(time.Minute)
				cl.PauseFetchTopics(topic)
				time.Sleep(10 * time.Second)
				workload.Send(t, s.producer(), topic, 0, 100)
				fault := stage(s, seed)
				time.Sleep(2 * time.Minute)
				for range 60 {
					s.RequireMetric(metrics.ConsumerLag.Name, 100)
					time.Sleep(2 * time.Second)
				}
				_, err := cl.SeedBrokers()[0].Request(t.Context(), kmsg.NewPtrMetadataRequest())
				require.Error(t, err)
				require.Positive(t, fault.Hits())
				s.requireOnly()
			})
		})
	}
}

func TestAbortedRecordsAreLagUnderReadUncommitted(t *testing.T) {
	withEachConsumerKind(t, func(t *testing.T, s *fixture, consumer func(...kgo.Opt) *kgo.Client) {
		producer, cl := s.producer(kgo.TransactionalID("txn")), consumer()
		polls := workload.Poll(t, cl)
		time.Sleep(time.Minute)
		cl.PauseFetchTopics(orders)
		time.Sleep(10 * time.Second)
		require.NoError(t, producer.BeginTransaction())
		workload.Send(t, producer, orders, 0, 100)
		require.NoError(t, producer.EndTransaction(t.Context(), kgo.TryAbort))
		time.Sleep(2 * time.Minute)
		s.RequireMetric(metrics.ConsumerLag.Name, 101) // with the marker
		cl.ResumeFetchTopics(orders)
		time.Sleep(time.Minute)
		require.EqualValues(t, 100, polls.Done.Load())
	})
}

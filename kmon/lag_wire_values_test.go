//go:build synctests

package kmon_test

import (
	"encoding/binary"
	"hash/crc32"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/workload"
)

// These cases are values on the wire that do not mean what they seem to.

func TestOffsetsOfAnAbortedTransactionAreNotCommitted(t *testing.T) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		workload.Send(t, s.producer(), orders, 0, 500)
		cl := s.idleMember("a", kgo.TransactionalID("txn"))
		require.Equal(t, 500, cl.PollFetches(t.Context()).NumRecords())

		for _, commit := range []bool{false, true} {
			end := addOffsetToTransaction(t, cl, 500)
			time.Sleep(10 * time.Second)
			s.RequireMetric(metrics.ConsumerCommittedLag.Name, 500, partition(0))

			end.Commit = commit
			ended, err := end.RequestWith(t.Context(), cl)
			require.NoError(t, err)
			require.Zero(t, ended.ErrorCode)
			time.Sleep(10 * time.Second)
		}
		s.RequireMetric(metrics.ConsumerCommittedLag.Name, 0, partition(0))
	})
}

func TestASessionsOffsetsCountWhenItsTransactionCommits(t *testing.T) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		workload.Send(t, s.producer(), orders, 0, 500)
		opts := append(s.ClientOptions(), kgo.ClientID("a"), kgo.ConsumerGroup(billing), kgo.ConsumeTopics(orders), kgo.TransactionalID("txn"), s.protocol)
		opts, err := s.Monitor.Wrap(opts...)
		require.NoError(t, err)
		session, err := kgo.NewGroupTransactSession(opts...)
		require.NoError(t, err)
		t.Cleanup(session.Close)
		transact := func() bool {
			require.Equal(t, 500, session.PollFetches(t.Context()).NumRecords())
			require.NoError(t, session.Begin())
			committed, _ := session.End(t.Context(), kgo.TryCommit)
			time.Sleep(10 * time.Second)
			return committed
		}

		isCommit := func(r kmsg.Request) bool { return r.(*kmsg.EndTxnRequest).Commit }
		refusal := s.Kfake().Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.EndTxn}, Err: kerr.TransactionAbortable, When: isCommit})
		require.False(t, transact())
		require.Equal(t, 1, refusal.Hits())
		s.RequireMetric(metrics.ConsumerCommittedLag.Name, 500, partition(0))

		require.True(t, transact())
		s.RequireMetric(metrics.ConsumerCommittedLag.Name, 0, partition(0))
	})
}

// addOffsetToTransaction begins a transaction with an offset of partition 0, and returns the request that ends it.
func addOffsetToTransaction(t *testing.T, cl *kgo.Client, offset int64) *kmsg.EndTxnRequest {
	const id = "txn"
	init := &kmsg.InitProducerIDRequest{TransactionalID: new(id), TransactionTimeoutMillis: 60_000, ProducerID: -1, ProducerEpoch: -1}
	producer, err := init.RequestWith(t.Context(), cl)
	require.NoError(t, err)
	require.Zero(t, producer.ErrorCode)

	add := &kmsg.AddOffsetsToTxnRequest{TransactionalID: id, ProducerID: producer.ProducerID, ProducerEpoch: producer.ProducerEpoch, Group: billing}
	_, err = add.RequestWith(t.Context(), cl)
	require.NoError(t, err)

	topics, err := kadm.NewClient(cl).ListTopics(t.Context(), orders)
	require.NoError(t, err)
	commit := &kmsg.TxnOffsetCommitRequest{TransactionalID: id, ProducerID: producer.ProducerID, ProducerEpoch: producer.ProducerEpoch, Group: billing}
	commit.MemberID, commit.Generation = cl.GroupMetadata()
	commit.Topics = []kmsg.TxnOffsetCommitRequestTopic{{
		Topic: orders, TopicID: topics[orders].ID, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1}},
	}}
	accepted, err := commit.RequestWith(t.Context(), cl)
	require.NoError(t, err)
	require.Zero(t, accepted.Topics[0].Partitions[0].ErrorCode)
	return &kmsg.EndTxnRequest{TransactionalID: id, ProducerID: producer.ProducerID, ProducerEpoch: producer.ProducerEpoch}
}

// appendCompactedBatch gives partition 0 two records that are an hour old, in a
// batch whose base timestamp is a delete horizon, as the log cleaner writes it.
func (s *fixture) appendCompactedBatch() (written time.Time) {
	const hasDeleteHorizon, lengthEnd, crcAt, crcEnd = 0x40, 12, 17, 21
	written = time.Now().Add(-time.Hour)
	horizon := time.Now().Add(24 * time.Hour)
	batch := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, Attributes: hasDeleteHorizon, LastOffsetDelta: 1, NumRecords: 2,
		FirstTimestamp: horizon.UnixMilli(), MaxTimestamp: written.UnixMilli(), ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
	}
	for delta := range batch.NumRecords {
		record := kmsg.Record{OffsetDelta: delta, TimestampDelta64: written.Sub(horizon).Milliseconds(), Key: []byte{byte(delta)}}
		record.Length = int32(len(record.AppendTo(nil)) - 1)
		batch.Records = record.AppendTo(batch.Records)
	}
	batch.Length = int32(len(batch.AppendTo(nil)) - lengthEnd)
	encoded := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[crcAt:], crc32.Checksum(encoded[crcEnd:], crc32.MakeTable(crc32.Castagnoli)))

	request := &kmsg.ProduceRequest{Acks: -1, TimeoutMillis: 1000, Topics: []kmsg.ProduceRequestTopic{{
		Topic: orders, TopicID: s.Kfake().TopicInfo(orders).TopicID, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: encoded}},
	}}}
	answer, err := request.RequestWith(s.t.Context(), s.producer().Broker(int(s.Kfake().LeaderFor(orders, 0))))
	require.NoError(s.t, err)
	require.Zero(s.t, answer.Topics[0].Partitions[0].ErrorCode)
	return written
}

func TestADeleteHorizonIsNotARecordsTime(t *testing.T) {
	const hour, margin = 3600, 90
	withEachConsumerKind(t, func(t *testing.T, s *fixture, consumer func(...kgo.Opt) *kgo.Client) {
		written := s.appendCompactedBatch()
		cl := consumer()
		time.Sleep(time.Minute)
		assert.InDelta(t, hour, s.Metric(metrics.ConsumerTimeLag.Name, partition(0)), margin)
		assert.InDelta(t, hour, s.HistogramSum(metrics.RecordAge.Name), margin)
		assert.WithinDuration(t, written, cl.PollFetches(t.Context()).Records()[0].Timestamp, time.Millisecond)
	})
	t.Run("watched", func(t *testing.T) {
		withFixture(t, func(t *testing.T, s *fixture) {
			s.appendCompactedBatch()
			var start kadm.Offsets
			start.AddOffset(orders, 0, 0, -1)
			require.NoError(t, kadm.NewClient(s.producer()).CommitAllOffsets(t.Context(), billing, start))
			s.attachWatcher()
			time.Sleep(time.Minute)
			assert.InDelta(t, hour, s.Metric(metrics.GroupTimeLag.Name, partition(0)), margin)
		})
	})
}

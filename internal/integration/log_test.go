package integration

import (
	"crypto/rand"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// topicLog shapes one topic's partitions, offset by offset.
type topicLog struct {
	*cluster
	topic    string
	producer *kgo.Client
}

func (c *cluster) newTopicLog(partitions int32, configs ...string) *topicLog {
	c.t.Helper()
	c.warmUp()
	producer := c.newClient(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()))
	return &topicLog{cluster: c, topic: c.newTopic(partitions, configs...), producer: producer}
}

// write appends count records, stamped with the present.
func (l *topicLog) write(partition int32, count int) {
	l.t.Helper()
	l.writeLike(l.producer, kgo.Record{Partition: partition}, count)
}

// writeLike appends copies of a record. They share a key, so compaction keeps only the last.
func (l *topicLog) writeLike(producer *kgo.Client, model kgo.Record, count int) {
	l.t.Helper()
	model.Topic = l.topic
	model.Key = []byte("key")
	if model.Value == nil {
		model.Value = []byte("not a tombstone")
	}
	records := make([]*kgo.Record, count)
	for i := range records {
		records[i] = new(model)
	}
	require.NoError(l.t, producer.ProduceSync(l.t.Context(), records...).FirstErr())
}

// begin writes count records in a transaction, which stays open until end is called.
func (l *topicLog) begin(partition int32, count int) (end func(kgo.TransactionEndTry)) {
	l.t.Helper()
	producer := l.newClient(kgo.TransactionalID(rand.Text()), kgo.TransactionTimeout(10*time.Minute),
		kgo.RecordPartitioner(kgo.ManualPartitioner()))
	require.NoError(l.t, producer.BeginTransaction())
	l.writeLike(producer, kgo.Record{Partition: partition}, count)
	end = func(how kgo.TransactionEndTry) {
		ctx, cancel := attemptContext()
		defer cancel()
		require.NoError(l.t, producer.EndTransaction(ctx, how))
	}
	l.t.Cleanup(func() { end(kgo.TryAbort) })
	return end
}

// deleteBefore moves the log start.
func (l *topicLog) deleteBefore(partition int32, offset int64) {
	l.t.Helper()
	deleted, err := l.admin.DeleteRecords(l.t.Context(), l.offsets(map[int32]int64{partition: offset}))
	require.NoError(l.t, err)
	require.NoError(l.t, deleted.Error())
}

// commit commits for a group that has no members.
func (l *topicLog) commit(group string, byPartition map[int32]int64) {
	l.t.Helper()
	require.NoError(l.t, l.admin.CommitAllOffsets(l.t.Context(), group, l.offsets(byPartition)))
}

func (l *topicLog) offsets(byPartition map[int32]int64) (offsets kadm.Offsets) {
	for partition, offset := range byPartition {
		offsets.AddOffset(l.topic, partition, offset, -1)
	}
	return offsets
}

// awaitEnd is for transaction markers, which are written after the producer has its answer.
func (l *topicLog) awaitEnd(partition int32, want int64) {
	l.t.Helper()
	eventually(l.t, "the log end is as expected", func(t *assert.CollectT) {
		ends, err := l.admin.ListEndOffsets(l.t.Context(), l.topic)
		require.NoError(t, err)
		require.Equal(t, want, ends[l.topic][partition].Offset)
	})
}

// awaitCompactedTo waits until the first record left in a partition is at offset.
func (l *topicLog) awaitCompactedTo(partition int32, offset int64) {
	l.t.Helper()
	eventually(l.t, "the log is compacted", func(t *assert.CollectT) {
		reader, err := kgo.NewClient(l.clientOpts(kgo.ConsumePartitions(
			map[string]map[int32]kgo.Offset{l.topic: {partition: kgo.NewOffset().AtStart()}}))...)
		require.NoError(t, err)
		defer reader.Close()
		ctx, cancel := attemptContext()
		defer cancel()
		records := reader.PollRecords(ctx, 1).Records()
		require.Len(t, records, 1)
		require.Equal(t, offset, records[0].Offset)
	})
}

// take polls exactly count records.
func (l *topicLog) take(client *kgo.Client, count int) (records []*kgo.Record) {
	l.t.Helper()
	for len(records) < count {
		ctx, cancel := attemptContext()
		fetches := client.PollRecords(ctx, count-len(records))
		cancel()
		require.NoError(l.t, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

package integration

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"example.com/kmon/kmon/health"
	"example.com/kmon/lag"
)

// retryPause is how long an application waits before it tries a failed record again.
const retryPause = 200 * time.Millisecond

// The cases harm no broker and mostly wait, so they all run at once. With t.Parallel
// only as many would run as there are cores.
func TestStalls(t *testing.T) {
	members := []consumerKind{classicMember, kip848Member}
	all := []consumerKind{classicMember, kip848Member, directConsumer}
	var running sync.WaitGroup
	for _, test := range []struct {
		name  string
		kinds []consumerKind
		run   func(*stallFixture)
	}{
		{"a worker hangs", members, testHungWorker},
		{"paused while its worker hangs", members, testPausedForAHungWorker},
		{"seeks back for ever", all, testSeekingBack},
		{"aborts for ever", members, testAborting},
		{"an upstream transaction stays open", all, testOpenTransaction},
		{"a batch is too large to decompress", all, testBatchTooLarge},
		{"a response is too large to read", all, testResponseTooLarge},
		{"a transactional commit is pending", members, testPendingCommit},
		{"a second topic is misspelt", members, testMisspeltTopic},
		{"the commit is past the end", members, testCommitPastTheEnd},
	} {
		for _, kind := range test.kinds {
			running.Go(func() {
				t.Run(test.name+"/"+string(kind), func(t *testing.T) { test.run(newStallFixture(t, kind)) })
			})
		}
	}
	running.Wait()
}

func ignoreRecords([]*kgo.Record) {}

// markAllBut marks the records as workers would, of which partition 0's hangs on an offset.
func markAllBut(reader *kgo.Client, hungOn int64, records []*kgo.Record) {
	waits := func(r *kgo.Record) bool { return r.Partition == 0 && r.Offset >= hungOn }
	reader.MarkCommitRecords(slices.DeleteFunc(slices.Clone(records), waits)...)
}

func testHungWorker(s *stallFixture) {
	s.write(0, 100)
	s.startLoad(s.group.records, s.topic)
	reader := s.newReader(kgo.AutoCommitMarks())
	s.keepPolling(reader, func(records []*kgo.Record) { markAllBut(reader, 60, records) })
	s.awaitCommit(60)
	s.awaitDeliveries(110, 1)

	s.awaitFinding(s.at(60, health.Finding{Code: health.PartitionStalled, Severity: health.Warning, Cause: "not_committing"}))
}

func testPausedForAHungWorker(s *stallFixture) {
	s.write(0, 100)
	s.startLoad(s.group.records, s.topic)
	reader := s.newReader(kgo.AutoCommitMarks())
	paused := map[string][]int32{s.topic: {0}}
	s.keepPolling(reader, func(records []*kgo.Record) {
		markAllBut(reader, 60, records)
		if s.deliveriesOf(60) > 0 {
			reader.PauseFetchPartitions(paused)
		}
	})
	s.awaitCommit(60)
	eventually(s.t, "the partition is paused", func(t *assert.CollectT) {
		require.Equal(t, paused, reader.PauseFetchPartitions(nil))
	})

	s.awaitFinding(s.at(60, health.Finding{Code: health.PartitionStalled, Severity: health.Warning, Cause: "not_committing"}))
}

func testSeekingBack(s *stallFixture) {
	s.write(0, 100)
	var opts []kgo.Opt
	if s.kind != directConsumer {
		opts = append(opts, kgo.AutoCommitMarks())
	}
	reader := s.newReader(opts...)
	s.keepPolling(reader, func(records []*kgo.Record) {
		for _, r := range records {
			if r.Offset == 30 {
				reader.SetOffsets(map[string]map[int32]kgo.EpochOffset{s.topic: {0: {Epoch: r.LeaderEpoch, Offset: r.Offset}}})
				time.Sleep(retryPause)
				return
			}
			if s.kind != directConsumer {
				assert.NoError(s.t, reader.CommitRecords(s.t.Context(), r))
			}
		}
	})
	s.awaitDeliveries(30, 5)

	s.awaitFinding(s.at(30, health.Finding{Code: health.PartitionStalled, Severity: health.Warning, Cause: "repeating"}))
}

func testAborting(s *stallFixture) {
	s.write(0, 100)
	output := s.newTopic(1)
	opts, err := s.findings.monitor.Wrap(s.readerOpts(kgo.TransactionalID(rand.Text()), kgo.FetchIsolationLevel(kgo.ReadCommitted()))...)
	require.NoError(s.t, err)
	session, err := kgo.NewGroupTransactSession(opts...)
	require.NoError(s.t, err)
	s.t.Cleanup(session.Close)
	background(s.t, func(ctx context.Context) {
		for ctx.Err() == nil {
			records := s.note(session.PollRecords(ctx, 10))
			if len(records) > 0 && !assert.NoError(s.t, transactAllBut(session, 30, records, output)) {
				return
			}
		}
	})
	s.awaitCommit(30)
	s.awaitDeliveries(30, 5)

	s.awaitFinding(s.at(30, health.Finding{Code: health.PartitionStalled, Severity: health.Warning, Cause: "repeating"}))
}

// transactAllBut writes a result for the records, and aborts if one of them has the failing offset.
func transactAllBut(session *kgo.GroupTransactSession, failing int64, records []*kgo.Record, output string) error {
	ctx, cancel := attemptContext()
	defer cancel()
	if err := session.Begin(); err != nil {
		return err
	}
	if err := session.ProduceSync(ctx, &kgo.Record{Topic: output}).FirstErr(); err != nil {
		return err
	}
	how := kgo.TryCommit
	if slices.ContainsFunc(records, func(r *kgo.Record) bool { return r.Offset == failing }) {
		how = kgo.TryAbort
		time.Sleep(retryPause)
	}
	_, err := session.End(ctx, how)
	return err
}

func testOpenTransaction(s *stallFixture) {
	s.write(0, 10)
	s.begin(0, 1)
	s.write(0, 79)
	s.keepPolling(s.newReader(kgo.FetchIsolationLevel(kgo.ReadCommitted())), ignoreRecords)
	s.awaitDeliveries(9, 1)
	s.awaitEnd(0, 90)
	stable, err := s.admin.ListCommittedOffsets(s.t.Context(), s.topic)
	require.NoError(s.t, err)
	require.EqualValues(s.t, 10, stable[s.topic][0].Offset)

	s.awaitFinding(s.at(10, health.Finding{Code: health.BlockedByTransaction, Severity: health.Warning}))
	s.awaitPartition(func(t *assert.CollectT, p lag.Partition) {
		require.Equal(t, new(int64(0)), p.Lag)
		require.Equal(t, &lag.Stages{Held: 80}, p.Stages)
	})
	for _, f := range s.findings.history() {
		assert.NotEqual(s.t, health.PartitionStalled, f.Code, "the consumer is blamed: %v", f)
	}
}

// writeAroundALargeRecord puts 512 KiB at offset 10 of a log that ends at 30.
func (s *stallFixture) writeAroundALargeRecord(codec kgo.CompressionCodec) {
	s.t.Helper()
	s.write(0, 10)
	producer := s.newClient(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(codec))
	s.writeLike(producer, kgo.Record{Value: make([]byte, 512<<10)}, 1)
	s.write(0, 19)
}

func testBatchTooLarge(s *stallFixture) {
	s.writeAroundALargeRecord(kgo.GzipCompression())
	s.keepPolling(s.newReader(kgo.MaxDecompressBatchBytes(64<<10)), ignoreRecords)
	s.awaitDeliveries(9, 1)
	s.awaitError("decompress")

	s.awaitFinding(s.at(10, health.Finding{Code: health.FetchFailing, Severity: health.Critical, Cause: "undecodable_batch"}))
	s.write(0, 20)
	s.awaitPartition(func(t *assert.CollectT, p lag.Partition) {
		require.Equal(t, new(int64(40)), p.Lag)
	})
	assert.Zero(s.t, s.deliveriesOf(10))
}

func testResponseTooLarge(s *stallFixture) {
	s.writeAroundALargeRecord(kgo.NoCompression())
	s.keepPolling(s.newReader(kgo.BrokerMaxReadBytes(64<<10), kgo.FetchMaxBytes(32<<10)), ignoreRecords)
	s.awaitDeliveries(9, 1)
	s.awaitError("large")

	s.awaitFinding(health.Finding{Code: health.FetchFailing, Severity: health.Critical, Cause: "response_too_large", Topic: s.topic})
	assert.Zero(s.t, s.deliveriesOf(10))
}

func testPendingCommit(s *stallFixture) {
	s.write(0, 10)
	s.commit(s.group.name, map[int32]int64{0: 0})
	s.leaveCommitPending()
	eventually(s.t, "the group's offsets are unstable", func(t *assert.CollectT) {
		ctx, cancel := attemptContext()
		defer cancel()
		commits, err := s.admin.FetchOffsets(kadm.RequireStable(ctx), s.group.name)
		require.ErrorIs(t, errors.Join(err, commits.Error()), kerr.UnstableOffsetCommit)
	})
	s.keepPolling(s.newReader(), ignoreRecords)

	s.awaitFinding(health.Finding{Code: health.FetchFailing, Severity: health.Critical, Cause: "UNSTABLE_OFFSET_COMMIT", Topic: s.topic})
	assert.Zero(s.t, s.deliveriesOf(0))
}

// leaveCommitPending commits for the group in a transaction that stays open until the test ends.
func (s *stallFixture) leaveCommitPending() {
	s.t.Helper()
	ctx := s.t.Context()
	id := rand.Text()
	// In these versions a request names its topic, and adds nothing to a transaction by itself.
	producer := s.newClient(kgo.TransactionalID(id), kgo.TransactionTimeout(10*time.Minute), kgo.MaxVersions(kversion.V3_9_0()))
	require.NoError(s.t, producer.BeginTransaction())
	// franz-go ends only a transaction that it has written to.
	require.NoError(s.t, producer.ProduceSync(ctx, &kgo.Record{Topic: s.newTopic(1)}).FirstErr())
	s.t.Cleanup(func() {
		ctx, cancel := attemptContext()
		defer cancel()
		require.NoError(s.t, producer.EndTransaction(ctx, kgo.TryAbort))
	})
	producerID, epoch, err := producer.ProducerID(ctx)
	require.NoError(s.t, err)

	add := kmsg.AddOffsetsToTxnRequest{TransactionalID: id, ProducerID: producerID, ProducerEpoch: epoch, Group: s.group.name}
	added, err := add.RequestWith(ctx, producer)
	require.NoError(s.t, err)
	require.NoError(s.t, kerr.ErrorForCode(added.ErrorCode))

	commit := kmsg.TxnOffsetCommitRequest{
		TransactionalID: id, ProducerID: producerID, ProducerEpoch: epoch, Group: s.group.name, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{
			Topic:      s.topic,
			Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: 5, LeaderEpoch: -1}},
		}},
	}
	committed, err := commit.RequestWith(ctx, producer)
	require.NoError(s.t, err)
	require.NoError(s.t, kerr.ErrorForCode(committed.Topics[0].Partitions[0].ErrorCode))
}

func testMisspeltTopic(s *stallFixture) {
	misspelt := s.topic + "z"
	s.write(0, 10)
	s.keepPolling(s.newReader(kgo.ConsumeTopics(s.topic, misspelt)), ignoreRecords)
	s.awaitDeliveries(9, 1)
	view := s.metadataViews(s.t, misspelt)[0]
	require.ErrorIs(s.t, kerr.ErrorForCode(view.Topics[0].ErrorCode), kerr.UnknownTopicOrPartition)

	s.awaitFinding(health.Finding{Code: health.FetchFailing, Severity: health.Critical, Topic: misspelt})
}

func testCommitPastTheEnd(s *stallFixture) {
	const pastTheEnd = 1_000_000
	s.write(0, 10)
	s.commit(s.group.name, map[int32]int64{0: pastTheEnd})
	s.awaitCommit(pastTheEnd)
	s.startLoad(s.group.records, s.topic)
	s.keepPolling(s.newReader(), ignoreRecords)
	eventually(s.t, "the reader goes on from below its commit", func(t *assert.CollectT) {
		s.mu.Lock()
		defer s.mu.Unlock()
		require.NotEmpty(t, s.deliveries)
	})

	s.awaitFinding(health.Finding{Code: health.PositionReset, Severity: health.Warning, Topic: s.topic, Partitions: []int32{0}})
}

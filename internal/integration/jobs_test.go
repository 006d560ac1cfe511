package integration

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/kmon"
	"example.com/kmon/kmon/health"
)

// A trackedMember reads a topic of one partition, and adds what it polls to its tracker.
type trackedMember struct {
	*kgo.Client
	t       *testing.T
	topic   string
	tracker *kmon.JobTracker
}

func (w *findingRecorder) newTrackedMember(topic string, opts ...kgo.Opt) *trackedMember {
	client := w.newClient(opts...)
	tracker, err := w.monitor.Track(client)
	require.NoError(w.c.t, err)
	return &trackedMember{Client: client, t: w.c.t, topic: topic, tracker: tracker}
}

// take polls until it has count records.
func (m *trackedMember) take(count int) (records []*kgo.Record, jobs []kmon.Job) {
	ctx, cancel := context.WithTimeout(m.t.Context(), waitTimeout)
	defer cancel()
	for len(records) < count {
		fetches := m.PollRecords(ctx, count-len(records))
		require.NoError(m.t, fetches.Err())
		for record := range fetches.RecordsAll() {
			records = append(records, record)
			jobs = append(jobs, m.tracker.Add(record))
		}
	}
	return records, jobs
}

func (m *trackedMember) finish(jobs ...kmon.Job) {
	require.NoError(m.t, m.tracker.DoBatch(jobs, func() error { return nil }))
}

func (m *trackedMember) finished() kgo.EpochOffset {
	offset, found := m.tracker.Finished()[m.topic][0]
	require.True(m.t, found, "Finished lacks the partition")
	return offset
}

func (m *trackedMember) markFinished() { m.MarkCommitOffsets(m.tracker.Finished()) }

func (g *consumerGroup) awaitCommitOf(topic string, want int64) (committed kadm.Offset) {
	g.t.Helper()
	eventually(g.t, "the offset is committed", func(t *assert.CollectT) {
		ctx, cancel := attemptContext()
		defer cancel()
		offsets, err := g.admin.FetchOffsets(ctx, g.name)
		require.NoError(t, err)
		committed = offsets[topic][0].Offset
		require.Equal(t, want, committed.At)
	})
	return committed
}

func (c *cluster) sendToOnlyPartition(topic string, count int) {
	c.send(c.newClient(kgo.RecordPartitioner(kgo.ManualPartitioner())), newRecordTracker(), count, topic)
}

func TestJobTracker(t *testing.T) {
	runAtOnce(t, map[string]func(*testing.T, *cluster){
		"default autocommit": unsafeCommitTest("polled_records", func(m *trackedMember, _ *kgo.Record) {
			m.PollFetches(nil) //nolint:staticcheck // A nil context is franz-go's way to poll without waiting.
		}),
		"marks": unsafeCommitTest("marked_records", func(m *trackedMember, last *kgo.Record) {
			m.MarkCommitRecords(last)
		}, kgo.AutoCommitMarks()),
		"manual commits": unsafeCommitTest("manual_commit", func(m *trackedMember, last *kgo.Record) {
			require.NoError(m.t, m.CommitRecords(m.t.Context(), last))
		}, kgo.DisableAutoCommit()),
		"finished":     testFinishedIsSafeToCommit,
		"transactions": testFinishedPassesMarkersAndAbortedRecords,
		"leader epoch": testFinishedHasTheLeaderEpoch,
		"share group":  testShareGroupHasStuckRecordsButNoOffsets,
	})
}

// unsafeCommitTest finishes all of five records but the third, and then has them committed.
func unsafeCommitTest(cause string, commit func(m *trackedMember, last *kgo.Record), opts ...kgo.Opt) func(*testing.T, *cluster) {
	return func(t *testing.T, c *cluster) {
		topic := c.newTopic(1)
		g := c.newConsumerGroup(topic)
		w := c.newFindingRecorder()
		c.sendToOnlyPartition(topic, 5)
		m := w.newTrackedMember(topic, g.memberOpts("worker", opts...)...)
		records, jobs := m.take(5)
		m.finish(slices.Delete(jobs, 2, 3)...)
		commit(m, records[4])
		g.awaitCommitOf(topic, 5)

		w.awaitReported(health.Finding{
			Code: health.CommitUnsafe, Severity: health.Warning, Cause: cause, Client: "worker", Group: g.name, Topic: topic, Partitions: []int32{0},
		})
		i := slices.IndexFunc(w.history(), func(f health.Finding) bool { return f.Code == health.CommitUnsafe })
		assert.Equal(t, new(int64(2)), w.history()[i].Offset)
		w.assertOnly(health.CommitUnsafe)
	}
}

func testFinishedIsSafeToCommit(t *testing.T, c *cluster) {
	topic := c.newTopic(1)
	g := c.newConsumerGroup(topic)
	w := c.newFindingRecorder()
	c.sendToOnlyPartition(topic, 5)
	m := w.newTrackedMember(topic, g.memberOpts("worker", kgo.AutoCommitMarks())...)
	_, jobs := m.take(5)
	m.finish(jobs[0], jobs[1], jobs[3], jobs[4])
	m.markFinished()
	g.awaitCommitOf(topic, 2)

	m.finish(jobs[2])
	m.markFinished()
	g.awaitCommitOf(topic, 5)
	assert.Empty(t, w.facts(t, "worker").Jobs.UnsafeCommits)
	w.assertOnly()
	w.assertNoGaps()
}

func testFinishedPassesMarkersAndAbortedRecords(t *testing.T, c *cluster) {
	topic := c.newTransactionTopic()
	producer := c.newClient(kgo.TransactionalID(c.uniqueName()))
	require.NoError(t, beginWithRecord(t, producer, topic))
	require.NoError(t, producer.EndTransaction(t.Context(), kgo.TryAbort))
	commitOneRecord(t, producer, topic)

	g := c.newConsumerGroup(topic)
	w := c.newFindingRecorder()
	m := w.newTrackedMember(topic, g.memberOpts("worker", kgo.AutoCommitMarks(), kgo.FetchIsolationLevel(kgo.ReadCommitted()))...)
	records, jobs := m.take(2)
	require.EqualValues(t, 4, records[1].Offset, "two markers and the aborted record lie between the records")
	assert.EqualValues(t, 0, m.finished().Offset)
	m.finish(jobs[0])
	assert.EqualValues(t, 1, m.finished().Offset)
	m.finish(jobs[1])
	assert.EqualValues(t, 5, m.finished().Offset, "the last marker is passed only with the next record")

	commitOneRecord(t, producer, topic)
	_, jobs = m.take(1)
	m.finish(jobs...)
	m.markFinished()
	g.awaitCommitOf(topic, 7)
	assert.Empty(t, w.facts(t, "worker").Jobs.UnsafeCommits)
	w.assertOnly()
}

// An offset with an older epoch than its records' looks like a truncation to the next owner, who then goes back.
func testFinishedHasTheLeaderEpoch(t *testing.T, c *cluster) {
	topic := c.newTopic(1)
	c.sendToOnlyPartition(topic, 3)
	c.moveLeader(topic)
	c.sendToOnlyPartition(topic, 3)
	g := c.newConsumerGroup(topic)
	w := c.newFindingRecorder()

	// The owners stop on each side of the change of epoch, and the next must begin just there.
	var from int64
	for _, unfinished := range []int64{2, 3, 4, 5} {
		m := w.newTrackedMember(topic, g.memberOpts("worker", kgo.AutoCommitMarks())...)
		records, jobs := m.take(int(6 - from))
		require.Equal(t, from, records[0].Offset)
		if from == 0 {
			require.Greater(t, records[3].LeaderEpoch, records[2].LeaderEpoch)
		}
		m.finish(jobs[:unfinished-from]...)
		m.markFinished()
		assert.Equal(t, records[unfinished-from-1].LeaderEpoch, g.awaitCommitOf(topic, unfinished).LeaderEpoch)
		m.Close()
		from = unfinished
	}
	w.assertOnly()
}

// moveLeader makes another replica the preferred leader of a topic's first partition, and has it elected.
func (c *cluster) moveLeader(topic string) {
	old := c.leaderOf(topic, 0)
	replicas := []int32{old%3 + 1, (old+1)%3 + 1, old}
	answers, err := c.admin.AlterPartitionAssignments(c.t.Context(), kadm.AlterPartitionAssignmentsReq{topic: {0: replicas}})
	require.NoError(c.t, err)
	require.NoError(c.t, answers.Error())
	eventually(c.t, "the leader has moved", func(t *assert.CollectT) {
		ctx, cancel := attemptContext()
		defer cancel()
		_, err := c.admin.ElectLeaders(ctx, kadm.ElectPreferredReplica, kadm.TopicsSet{topic: {0: {}}})
		require.NoError(t, err)
		for _, view := range c.metadataViews(t, topic) {
			require.Equal(t, replicas[0], view.Topics[0].Partitions[0].Leader)
		}
	})
}

func testShareGroupHasStuckRecordsButNoOffsets(t *testing.T, c *cluster) {
	topic := c.newTopic(1)
	group := c.newShareGroup()
	c.sendToOnlyPartition(topic, 3)
	w := c.newFindingRecorder(shortThresholds()...)
	m := w.newTrackedMember(topic, kgo.ClientID("worker"), kgo.ShareGroup(group), kgo.ConsumeTopics(topic))
	_, jobs := m.take(3)
	m.finish(jobs[0], jobs[2])
	release := background(t, func(ctx context.Context) {
		assert.NoError(t, jobs[1].Do(func() error {
			<-ctx.Done()
			return nil
		}))
	})
	consume(t, m.Client, newRecordTracker())
	assert.Empty(t, m.tracker.Finished())

	w.awaitReported(health.Finding{
		Code: health.RecordStuck, Severity: health.Warning, Cause: "running", Client: "worker", Group: group, Topic: topic, Partitions: []int32{0},
	})
	assert.EqualValues(t, 1, w.facts(t, "worker").Jobs.Waiting[0].Offset)
	release()
	w.awaitCleared()
	assert.Empty(t, m.tracker.Finished())
	w.assertOnly(health.RecordStuck)
}

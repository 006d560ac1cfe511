//go:build synctests

package kmon_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/health"
	"example.com/kmon/lag"
)

// In these cases a second event comes on top of the first.

// work starts a member that runs handle, and returns the function that ends it.
func (w *watch) work(each time.Duration, skip func(*kgo.Record) bool) (stop func()) {
	cl := w.join(kgo.AutoCommitMarks())
	polls := handle(w.t, cl, each, skip)
	return func() {
		polls.Stop()
		cl.Close()
	}
}

// fill commits the start of every partition, and writes n records to each.
func (w *watch) fill(n int) {
	w.commit(orders, make([]int64, 6)...)
	for p := range int32(6) {
		w.send(p, n)
	}
}

func TestARestartDuringAWatchedDrainIsNoStall(t *testing.T) {
	withWatchOfBothProtocols(t, func(t *testing.T, w *watch) {
		w.fill(3000)
		w.start()
		stop := w.work(50*time.Millisecond, nil)
		w.RequireQuiet(3 * time.Minute)
		stop()
		w.RequireQuiet(30 * time.Second)
		w.work(50*time.Millisecond, nil)
		w.RequireQuiet(8 * time.Minute)
		require.Positive(t, *w.group(billing).Lag, "it is still draining")
	})
}

func TestAWatchedDrainIsNoStallAtALongInterval(t *testing.T) {
	withWatch(t, func(t *testing.T, w *watch) {
		w.fill(3000)
		w.work(100*time.Millisecond, nil)
		w.WaitSettled(billing, 1)
		w.start(lag.WithInterval(5 * time.Minute))
		w.RequireQuiet(20 * time.Minute)
		require.Positive(t, *w.group(billing).Lag, "it is still draining")
	})
}

func TestAWatchedPartitionIsCriticalAgainWhenItsRecoveredOwnerLeaves(t *testing.T) {
	withWatch(t, func(_ *testing.T, w *watch) {
		w.fill(3000)
		w.start()
		w.await(health.GroupStopped, stuck+samplePeriod)
		stop := w.work(100*time.Millisecond, func(r *kgo.Record) bool { return r.Partition == 0 })
		time.Sleep(3 * time.Minute)
		w.requireStatus(lag.OK, "buffered")
		stop()
		time.Sleep(samplePeriod)
		w.requireStatus(lag.Stalled, "no_members")
	})
}

func TestAWatchedCrashLoopOnOneOfAGroupsTopicsIsCritical(t *testing.T) {
	withWatchOfBothProtocols(t, func(t *testing.T, w *watch) {
		w.createInvoices(1)
		workload.Produce(t, w.writer, orders, 1, 5*time.Second)
		workload.Poll(t, w.join(kgo.ConsumeTopics(invoices)))
		w.start()
		workload.Repeat(t, 5*time.Minute, func(context.Context, *workload.Loop) {
			defer w.work(0, fromOffset5OfPartition0)()
			time.Sleep(40 * time.Second)
		})
		time.Sleep(8 * time.Minute)
		for range 60 {
			require.Equal(t, health.Critical, w.lasts(health.GroupStopped, samplePeriod).Severity)
		}
	})
}

func TestAWatcherDoesNotTakeStallsForAHabit(t *testing.T) {
	withWatch(t, func(t *testing.T, w *watch) {
		w.send(0, 100)
		cl := w.join(kgo.DisableAutoCommit())
		w.WaitSettled(billing, 1)
		w.start()
		for offset := range int64(8) {
			cl.CommitOffsetsSync(t.Context(), map[string]map[int32]kgo.EpochOffset{orders: {0: {Epoch: -1, Offset: offset}}}, nil)
			time.Sleep(2 * samplePeriod)
			w.requireStatus(lag.OK, "")
			if offset >= 4 { // each record from here on is poison
				w.await(health.GroupStalled, stuck)
				w.lasts(health.GroupStalled, 20*time.Minute)
			}
		}
	})
}

func TestAHungWatchedMemberStaysStalledAfterRetentionEmptiesTheLog(t *testing.T) {
	withWatch(t, func(t *testing.T, w *watch) {
		w.send(0, 5000)
		w.commit(orders, 100)
		hung := w.join(kgo.DisableAutoCommit())
		w.start()
		w.await(health.GroupStalled, stuck+time.Minute)
		w.AdvanceRetention(orders, 0, 5000)
		w.await(health.RecordsSkipped, time.Minute)
		assert.Equal(t, "records_skipped", w.lasts(health.GroupStalled, 20*time.Minute).Cause)

		hung.Close()
		workload.Poll(t, w.join())
		w.requireClearsWithin(time.Minute)
	})
}

func TestAResetPastAnOldBacklogIsReportedBeforeTheWatchedGroupIsStopped(t *testing.T) {
	withWatch(t, func(t *testing.T, w *watch) {
		w.send(0, 5000)
		stop := w.work(time.Second, nil)
		w.start()
		w.RequireQuiet(10 * time.Minute)
		stop()
		w.RequireQuiet(time.Minute)
		w.commit(orders, 5000)
		assert.Equal(t, "commit_jumped", w.await(health.PositionReset, 2*samplePeriod).Cause)
	})
}

func TestAWatchedGroupStaysBlockedBehindASecondTransaction(t *testing.T) {
	withWatch(t, func(t *testing.T, w *watch) {
		w.send(0, 10)
		member := w.join(kgo.FetchIsolationLevel(kgo.ReadCommitted()))
		workload.Poll(t, member)
		w.start()
		first := w.OpenTransaction(orders, 0)
		second := w.OpenTransaction(orders, 0)
		w.send(0, 10)
		w.await(health.BlockedByTransaction, stuck+2*samplePeriod)
		first.Undo()
		assert.Equal(t, new(int64(11)), w.lasts(health.BlockedByTransaction, 2*time.Minute).Offset)

		member.Close()
		w.lasts(health.BlockedByTransaction, 10*time.Minute)
		second.Undo()
		w.await(health.GroupStopped, 2*samplePeriod)
	})
}

func TestAnOldGapInAWatchedLogIsNoLossAtADeploy(t *testing.T) {
	withWatch(t, func(t *testing.T, w *watch) {
		w.send(0, 10)
		w.commit(orders, 10)
		w.OpenTransaction(orders, 0).Undo()
		w.AdvanceRetention(orders, 0, 12)
		stop := w.work(0, nil)
		w.WaitSettled(billing, 1)
		w.start()
		w.RequireQuiet(time.Minute)
		stop()
		w.RequireQuiet(time.Minute)
		require.Equal(t, new(int64(10)), w.partition(orders, 0).Committed)
	})
}

func TestAWatchedGroupThatSubscribesToAnOldTopicAgainGetsTimeToCommit(t *testing.T) {
	withWatchOfBothProtocols(t, func(t *testing.T, w *watch) {
		w.createInvoices(1)
		w.commit(invoices, 0)
		workload.Send(t, w.writer, invoices, 0, 10)
		member := w.join(kgo.DisableAutoCommit())
		w.WaitSettled(billing, 1)
		w.start()
		require.Equal(t, health.Info, w.await(health.GroupStopped, stuck+time.Minute).Severity)
		member.AddConsumeTopics(invoices)
		w.RequireQuiet(4 * time.Minute)
		w.await(health.GroupStalled, 2*time.Minute)
	})
}

func TestATopicThatGrowsWhileItsWatchedGroupIsDownIsStopped(t *testing.T) {
	withWatch(t, func(t *testing.T, w *watch) {
		w.send(0, 5)
		stop := w.work(0, nil)
		w.start()
		w.RequireQuiet(time.Minute)
		stop()
		_, err := w.admin.UpdatePartitions(t.Context(), 7, orders)
		require.NoError(t, err)
		workload.Send(t, w.outsider(workload.Manual()), orders, 6, 700)
		assert.Equal(t, []int32{6}, w.await(health.GroupStopped, stuck+time.Minute).Partitions)

		w.join(kgo.DisableAutoCommit()) // a member that takes the partition has not read it yet
		time.Sleep(time.Minute)
		require.NotEmpty(t, w.partition(orders, 6).Owner)
		w.lasts(health.GroupStopped, time.Minute)
	})
}

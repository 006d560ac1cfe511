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

	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/health"
	"example.com/kmon/lag"
)

// handle marks each record after work, except those that skip picks.
func handle(t *testing.T, cl *kgo.Client, work time.Duration, skip func(*kgo.Record) bool) *workload.Loop {
	return workload.Repeat(t, time.Millisecond, func(ctx context.Context, _ *workload.Loop) {
		for _, r := range cl.PollFetches(ctx).Records() {
			if ctx.Err() != nil || (skip != nil && skip(r)) {
				continue
			}
			time.Sleep(work)
			cl.MarkCommitRecords(r)
		}
	})
}

func fromOffset5OfPartition0(r *kgo.Record) bool { return r.Partition == 0 && r.Offset >= 5 }

func TestAWatchedCrashLoopIsCriticalUntilTheCommitMoves(t *testing.T) {
	for name, c := range map[string]struct {
		up, down time.Duration
		code     health.Code
		poison   func(*kgo.Record) bool
	}{
		"with long pauses":       {20 * time.Second, 5 * time.Minute, health.GroupStopped, fromOffset5OfPartition0},
		"with short pauses":      {40 * time.Second, 20 * time.Second, health.GroupStalled, fromOffset5OfPartition0},
		"with long lives":        {3 * time.Minute, 5 * time.Minute, health.GroupStopped, fromOffset5OfPartition0},
		"without a first commit": {20 * time.Second, 5 * time.Minute, health.GroupStopped, func(*kgo.Record) bool { return true }},
	} {
		t.Run(name, func(t *testing.T) {
			withWatchOfBothProtocols(t, func(t *testing.T, w *watch) {
				workload.Produce(t, w.writer, orders, 6, 5*time.Second)
				w.start()
				crashes := workload.Repeat(t, c.down, func(context.Context, *workload.Loop) {
					cl := w.join(kgo.AutoCommitMarks())
					polls := handle(t, cl, 0, c.poison)
					time.Sleep(c.up)
					polls.Stop()
					cl.Close()
				})
				w.await(c.code, 3*stuck)
				f := w.lasts(c.code, 20*time.Minute)
				assert.Equal(t, "members_come_and_go", f.Cause)
				assert.Equal(t, health.Critical, f.Severity)
				assert.Equal(t, int32(0), f.Partitions[0])
				if p := w.partition(orders, 0); !p.NoCommit {
					assert.Equal(t, p.Committed, f.Offset)
				}

				crashes.Stop()
				workload.Poll(t, w.join())
				w.requireClearsWithin(time.Minute)
			})
		})
	}
}

func TestAWatchedGroupWhoseNewMemberHangsGoesFromStoppedToStalled(t *testing.T) {
	withWatch(t, func(t *testing.T, w *watch) {
		w.stopWithBacklog()
		w.join(kgo.DisableAutoCommit())
		w.lasts(health.GroupStopped, stuck-samplePeriod)
		assert.Equal(t, "not_committing", w.await(health.GroupStalled, time.Minute).Cause)
	})
}

func TestWatchedPartitionsThatWaitTheirTurnAreNotStalled(t *testing.T) {
	for _, liveTraffic := range []bool{false, true} {
		t.Run(fmt.Sprint("live traffic=", liveTraffic), func(t *testing.T) {
			withWatchOfBothProtocols(t, func(t *testing.T, w *watch) {
				w.commit(orders, make([]int64, 6)...)
				w.start()
				for p := range int32(6) {
					w.send(p, 3000)
				}
				if liveTraffic {
					workload.Produce(t, w.writer, orders, 6, 5*time.Second)
				}
				handle(t, w.join(kgo.AutoCommitMarks()), 50*time.Millisecond, nil)

				w.RequireQuiet(10 * time.Minute)
				waiting := 0
				for _, p := range w.group(billing).Partitions {
					if *p.Committed == 0 {
						waiting++
						assert.Equal(t, []string{"ok", "buffered"}, []string{string(p.Status), p.Cause})
					}
				}
				require.Positive(t, waiting, "some partitions have had no commit for twice the threshold")
				w.RequireQuiet(15 * time.Minute)
				assert.Less(t, *w.group(billing).Lag, int64(20))
			})
		})
	}
}

func TestAWatchedGroupThatRestartsAndDrainsInTurnRecovers(t *testing.T) {
	withWatch(t, func(t *testing.T, w *watch) {
		for p := range int32(6) {
			w.send(p, 3000)
		}
		w.commit(orders, make([]int64, 6)...)
		w.start()
		w.await(health.GroupStopped, stuck+samplePeriod)
		handle(t, w.join(kgo.AutoCommitMarks()), 50*time.Millisecond, nil)
		time.Sleep(3 * time.Minute)
		require.Greater(t, *w.group(billing).Lag, int64(12_000))
		w.RequireQuiet(15 * time.Minute)
	})
}

func TestAStuckWatchedPartitionIsStalledBesideOthers(t *testing.T) {
	t.Run("that are caught up", func(t *testing.T) {
		withWatchOfBothProtocols(t, func(t *testing.T, w *watch) {
			workload.Produce(t, w.writer, orders, 6, time.Second)
			handle(t, w.join(kgo.AutoCommitMarks()), 50*time.Millisecond, fromOffset5OfPartition0)
			w.start()
			f := w.await(health.GroupStalled, stuck+time.Minute)
			assertFinding(t, health.Finding{Severity: health.Critical, Cause: "not_committing", Group: billing, Topic: orders, Partitions: []int32{0}}, f)
			assert.Equal(t, new(int64(5)), f.Offset)

			w.send(1, 6000) // a later burst is no excuse
			w.lasts(health.GroupStalled, 10*time.Minute)
		})
	})
	t.Run("once they are drained", func(t *testing.T) {
		withWatch(t, func(t *testing.T, w *watch) {
			for p := range int32(6) {
				w.send(p, 2000)
			}
			handle(t, w.join(kgo.AutoCommitMarks()), 50*time.Millisecond, fromOffset5OfPartition0)
			w.start()
			const drain = 5 * 2000 * 50 * time.Millisecond
			assert.Equal(t, []int32{0}, w.await(health.GroupStalled, drain+stuck+time.Minute).Partitions)
		})
	})
}

func TestAWatchedMemberWhoseTurnsKeepGrowingIsFallingBehind(t *testing.T) {
	withWatch(t, func(t *testing.T, w *watch) {
		for p := range int32(6) {
			w.send(p, 300)
		}
		workload.Produce(t, w.writer, orders, 6, 2*time.Second)
		handle(t, w.join(kgo.AutoCommitMarks()), 500*time.Millisecond, nil)
		w.start()
		w.await(health.GroupFallingBehind, 10*time.Minute)
		w.lasts(health.GroupFallingBehind, 30*time.Minute)
		w.requireOnly(health.GroupFallingBehind)
	})
}

func TestAWatchedGroupThatKeepsReadingTheSameRecordsIsStuck(t *testing.T) {
	withWatch(t, func(t *testing.T, w *watch) {
		w.send(0, 100)
		cl := w.join(kgo.DisableAutoCommit())
		w.WaitSettled(billing, 1)
		w.start()
		offset := int64(0)
		workload.Repeat(t, 20*time.Second, func(ctx context.Context, _ *workload.Loop) {
			offset = offset%3 + 1
			cl.CommitOffsetsSync(ctx, map[string]map[int32]kgo.EpochOffset{orders: {0: {Epoch: -1, Offset: offset}}}, nil)
		})
		assert.Equal(t, "repeating", w.await(health.GroupStalled, 10*time.Minute).Cause)
		w.lasts(health.GroupStalled, 10*time.Minute)
	})
}

func TestNewPartitionsThatNoWatchedMemberTakesAreStopped(t *testing.T) {
	for _, beforeTheWatch := range []bool{false, true} {
		t.Run(fmt.Sprint("before the watch=", beforeTheWatch), func(t *testing.T) {
			withWatch(t, func(t *testing.T, w *watch) {
				w.createInvoices(1)
				member := w.join(kgo.ConsumeTopics(invoices), kgo.MetadataMaxAge(time.Hour))
				workload.Poll(t, member)
				w.WaitSettled(billing, 1)
				if !beforeTheWatch {
					w.start()
				}
				_, err := w.admin.UpdatePartitions(t.Context(), 3, invoices)
				require.NoError(t, err)
				workload.Send(t, w.outsider(workload.Manual()), invoices, 2, 7)
				if beforeTheWatch {
					w.start()
				}

				f := w.await(health.GroupStopped, stuck+time.Minute)
				assertFinding(t, health.Finding{Severity: health.Critical, Cause: "unassigned", Group: billing, Topic: invoices, Partitions: []int32{2}}, f)
				assert.Equal(t, map[string][]int32{invoices: {0}}, w.group(billing).Members[0].Partitions)
				assert.Equal(t, new(int64(7)), w.group(billing).Lag)
				assert.Equal(t, lag.OK, w.partition(invoices, 1).Status, "nothing waits there")

				member.ForceMetadataRefresh()
				w.requireClearsWithin(time.Minute)
			})
		})
	}
}

func TestAnOldCommitOfARunningWatchedGroupIsInfo(t *testing.T) {
	withWatchOfBothProtocols(t, func(t *testing.T, w *watch) {
		w.createInvoices(1)
		w.commit(invoices, 0)
		workload.Produce(t, w.writer, invoices, 1, time.Second)
		workload.Produce(t, w.writer, orders, 6, 5*time.Second)
		first := w.join()
		workload.Poll(t, first)
		w.WaitSettled(billing, 1)
		w.start()

		want := health.Finding{Severity: health.Info, Cause: "not_subscribed", Group: billing, Topic: invoices, Partitions: []int32{0}}
		assertFinding(t, want, w.await(health.GroupStopped, stuck+time.Minute))
		assert.Equal(t, lag.OK, w.group(billing).Status)

		w.AdvanceRetention(invoices, 0, 200)
		first.Close()
		time.Sleep(time.Minute) // a deploy
		workload.Poll(t, w.join())
		assertFinding(t, want, w.lasts(health.GroupStopped, 10*time.Minute))
		w.requireOnly()
	})
}

func TestATopicThatAWatchedGroupDropsIsAWarning(t *testing.T) {
	withWatchOfBothProtocols(t, func(t *testing.T, w *watch) {
		w.createInvoices(1)
		workload.Produce(t, w.writer, invoices, 1, time.Second)
		old := w.join(kgo.ConsumeTopics(orders, invoices))
		workload.Poll(t, old)
		w.start()
		w.RequireQuiet(time.Minute)
		old.Close()
		workload.Poll(t, w.join())

		want := health.Finding{Severity: health.Warning, Cause: "topic_dropped", Group: billing, Topic: invoices, Partitions: []int32{0}}
		assertFinding(t, want, w.await(health.GroupStopped, stuck+time.Minute))
		if !w.classic {
			return // kfake refuses to delete the offsets of a KIP-848 group that has members
		}
		_, err := w.admin.DeleteOffsets(t.Context(), billing, map[string]map[int32]struct{}{invoices: {0: {}}})
		require.NoError(t, err)
		w.requireClearsWithin(2 * samplePeriod)
		assert.Len(t, w.group(billing).Partitions, 6)
	})
}

func TestAWatchedConsumerThatLeavesWithoutEverCommittingIsNoFault(t *testing.T) {
	withWatch(t, func(t *testing.T, w *watch) {
		workload.Produce(t, w.writer, orders, 6, time.Second)
		reader := w.join(kgo.DisableAutoCommit())
		workload.Poll(t, reader)
		w.start()
		time.Sleep(2 * time.Minute)
		require.Positive(t, *w.requireStatus(lag.OK, "no_commit").Lag)
		reader.Close()
		w.RequireQuiet(15 * time.Minute)
	})
}

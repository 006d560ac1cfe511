//go:build synctests

package kmon_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/health"
	"example.com/kmon/lag"
)

func TestAnOpenTransactionIsReportedOnceForAllWatchedGroups(t *testing.T) {
	withWatchOfBothProtocols(t, func(t *testing.T, w *watch) {
		w.send(0, 10)
		for _, group := range []string{billing, "audit"} {
			workload.Poll(t, w.join(kgo.ConsumerGroup(group), kgo.FetchIsolationLevel(kgo.ReadCommitted())))
		}
		workload.Poll(t, w.join(kgo.ConsumerGroup("uncommitted")))
		w.start()
		transaction := w.OpenTransaction(orders, 0)
		w.send(0, 99)

		f := w.requireFindingWithin("", health.BlockedByTransaction, stuck, stuck+2*samplePeriod)
		assertFinding(t, health.Finding{Severity: health.Warning, Cause: "blocked_by_transaction", Topic: orders, Partitions: []int32{0}}, f)
		assert.Equal(t, new(int64(10)), f.Offset)
		assert.Contains(t, f.Message, `holds back 100 offsets from 2 groups`)
		assert.Contains(t, f.Message, `"kmontest-upstream-1"`)
		assert.Len(t, w.Monitor.Report().Findings, 1)
		assert.Equal(t, &lag.Stages{Held: 100}, w.requireStatus(lag.Stalled, "blocked_by_transaction").Stages)
		assert.Equal(t, lag.OK, w.group("uncommitted").Status)

		transaction.Undo()
		w.requireClearsWithin(time.Minute)
		w.requireOnly(health.BlockedByTransaction)
	})
}

func TestADeadWatchedGroupPastTheLastStableOffsetIsStopped(t *testing.T) {
	withWatch(t, func(t *testing.T, w *watch) {
		w.OpenTransaction(orders, 0)
		w.send(0, 7999)
		w.commit(orders, 200)
		w.start()
		assert.Equal(t, new(int64(200)), w.await(health.GroupStopped, stuck+samplePeriod).Offset)
		p := w.requireStatus(lag.Stopped, "no_members")
		assert.Equal(t, new(int64(7800)), p.Lag)
		assert.InDelta(t, stuck.Seconds(), float64(*p.TimeLag), samplePeriod.Seconds())
		w.RequireMetric(metrics.GroupLag.Name, 7800)
		w.requireOnly(health.GroupStopped)
	})
}

func TestAnEmptyFetchLeavesAWatchedBacklogUnknown(t *testing.T) {
	withWatch(t, func(t *testing.T, w *watch) {
		w.send(0, 1000)
		w.commit(orders, 0)
		time.Sleep(time.Hour)
		empty := make(chan struct{}, 100)
		slowUntil := time.Now().Add(10 * time.Minute)
		w.Kfake().ControlKey(kmsg.Fetch.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
			if time.Now().After(slowUntil) {
				return nil, nil, false
			}
			w.Kfake().KeepControl()
			empty <- struct{}{}
			asked := req.(*kmsg.FetchRequest).Topics[0]
			resp := req.ResponseKind().(*kmsg.FetchResponse)
			partition := kmsg.FetchResponseTopicPartition{HighWatermark: 1000, LastStableOffset: 1000}
			resp.Topics = []kmsg.FetchResponseTopic{{Topic: asked.Topic, TopicID: asked.TopicID, Partitions: []kmsg.FetchResponseTopicPartition{partition}}}
			return resp, nil, true
		})
		w.start()
		want := health.Finding{Severity: health.Info, Cause: "empty_fetch", Group: billing, Topic: orders, Partitions: []int32{0}}
		assertFinding(t, want, w.await(health.MonitorDegraded, time.Minute))
		w.lasts(health.MonitorDegraded, 9*time.Minute)
		assert.Nil(t, w.requireStatus(lag.Unknown, "empty_fetch").TimeLag)
		assert.InDelta(t, 39, len(empty), 1, "it asks once in each sample")

		w.await(health.GroupStopped, time.Minute)
		assert.Greater(t, w.requireStatus(lag.Stopped, "no_members").TimeLag.Duration(), time.Hour)
	})
}

func TestAWatchedCommitPastTheLogsEndIsAFinding(t *testing.T) {
	withWatch(t, func(t *testing.T, w *watch) {
		w.send(0, 100)
		w.commit(orders, 5000)
		w.start()
		assert.Nil(t, w.requireStatus(lag.Unknown, "commit_past_end").Lag)
		f := w.await(health.PositionReset, grace)
		assertFinding(t, health.Finding{Severity: health.Warning, Cause: "commit_past_end", Group: billing, Topic: orders, Partitions: []int32{0}}, f)
		assert.Contains(t, f.Message, "commit is 5000, but the log ended at 100")
		w.lasts(health.PositionReset, 20*time.Minute)

		w.send(0, 5000) // the records before the commit would now be skipped in silence
		w.lasts(health.PositionReset, 4*time.Minute)
		w.commit(orders, 5100)
		w.requireClearsWithin(2 * samplePeriod)
	})
}

func TestRetentionThatOvertakesAWatchedGroupIsNoRecovery(t *testing.T) {
	for cause, start := range map[string]int64{"records_skipped": 5000, "no_members": 4000} {
		t.Run(cause, func(t *testing.T) {
			withWatch(t, func(t *testing.T, w *watch) {
				w.stopWithBacklog()
				require.Equal(t, int(start), w.AdvanceRetention(orders, 0, start).Hits())
				w.lasts(health.GroupStopped, 20*time.Minute)
				f := w.await(health.RecordsSkipped, 0)
				assertFinding(t, health.Finding{Severity: health.Critical, Cause: "retention", Group: billing, Topic: orders, Partitions: []int32{0}}, f)
				assert.Equal(t, start-100, w.requireStatus(lag.Stopped, cause).Skipped)

				workload.Poll(t, w.join())
				w.requireClearsWithin(time.Minute)
			})
		})
	}
}

func TestALossFromBeforeTheWatchIsReportedWhileTheGroupIsGone(t *testing.T) {
	withWatch(t, func(t *testing.T, w *watch) {
		w.send(0, 5000)
		w.send(1, 101)
		w.commit(orders, 100, 100)
		w.AdvanceRetention(orders, 0, 5000)
		w.AdvanceRetention(orders, 1, 101) // one offset may be a transaction's marker
		w.start()
		f := w.await(health.RecordsSkipped, samplePeriod)
		assert.Equal(t, []int32{0}, f.Partitions)
		assert.Contains(t, f.Message, "4900 offsets")
	})
}

func TestRetentionThatOvertakesASlowWatchedMemberBetweenTwoSamplesIsALoss(t *testing.T) {
	withWatch(t, func(t *testing.T, w *watch) {
		for range 500 {
			w.send(0, 10)
		}
		cl := w.join(kgo.FetchMaxPartitionBytes(1), kgo.AutoCommitInterval(time.Second), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()))
		workload.PollSlowly(t, cl, 10, 2*time.Second)
		w.start()
		w.RequireQuiet(3 * time.Minute)
		require.Less(t, *w.partition(orders, 0).Committed, int64(1000))
		w.AdvanceRetention(orders, 0, 4500)
		w.await(health.RecordsSkipped, time.Minute)
		p := w.partition(orders, 0)
		assert.Greater(t, *p.Committed, int64(4500))
		assert.InDelta(t, 3600, p.Skipped, 100)
	})
}

func TestDeletingWhatAWatchedGroupHasReadIsNoLoss(t *testing.T) {
	for name, backlog := range map[string]int{"while it keeps up": 0, "while it catches up": 20_000} {
		t.Run(name, func(t *testing.T) {
			withWatch(t, func(t *testing.T, w *watch) {
				w.send(0, 1+backlog)
				time.Sleep(10 * time.Minute)
				workload.Produce(t, w.writer, orders, 1, time.Second)
				cl := w.join(kgo.AutoCommitMarks())
				handle(t, cl, 50*time.Millisecond, nil)
				w.WaitSettled(billing, 1)
				w.start()
				workload.Repeat(t, 7*time.Second, func(context.Context, *workload.Loop) {
					if read := cl.MarkedOffsets()[orders][0].Offset; read > 0 {
						w.AdvanceRetention(orders, 0, read)
					}
				})
				w.RequireQuiet(15 * time.Minute)
				require.Greater(t, *w.partition(orders, 0).Start, int64(800))
			})
		})
	}
}

func TestAJumpOfAStoppedGroupsCommitIsNoRecovery(t *testing.T) {
	for name, c := range map[string]struct {
		commit int64
		cause  string // of position_reset
	}{
		"back":         {commit: 0},
		"forward":      {commit: 3000, cause: "commit_jumped"},
		"past the end": {commit: 9000, cause: "commit_past_end"},
	} {
		t.Run(name, func(t *testing.T) {
			withWatch(t, func(t *testing.T, w *watch) {
				w.stopWithBacklog()
				w.commit(orders, c.commit)
				w.lasts(health.GroupStopped, time.Minute)
				require.Equal(t, &c.commit, w.partition(orders, 0).Committed)
				f, _ := w.find("", health.PositionReset)
				assert.Equal(t, c.cause, f.Cause)
				w.lasts(health.GroupStopped, 10*time.Minute)
			})
		})
	}
	t.Run("to the end", func(t *testing.T) {
		withWatch(t, func(t *testing.T, w *watch) {
			w.stopWithBacklog()
			w.commit(orders, 5000)
			f := w.await(health.PositionReset, 2*samplePeriod)
			assertFinding(t, health.Finding{Severity: health.Warning, Cause: "commit_jumped", Group: billing, Topic: orders, Partitions: []int32{0}}, f)
			assert.Contains(t, f.Message, "from 100 to 5000")
			w.requireClearsWithin(stuck + 2*samplePeriod)
		})
	})
}

func TestAWatchedGroupThatAssignsItselfRecoversWithItsSecondCommit(t *testing.T) {
	withWatch(t, func(t *testing.T, w *watch) {
		w.send(0, 5000)
		w.commit(orders, 100)
		w.start()
		w.await(health.GroupStopped, stuck+samplePeriod)
		for i := range int64(2) {
			w.commit(orders, 200+i)
			time.Sleep(2 * samplePeriod)
		}
		assert.Empty(t, w.Monitor.Report().Findings)
		w.requireOnly(health.GroupStopped)
	})
}

// answerEnds makes the brokers give end as the end of partition 0, and 0 for the others, until the time is over.
func (w *watch) answerEnds(end int64, d time.Duration) {
	until := time.Now().Add(d)
	w.Kfake().ControlKey(kmsg.ListOffsets.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		asked := req.(*kmsg.ListOffsetsRequest).Topics[0]
		if time.Now().After(until) || asked.Partitions[0].Timestamp != -1 {
			return nil, nil, false
		}
		w.Kfake().KeepControl()
		topic := kmsg.ListOffsetsResponseTopic{Topic: asked.Topic}
		for _, p := range asked.Partitions {
			var offset int64
			if p.Partition == 0 {
				offset = end
			}
			topic.Partitions = append(topic.Partitions, kmsg.ListOffsetsResponseTopicPartition{Partition: p.Partition, Offset: offset})
		}
		resp := req.ResponseKind().(*kmsg.ListOffsetsResponse)
		resp.Topics = append(resp.Topics, topic)
		return resp, nil, true
	})
}

func TestALogThatShrinksIsNoRecoveryOfAWatchedGroup(t *testing.T) {
	for name, end := range map[string]int64{"to before the commit": 50, "to the commit": 100, "to after the commit": 200} {
		t.Run(name, func(t *testing.T) {
			withWatch(t, func(t *testing.T, w *watch) {
				w.stopWithBacklog()
				w.answerEnds(end, samplePeriod)
				w.lasts(health.GroupStopped, samplePeriod)
				require.Equal(t, &end, w.partition(orders, 0).End)
				w.lasts(health.GroupStopped, time.Minute)
				w.requireOnly(health.GroupStopped) // one stale answer is no truncation

				w.answerEnds(end, time.Hour)
				w.lasts(health.GroupStopped, 4*time.Minute)
				f := w.await(health.LogTruncated, 0)
				assertFinding(t, health.Finding{Severity: health.Critical, Cause: "log_end_fell", Topic: orders, Partitions: []int32{0}}, f)
				assert.Equal(t, &end, f.Offset)
				w.requireOnly(health.GroupStopped, health.LogTruncated)
				w.lasts(health.GroupStopped, 20*time.Minute)
			})
		})
	}
}

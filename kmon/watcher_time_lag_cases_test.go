//go:build synctests

package kmon_test

import (
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/health"
	"example.com/kmon/lag"
)

func TestAWatchedGroupExceedsItsTimeLagWheneverTheRecordComes(t *testing.T) {
	for _, after := range []time.Duration{0, 5 * time.Second, 12900 * time.Millisecond, 13100 * time.Millisecond} {
		t.Run(after.String(), func(t *testing.T) {
			withWatch(t, func(t *testing.T, w *watch) {
				w.send(0, 3)
				w.commit(orders, 3)
				w.join(kgo.DisableAutoCommit())
				w.WaitSettled(billing, 1)
				w.start(lag.WithMaxTimeLag(maxTimeLag, billing))
				time.Sleep(4*samplePeriod + after)

				w.send(0, 1)
				f := w.requireOverdue("", time.Now())
				assertFinding(t, health.Finding{Severity: health.Critical, Cause: "not_committing", Group: billing, Topic: orders, Partitions: []int32{0}}, f)
				assert.Equal(t, new(int64(3)), f.Offset)
				assert.Empty(t, f.SymptomOf)
				assert.Equal(t, health.GroupStalled, w.lasts(health.TimeLagExceeded, stuck).SymptomOf)
			})
		})
	}
}

func TestEachWatchedGroupHasTheLimitThatFitsItBest(t *testing.T) {
	withWatch(t, func(t *testing.T, w *watch) {
		w.send(0, 3)
		var offsets kadm.Offsets
		offsets.AddOffset(orders, 0, 3, -1)
		want := map[string]time.Duration{"pay-eu": time.Minute, "pay-us": 2 * time.Minute, "mail": 3 * time.Minute}
		for group := range want {
			require.NoError(t, w.admin.CommitAllOffsets(t.Context(), group, offsets))
		}
		w.start(
			lag.WithMaxTimeLag(3*time.Minute),
			lag.WithMaxTimeLagPattern(2*time.Minute, regexp.MustCompile(`^pay-`)),
			lag.WithMaxTimeLagPattern(time.Second, regexp.MustCompile(`-us$`)),
			lag.WithMaxTimeLag(time.Minute, "pay-eu"),
		)
		w.send(0, 1)
		written := time.Now()
		time.Sleep(3*time.Minute + reportedWithin)

		findings := w.Monitor.Report().Findings
		require.Len(t, findings, len(want))
		for _, f := range findings {
			assert.Equal(t, health.TimeLagExceeded, f.Code)
			assert.Equal(t, "no_members", f.Cause)
			assert.WithinRange(t, f.Since, written.Add(want[f.Group]), written.Add(want[f.Group]+reportedWithin), f.Group)
		}
	})
}

func TestOneGroupsStallDoesNotExplainTheTimeLagOfAnother(t *testing.T) {
	withWatch(t, func(t *testing.T, w *watch) {
		w.send(0, 3)
		w.commit(orders, 1)
		w.start(lag.WithMaxTimeLag(maxTimeLag, "mail"))
		w.await(health.GroupStopped, stuck+2*samplePeriod)

		var offsets kadm.Offsets
		offsets.AddOffset(orders, 0, 3, -1)
		require.NoError(t, w.admin.CommitAllOffsets(t.Context(), "mail", offsets))
		w.send(0, 1)
		f := w.requireOverdue("", time.Now())
		assert.Equal(t, "mail", f.Group)
		assert.Empty(t, f.SymptomOf)
	})
}

func TestAWatcherReportsARecordThatWasOverdueBeforeItStarted(t *testing.T) {
	withWatch(t, func(_ *testing.T, w *watch) {
		written := time.Now()
		w.send(0, 3)
		w.commit(orders, 1)
		time.Sleep(3 * time.Minute)
		w.start(lag.WithMaxTimeLag(maxTimeLag))
		w.requireOverdue("", written.Add(-2*time.Second))

		w.commit(orders, 3)
		time.Sleep(samplePeriod + 2*time.Second)
		w.requireNo(health.TimeLagExceeded)
	})
}

func TestHealthyWatchedGroupsStayWithinTheTimeLag(t *testing.T) {
	// This is shorter than the time between two samples, and longer than that between two commits.
	tight := lag.WithMaxTimeLag(8 * time.Second)
	t.Run("with event times", func(t *testing.T) {
		withWatch(t, func(t *testing.T, w *watch) {
			sendEventTimes(t, w.writer)
			polls := workload.Poll(t, w.join())
			time.Sleep(time.Minute)
			w.start(tight)
			time.Sleep(10 * time.Minute)
			require.Greater(t, polls.Done.Load(), int64(500))
			w.requireOnly()
		})
	})
	t.Run("with event times and rare commits", func(t *testing.T) {
		withWatch(t, func(t *testing.T, w *watch) {
			sendEventTimes(t, w.writer)
			workload.Poll(t, w.join(kgo.AutoCommitInterval(3*time.Minute)))
			time.Sleep(4 * time.Minute)
			w.start(lag.WithMaxTimeLag(time.Hour))
			require.Greater(t, w.partition(orders, 0).TimeLag.Duration(), 24*time.Hour, "going by its timestamp")
			time.Sleep(4 * time.Minute)
			w.requireOnly()
		})
	})
	t.Run("that have dropped a topic", func(t *testing.T) {
		withWatch(t, func(t *testing.T, w *watch) {
			w.createInvoices(1)
			workload.Produce(t, w.writer, invoices, 1, time.Second)
			before := w.join(kgo.ConsumeTopics(orders, invoices))
			workload.Poll(t, before)
			w.start(lag.WithMaxTimeLag(maxTimeLag))
			time.Sleep(time.Minute)
			before.Close()
			workload.Poll(t, w.join())
			assert.Equal(t, "topic_dropped", w.await(health.GroupStopped, stuck+time.Minute).Cause)
			w.requireOnly(health.GroupStopped)
		})
	})
	t.Run("with rare transactions", func(t *testing.T) {
		withWatch(t, func(t *testing.T, w *watch) {
			writer := w.outsider(workload.Manual(), kgo.TransactionalID("upstream"))
			workload.Poll(t, w.join())
			w.start(tight)
			for range 15 {
				sendTransaction(t, writer)
				time.Sleep(2*time.Minute + time.Second)
			}
			require.Equal(t, new(int64(1)), w.partition(orders, 0).Lag, "the marker waits for good")
			w.requireOnly()
		})
	})
	t.Run("that began at the end of an old log", func(t *testing.T) {
		withWatch(t, func(t *testing.T, w *watch) {
			w.send(0, 10)
			time.Sleep(time.Hour)
			workload.Poll(t, w.join(kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd())))
			w.WaitSettled(billing, 1)
			w.start(tight)
			time.Sleep(10 * time.Minute)
			require.True(t, w.partition(orders, 0).NoCommit)
			w.requireOnly()
		})
	})
}

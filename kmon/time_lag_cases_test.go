//go:build synctests

package kmon_test

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/test/loops"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon"
	"example.com/kmon/kmon/health"
)

const (
	maxTimeLag = time.Minute
	// reportedWithin is how long after its limit a record is promised to be reported.
	reportedWithin = 30 * time.Second
)

var withLimit = kmon.WithMaxTimeLag(maxTimeLag)

// requireOverdue requires time_lag_exceeded in time, and not too soon, for a record that was written then.
func (s *fixture) requireOverdue(client string, written time.Time) health.Finding {
	s.t.Helper()
	due := time.Until(written.Add(maxTimeLag))
	f := s.requireFindingWithin(client, health.TimeLagExceeded, due, max(due, 0)+reportedWithin)
	assert.Equal(s.t, health.Critical, f.Severity)
	assert.Equal(s.t, orders, f.Topic)
	return f
}

// sendEventTimes keeps producing records whose timestamps are a day old.
func sendEventTimes(t *testing.T, cl *kgo.Client) *workload.Loop {
	return workload.Repeat(t, 700*time.Millisecond, func(ctx context.Context, l *workload.Loop) {
		r := workload.Record(orders, int32(l.Done.Add(1)%6))
		r.Timestamp = time.Now().Add(-24 * time.Hour)
		cl.Produce(ctx, r, nil)
	})
}

// sendTransaction commits one record, which leaves a marker at the end of partition 0.
func sendTransaction(t *testing.T, cl *kgo.Client) {
	require.NoError(t, cl.BeginTransaction())
	workload.Send(t, cl, orders, 0, 1)
	require.NoError(t, cl.EndTransaction(t.Context(), kgo.TryCommit))
}

func TestAPoisonRecordExceedsTheTimeLagInEveryLoop(t *testing.T) {
	withEachStyle(t, func(t *testing.T, s *fixture, style loops.Style) {
		var mended atomic.Bool
		var failures atomic.Int64
		s.startLoop("worker", loops.Config{Style: style, Handle: func(_ context.Context, r *kgo.Record) error {
			if string(r.Key) == "poison" && !mended.Load() {
				failures.Add(1)
				return errors.New("cannot parse")
			}
			return nil
		}})
		s.traffic()
		s.RequireQuiet(3 * time.Minute)

		poison := &kgo.Record{Topic: orders, Partition: 2, Key: []byte("poison")}
		require.NoError(t, s.producer().ProduceSync(t.Context(), poison).FirstErr())
		time.Sleep(10 * time.Second)
		require.Greater(t, failures.Load(), int64(1), "the handler keeps failing")

		// What was polled together with the record may be a little older.
		f := s.requireOverdue("worker", poison.Timestamp.Add(-time.Second))
		assert.Equal(t, billing, f.Group)
		assert.Contains(t, []string{"not_committing", "repeating"}, f.Cause)
		assert.Empty(t, f.SymptomOf)
		f = s.requireFindingLasts("worker", health.TimeLagExceeded, 10*time.Second)
		assert.Contains(t, f.Partitions, int32(2))

		f = s.requireFindingLasts("worker", health.TimeLagExceeded, stuck)
		assert.NotEmpty(t, f.SymptomOf, "by now a finding names what is stuck: %v", s.Monitor.Report().Findings)
		s.requireProbes(http.StatusOK)

		mended.Store(true)
		time.Sleep(reportedWithin)
		_, lasts := s.find("worker", health.TimeLagExceeded)
		assert.False(t, lasts)
	}, withLimit)
}

func TestTheLastRecordOfAQuietTopicExceedsTheTimeLag(t *testing.T) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		gate := workload.NewGate(t)
		style := loops.Style{Shape: loops.Inline, Commits: loops.Autocommit}
		s.startLoop("worker", loops.Config{Style: style, Handle: func(context.Context, *kgo.Record) error {
			gate.Pass()
			return nil
		}})
		writer := s.producer()
		workload.Send(t, writer, orders, 4, 7)
		s.RequireQuiet(10 * time.Minute)

		gate.Shut()
		workload.Send(t, writer, orders, 4, 1)
		f := s.requireOverdue("worker", time.Now())
		require.Positive(t, gate.Held.Load())
		assertFinding(t, health.Finding{Severity: health.Critical, Cause: "not_committing", Group: billing, Topic: orders, Partitions: []int32{4}}, f)
		assert.Equal(t, new(int64(7)), f.Offset)
	}, withLimit)
}

func TestARecordThatWasOverdueBeforeTheProcessStartedIsReportedAtOnce(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		writer := s.producer()
		written := time.Now()
		workload.Send(t, writer, orders, 2, 1)
		time.Sleep(2 * time.Hour)
		// New records soon replace the answer that had the old one.
		s.traffic()
		gate := workload.NewGate(t)
		gate.Shut()
		s.startLoop("worker", loops.Config{Style: loops.Style{Shape: loops.Pool, Commits: loops.Marks}, Handle: func(_ context.Context, r *kgo.Record) error {
			if r.Partition == 2 && r.Offset == 0 {
				gate.Pass()
			}
			return nil
		}})
		f := s.requireOverdue("worker", written)
		require.Positive(t, gate.Held.Load())
		assert.Equal(t, []int32{2}, f.Partitions)
		assert.Contains(t, f.Message, "has waited for 2h0m")
	}, withLimit)
}

func TestMarkedRecordsWhoseCommitsFailExceedTheTimeLag(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		s.startLoop("worker", loops.Config{Style: loops.Style{Shape: loops.Inline, Commits: loops.Marks}})
		s.WaitSettled(billing, 1)
		s.FailCommits(billing, kerr.GroupAuthorizationFailed)
		written := time.Now()
		s.traffic()
		s.requireFindingWithin("worker", health.CommitFailing, 0, maxTimeLag)
		assert.Equal(t, health.CommitFailing, s.requireOverdue("worker", written).SymptomOf)
	}, withLimit)
}

func TestARecordInAPausedPartitionExceedsEvenAShortTimeLag(t *testing.T) {
	const limit = 7 * time.Second
	for _, after := range []time.Duration{6 * time.Second, 45 * time.Second, 58 * time.Second, 73 * time.Second} {
		t.Run(after.String(), func(t *testing.T) {
			withFixture(t, func(t *testing.T, s *fixture) {
				cl := s.member("worker")
				writer := s.producer()
				workload.Send(t, writer, orders, 1, 1)
				s.RequireQuiet(time.Minute)
				cl.PauseFetchTopics(orders)
				time.Sleep(after)
				workload.Send(t, writer, orders, 1, 1)
				f := s.requireFindingWithin("worker", health.TimeLagExceeded, limit, limit+reportedWithin)
				assert.Equal(t, "paused", f.Cause)
			}, kmon.WithMaxTimeLag(limit))
		})
	}
}

func TestASlowConsumerExceedsTheTimeLagWithoutFlapping(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		// It handles 10 of the 12 records that come each second.
		handled := workload.PollSlowly(t, s.idleMember("worker"), 10, time.Second)
		traffic := s.traffic()
		f := s.requireFindingWithin("worker", health.TimeLagExceeded, maxTimeLag, 10*time.Minute)
		require.Greater(t, traffic.Done.Load(), handled.Done.Load()+100)
		assert.Equal(t, "too_slow", f.Cause)
		s.requireFindingLasts("worker", health.TimeLagExceeded, 10*time.Minute)
	}, withLimit)
}

func TestADirectConsumerExceedsTheTimeLag(t *testing.T) {
	t.Run("with a record that is not polled", func(t *testing.T) {
		withFixture(t, func(t *testing.T, s *fixture) {
			polls := workload.Poll(t, s.NewClient(kgo.ClientID("worker"), kgo.ConsumeTopics(orders)))
			writer := s.producer()
			workload.Send(t, writer, orders, 3, 2)
			s.RequireQuiet(5 * time.Minute)
			polls.Stop()
			workload.Send(t, writer, orders, 3, 1)
			assert.Equal(t, "not_polling", s.requireOverdue("worker", time.Now()).Cause)
		}, withLimit)
	})
	t.Run("with a tracked record that is not finished", func(t *testing.T) {
		withFixture(t, func(t *testing.T, s *fixture) {
			s.handOff(s.NewClient(kgo.ClientID("worker"), kgo.ConsumeTopics(orders)), func(_ context.Context, r *kgo.Record, job kmon.Job) {
				if !isPoison(r) {
					assert.NoError(t, job.Do(succeed))
				}
			})
			written := time.Now().Add(5 * time.Second)
			s.traffic()
			f := s.requireOverdue("worker", written)
			assertFinding(t, health.Finding{Severity: health.Critical, Cause: "record_stuck", Topic: orders, Partitions: []int32{2}}, f)
			assert.Equal(t, new(int64(10)), f.Offset)
		}, withLimit)
	})
}

func TestARecordBehindAnOpenTransactionExceedsTheTimeLag(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		s.member("worker", kgo.FetchIsolationLevel(kgo.ReadCommitted()))
		s.RequireQuiet(time.Minute)
		s.OpenTransaction(orders, 0)
		written := time.Now()
		workload.Send(t, s.producer(), orders, 0, 1)
		assert.Equal(t, "blocked_by_transaction", s.requireOverdue("worker", written).Cause)
	}, withLimit)
}

func TestTheTimeBehindATransactionCountsOnceItHasCommitted(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		s.member("worker", kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.DisableAutoCommit())
		s.RequireQuiet(time.Minute)
		writer := s.producer(kgo.TransactionalID("upstream"), kgo.TransactionTimeout(stuck))
		require.NoError(t, writer.BeginTransaction())
		written := time.Now()
		workload.Send(t, writer, orders, 0, 1)
		time.Sleep(maxTimeLag - 10*time.Second)
		require.NoError(t, writer.EndTransaction(t.Context(), kgo.TryCommit))
		assert.Equal(t, "not_committing", s.requireOverdue("worker", written).Cause)
	}, withLimit)
}

func TestAMemberThatNeverStartsToFetchExceedsTheTimeLag(t *testing.T) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		gate := workload.NewGate(t)
		gate.Shut()
		s.member("worker", kgo.OnPartitionsAssigned(gate.Callback))
		time.Sleep(time.Minute)
		require.Positive(t, gate.Held.Load())
		workload.Send(t, s.producer(), orders, 0, 1)
		f := s.requireFindingWithin("worker", health.TimeLagExceeded, maxTimeLag, maxTimeLag+reportedWithin)
		assert.Equal(t, "not_fetched", f.Cause)
		gate.Open()
		s.requireClearsWithin(clearIn)
	}, withLimit)
}

func TestARecordThatIsNeverCommittedStaysOverdue(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		lookAtOffsets := func(context.Context, *kgo.Client, *kmsg.OffsetFetchResponse) error { return nil }
		polls := workload.Poll(t, s.idleMember("worker", kgo.DisableAutoCommit(), kgo.OnOffsetsFetched(lookAtOffsets)))
		workload.Send(t, s.producer(), orders, 0, 1)
		s.requireOverdue("worker", time.Now())
		require.EqualValues(t, 1, polls.Done.Load())
		// Without a limit, kmon would by now take the offsets to be kept elsewhere.
		time.Sleep(130 * time.Minute)
		s.requireFindingLasts("worker", health.TimeLagExceeded, time.Second)
	}, withLimit)
}

func TestHealthyConsumersStayWithinTheTimeLag(t *testing.T) {
	// A rebalance takes a few seconds, and an autocommit five.
	tight := kmon.WithMaxTimeLag(20 * time.Second)
	t.Run("through rebalances, with event times", func(t *testing.T) {
		withEachStyle(t, func(t *testing.T, s *fixture, style loops.Style) {
			var handled atomic.Int64
			cfg := loops.Config{Style: style, Done: func(records []*kgo.Record) { handled.Add(int64(len(records))) }}
			sendEventTimes(t, s.producer())
			time.Sleep(3 * time.Second)
			s.startLoop("first", cfg)
			time.Sleep(2 * time.Minute)
			second := s.startLoop("second", cfg)
			time.Sleep(2 * time.Minute)
			second.Stop()
			second.Client.Close()
			time.Sleep(2 * time.Minute)
			require.Greater(t, handled.Load(), int64(400))
			s.requireOnly()
		}, tight)
	})
	t.Run("with event times and rare commits", func(t *testing.T) {
		withFixture(t, func(t *testing.T, s *fixture) {
			sent := sendEventTimes(t, s.producer())
			time.Sleep(time.Minute)
			for _, name := range []string{"first", "second"} {
				s.member(name, kgo.AutoCommitInterval(3*time.Minute))
				time.Sleep(4 * time.Minute)
			}
			require.Positive(t, sent.Done.Load())
			s.requireOnly()
		}, kmon.WithMaxTimeLag(time.Hour))
	})
	t.Run("with rare transactions, whose markers are never committed", func(t *testing.T) {
		withEachStyle(t, func(t *testing.T, s *fixture, style loops.Style) {
			writer := s.producer(kgo.TransactionalID("upstream"))
			consumer := s.startLoop("worker", loops.Config{Style: style})
			for range 4 {
				sendTransaction(t, writer)
				time.Sleep(7 * time.Minute)
			}
			require.Equal(t, int64(7), consumer.Client.CommittedOffsets()[orders][0].Offset, "the marker at 7 waits for good")
			s.requireOnly()
		}, tight)
	})
	t.Run("with its offsets elsewhere", func(t *testing.T) {
		withFixture(t, func(t *testing.T, s *fixture) {
			traffic := s.traffic()
			s.startLoop("worker", loops.Config{Style: loops.Style{Shape: loops.Inline, Commits: loops.Elsewhere}, Store: new(loops.Store)})
			time.Sleep(10 * time.Minute)
			require.Positive(t, traffic.Done.Load())
			s.requireOnly()
		}, tight)
	})
}

func TestThereIsNoLimitOfTimeLagByDefault(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		s.idleMember("worker")
		s.traffic()
		s.requireFindingWithin("worker", health.PollStalled, 0, stuck+time.Minute)
		s.requireOnly(health.PollStalled)
		assert.Zero(t, s.active("worker", health.TimeLagExceeded))
	})
}

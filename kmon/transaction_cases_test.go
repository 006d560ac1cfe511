//go:build synctests

package kmon_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"example.com/kmon/internal/task"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon"
	"example.com/kmon/kmon/health"
)

const (
	ledger = "ledger" // a transactional ID
	copies = "copies" // a topic
)

// withBothTransactionVersions runs a script without and with the second part of KIP-890.
// The script gives the option to its transactional clients.
func withBothTransactionVersions(t *testing.T, script func(*testing.T, *fixture, kgo.Opt)) {
	for name, versions := range map[string]*kversion.Versions{"v1": kversion.V3_7_0(), "v2": kversion.Stable()} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, func(t *testing.T, s *fixture) { script(t, s, kgo.MaxVersions(versions)) })
		})
	}
}

// transact produces a record, works for a while and commits. It aborts after any error.
func transact(ctx context.Context, cl *kgo.Client, work time.Duration) error {
	if err := cl.BeginTransaction(); err != nil {
		return err
	}
	err := cl.ProduceSync(ctx, workload.Record(orders, 0)).FirstErr()
	if err == nil {
		task.Sleep(ctx, work)
		err = cl.EndTransaction(ctx, kgo.TryCommit)
	}
	if err != nil {
		return errors.Join(err, cl.EndTransaction(ctx, kgo.TryAbort))
	}
	return nil
}

// fence has another process take over the transactional ID.
func (s *fixture) fence(version kgo.Opt) {
	rival, err := kgo.NewClient(append(s.ClientOptions(), version, kgo.TransactionalID(ledger), workload.Manual())...)
	require.NoError(s.t, err)
	defer rival.Close()
	require.NoError(s.t, transact(s.t.Context(), rival, 0))
	require.NoError(s.t, transact(s.t.Context(), rival, 0))
}

// newSession returns a session of the client "a", which reads orders and may write to copies.
func (s *fixture) newSession(opts ...kgo.Opt) *kgo.GroupTransactSession {
	opts = append(opts, kgo.ClientID("a"), kgo.ConsumerGroup(billing), kgo.ConsumeTopics(orders), s.protocol, workload.Manual())
	opts, err := s.Monitor.Wrap(append(s.ClientOptions(), opts...)...)
	require.NoError(s.t, err)
	session, err := kgo.NewGroupTransactSession(opts...)
	require.NoError(s.t, err)
	return session
}

func TestAFencedProducer(t *testing.T) {
	withBothTransactionVersions(t, func(t *testing.T, s *fixture, version kgo.Opt) {
		cl := s.producer(version, kgo.TransactionalID(ledger))
		require.NoError(t, transact(t.Context(), cl, 0))
		s.fence(version)
		require.ErrorIs(t, transact(t.Context(), cl, 0), kerr.ProducerFenced)
		require.Error(t, cl.BeginTransaction())

		want := health.Finding{Severity: health.Critical, Cause: "PRODUCER_FENCED"}
		assertFinding(t, want, s.requireFindingAfterGrace("producer", health.TransactionStalled))
		assertFinding(t, want, s.requireFindingLasts("producer", health.TransactionStalled, 10*time.Minute))
		cl.Close()
		s.producer(version, kgo.TransactionalID(ledger))
		s.requireClearsWithin(time.Second)
		s.requireOnly(health.TransactionStalled)
	})
}

func TestAFencedProducerThatIsReplacedAtOnce(t *testing.T) {
	withBothTransactionVersions(t, func(t *testing.T, s *fixture, version kgo.Opt) {
		opts := []kgo.Opt{version, kgo.TransactionalID(ledger), kgo.TransactionTimeout(5 * time.Minute)}
		old := s.producer(opts...)
		require.NoError(t, transact(t.Context(), old, 0))
		s.fence(version)
		require.ErrorIs(t, transact(t.Context(), old, 0), kerr.ProducerFenced)
		old.Close()

		cl := s.producer(opts...)
		time.Sleep(time.Minute)
		require.NoError(t, transact(t.Context(), cl, 4*time.Minute))
		s.RequireQuiet(10 * time.Minute)
		s.requireOnly()
	})
}

// franz-go itself says which errors are fatal: those after which no transaction commits.
func TestOneErrorIsAFindingOnlyIfFranzGoDoesNotRecover(t *testing.T) {
	keys := []kmsg.Key{kmsg.InitProducerID, kmsg.AddPartitionsToTxn, kmsg.Produce, kmsg.AddOffsetsToTxn, kmsg.TxnOffsetCommit, kmsg.EndTxn}
	errs := []*kerr.Error{
		kerr.ProducerFenced, kerr.InvalidProducerEpoch, kerr.InvalidTxnState, kerr.InvalidProducerIDMapping, kerr.UnknownProducerID,
		kerr.TransactionAbortable, kerr.TransactionalIDAuthorizationFailed, kerr.ConcurrentTransactions, kerr.NotCoordinator,
	}
	for _, key := range keys {
		for _, err := range errs {
			t.Run(key.Name()+"/"+err.Message, func(t *testing.T) {
				withBothTransactionVersions(t, func(t *testing.T, s *fixture, version kgo.Opt) {
					s.traffic()
					session := s.newSession(version, kgo.TransactionalID(ledger))
					defer session.Close()
					once := kfake.Fault{Keys: []kmsg.Key{key}, TxnID: ledger, Err: err}
					if key == kmsg.Produce {
						once = kfake.Fault{Keys: []kmsg.Key{key}, Topic: copies, Err: err}
					}
					fault := s.Kfake().Fault(once)
					require.NoError(t, s.Kfake().CreateTopic(copies, 1, nil))
					copyRecords(t.Context(), session, 0)
					if fault.Hits() == 0 {
						require.Contains(t, []kmsg.Key{kmsg.AddPartitionsToTxn, kmsg.AddOffsetsToTxn}, key, "only these are not always sent")
						return
					}

					time.Sleep(2 * time.Minute)
					f, found := s.find("a", health.TransactionStalled)
					copyRecords(t.Context(), session, 0) // franz-go may need one transaction to recover
					recovered := copyRecords(t.Context(), session, 0)
					require.Equal(t, !recovered, found, "%v", f)
					if found {
						assert.Equal(t, err.Message, f.Cause)
					}
				})
			})
		}
	}
}

// copyRecords runs one transaction of a session, and reports whether it has committed.
func copyRecords(ctx context.Context, session *kgo.GroupTransactSession, work time.Duration) bool {
	session.PollFetches(ctx)
	if session.Begin() != nil {
		return false
	}
	produced := session.ProduceSync(ctx, workload.Record(copies, 0)).FirstErr() == nil
	task.Sleep(ctx, work)
	committed, err := session.End(ctx, kgo.TransactionEndTry(produced))
	return committed && err == nil
}

func TestEveryTransactionTimesOut(t *testing.T) {
	for name, id := range map[string]func(int64) string{
		"one ID":             func(int64) string { return ledger },
		"a new ID each time": func(n int64) string { return fmt.Sprint(ledger, n) },
	} {
		t.Run(name, func(t *testing.T) {
			withBothTransactionVersions(t, func(t *testing.T, s *fixture, version kgo.Opt) {
				require.NoError(t, s.Kfake().CreateTopic(copies, 1, nil))
				s.traffic()
				var work atomic.Int64
				work.Store(int64(12300 * time.Millisecond))
				sessions := workload.Repeat(t, 0, func(ctx context.Context, l *workload.Loop) {
					session := s.newSession(version, kgo.TransactionalID(id(l.Failed.Load())), kgo.TransactionTimeout(10*time.Second))
					defer session.Close()
					for copyRecords(ctx, session, time.Duration(work.Load())) {
						l.Done.Add(1)
					}
					l.Failed.Add(1)
				})
				s.requireFindingWithin("a", health.TransactionStalled, 10*time.Second+grace, time.Minute)
				f := s.requireFindingLasts("a", health.TransactionStalled, 100*time.Second)
				require.Zero(t, sessions.Done.Load())
				require.Greater(t, sessions.Failed.Load(), int64(5))
				assertFinding(t, health.Finding{Severity: health.Critical, Cause: "transaction_timeout"}, f)

				work.Store(int64(time.Second))
				s.requireClearsWithin(clearIn)
				require.Positive(t, sessions.Done.Load())
			})
		})
	}
}

func TestTimeoutsStayReportedBetweenTwoSessions(t *testing.T) {
	withBothTransactionVersions(t, func(t *testing.T, s *fixture, version kgo.Opt) {
		require.NoError(t, s.Kfake().CreateTopic(copies, 1, nil))
		s.traffic()
		sessions := workload.Repeat(t, 5*time.Second, func(ctx context.Context, l *workload.Loop) {
			session := s.newSession(version, kgo.TransactionalID(ledger), kgo.TransactionTimeout(10*time.Second))
			defer session.Close()
			if !copyRecords(ctx, session, 12300*time.Millisecond) {
				l.Failed.Add(1)
			}
		})
		s.requireFindingWithin("a", health.TransactionStalled, 10*time.Second+grace, 70*time.Second)
		s.requireFindingLasts("a", health.TransactionStalled, 100*time.Second)
		require.Greater(t, sessions.Failed.Load(), int64(5))
		sessions.Stop()
		s.requireClearsWithin(clearIn)

		time.Sleep(30 * time.Minute)
		later := s.newSession(version, kgo.TransactionalID("other"))
		t.Cleanup(later.Close)
		committed := make(chan bool, 1)
		go func() { committed <- copyRecords(t.Context(), later, 20*time.Second) }()
		s.RequireQuiet(time.Minute)
		require.True(t, <-committed)
	})
}

func TestASuccessorThatIsBuiltBeforeTheClientCloses(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		opts := []kgo.Opt{kgo.TransactionalID(ledger), kgo.TransactionTimeout(10 * time.Second)}
		cl := s.producer(opts...)
		for range 4 {
			require.Error(t, transact(t.Context(), cl, 15*time.Second))
			next := s.producer(opts...)
			cl.Close()
			cl = next
		}
		assert.Equal(t, "transaction_timeout", s.requireFindingWithin("producer", health.TransactionStalled, 0, time.Second).Cause)
	})
}

func TestATransactionThatIsLeftOpen(t *testing.T) {
	withBothTransactionVersions(t, func(t *testing.T, s *fixture, version kgo.Opt) {
		const timeout = 3 * time.Minute
		cl := s.producer(version, kgo.TransactionalID(ledger), kgo.TransactionTimeout(timeout))
		require.NoError(t, cl.BeginTransaction())
		workload.Send(t, cl, orders, 0, 1)
		require.Zero(t, s.Kfake().PartitionInfo(orders, 0).LastStableOffset)

		f := s.requireFindingWithin("producer", health.TransactionStalled, timeout+grace-time.Second, timeout+grace+maxDelay)
		require.Positive(t, s.Kfake().PartitionInfo(orders, 0).LastStableOffset, "the broker has aborted it")
		assertFinding(t, health.Finding{Severity: health.Critical, Cause: "transaction_open"}, f)
		s.requireFindingLasts("producer", health.TransactionStalled, 10*time.Minute)

		cl.Close()
		require.NoError(t, transact(t.Context(), s.producer(version, kgo.TransactionalID(ledger)), 0))
		s.requireClearsWithin(time.Second)
		s.requireOnly(health.TransactionStalled)
	})
}

func TestRebalancesThatAbortTransactionsAreNoFinding(t *testing.T) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		require.NoError(t, s.Kfake().CreateTopic(copies, 1, nil))
		s.traffic()
		session := s.newSession(kgo.TransactionalID(ledger))
		t.Cleanup(session.Close)
		transactions := workload.Repeat(t, 0, func(ctx context.Context, l *workload.Loop) {
			if !copyRecords(ctx, session, 10*time.Second) {
				l.Failed.Add(1)
			}
		})
		for range 5 {
			time.Sleep(25 * time.Second)
			other := s.member("b")
			time.Sleep(25 * time.Second)
			other.Close()
		}
		require.Positive(t, transactions.Failed.Load())
		s.requireOnly()
	})
}

func TestAHangInsideATransactionIsNotExcusedByIt(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		s.traffic()
		cl := s.idleMember("a", kgo.TransactionalID(ledger), kgo.TransactionTimeout(10*time.Second), workload.Manual())
		cl.PollFetches(t.Context())
		require.NoError(t, cl.BeginTransaction())
		workload.Send(t, cl, orders, 0, 1)
		assert.Equal(t, "transaction_open", s.requireFindingWithin("a", health.TransactionStalled, grace, time.Minute).Cause)

		s.requireProbeFailsAfter(s.requireFindingWithin("a", health.PollStalled, time.Minute, 2*time.Minute), 2*time.Minute)
		assert.Empty(t, s.requireFindingLasts("a", health.PollStalled, time.Minute).SymptomOf)
		s.requireFindingLasts("a", health.TransactionStalled, time.Second)
	}, kmon.WithMaxPollInterval(2*time.Minute))
}

//go:build synctests

package kmon_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/health"
)

// These cases are answers that only tell a healthy client to ask again.

// failEveryOther refuses the first attempt of each request.
func (s *fixture) failEveryOther(key kmsg.Key, err *kerr.Error) *kfake.FaultHandle {
	var refused bool
	var last kmsg.Request
	alternate := func(request kmsg.Request) bool {
		if request != last { // kfake may ask several times about one request
			last = request
			refused = !refused
		}
		return refused
	}
	return s.Kfake().Fault(kfake.Fault{Keys: []kmsg.Key{key}, Err: err, Count: -1, When: alternate})
}

func (s *fixture) oldTransactor(opts ...kgo.Opt) *kgo.Client {
	return s.producer(append(opts, kgo.MaxVersions(kversion.V3_6_0()), kgo.TransactionalID(ledger))...)
}

var transactionRequests = map[kmsg.Key]health.Code{
	kmsg.InitProducerID:     health.TransactionStalled,
	kmsg.AddPartitionsToTxn: health.TransactionStalled,
	kmsg.EndTxn:             health.TransactionStalled,
	kmsg.Produce:            health.ProduceStalled,
}

func TestGoodTransactionsThatWaitForThePreviousOneHaveNoErrors(t *testing.T) {
	for key := range transactionRequests {
		t.Run(key.Name(), func(t *testing.T) {
			withFixture(t, func(t *testing.T, s *fixture) {
				fault := s.failEveryOther(key, kerr.ConcurrentTransactions)
				cl := s.oldTransactor()
				ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
				defer cancel()
				for range 100 {
					require.NoError(t, transact(ctx, cl, time.Second))
				}
				require.Positive(t, fault.Hits())
				assert.False(t, s.HasMetric(metrics.RequestErrors.Name))
				s.requireOnly()
			})
		})
	}
}

func TestATransactionThatNeverGetsPastThePreviousOne(t *testing.T) {
	for key, code := range transactionRequests {
		t.Run(key.Name(), func(t *testing.T) {
			withFixture(t, func(t *testing.T, s *fixture) {
				fault := s.FailRequests(key, kerr.ConcurrentTransactions)
				cl := s.oldTransactor(kgo.TransactionTimeout(10 * time.Minute))
				workload.Repeat(t, time.Second, func(ctx context.Context, _ *workload.Loop) { _ = transact(ctx, cl, 0) })

				s.requireFindingAfterGrace("producer", code)
				require.Positive(t, fault.Hits())
				assert.Equal(t, "CONCURRENT_TRANSACTIONS", s.requireFindingLasts("producer", code, 2*time.Minute).Cause)
				fault.Undo()
				s.requireClearsWithin(clearIn)
			})
		})
	}
}

func TestOffsetsInATransactionThatWaitForThePreviousOneHaveNoErrors(t *testing.T) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		s.traffic()
		unstable := s.failEveryOther(kmsg.OffsetFetch, kerr.UnstableOffsetCommit)
		concurrent := s.failEveryOther(kmsg.AddOffsetsToTxn, kerr.ConcurrentTransactions)
		versions := kversion.Stable()
		versions.SetMaxKeyVersion(kmsg.Produce.Int16(), 11) // before KIP-890's second part, which needs no AddOffsetsToTxn
		session := s.newSession(kgo.TransactionalID(ledger), kgo.MaxVersions(versions))
		defer session.Close()
		for range 20 {
			session.PollFetches(t.Context())
			require.NoError(t, session.Begin())
			_, err := session.End(t.Context(), kgo.TryCommit)
			require.NoError(t, err)
		}
		require.Positive(t, unstable.Hits())
		require.Positive(t, concurrent.Hits())
		assert.False(t, s.HasMetric(metrics.RequestErrors.Name))
	})
}

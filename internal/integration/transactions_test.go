package integration

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"example.com/kmon/kmon/health"
)

// withBothTransactionVersions runs a test without and with the second part of KIP-890.
func withBothTransactionVersions(t *testing.T, test func(t *testing.T, version kgo.Opt)) {
	t.Run("v1", func(t *testing.T) { test(t, kgo.MaxVersions(kversion.V3_7_0())) })
	t.Run("v2", func(t *testing.T) { test(t, kgo.MaxVersions(kversion.Stable())) })
}

func beginWithRecord(t *testing.T, client *kgo.Client, topic string) error {
	t.Helper()
	require.NoError(t, client.BeginTransaction())
	return client.ProduceSync(t.Context(), &kgo.Record{Topic: topic}).FirstErr()
}

func commitOneRecord(t *testing.T, client *kgo.Client, topic string) {
	t.Helper()
	require.NoError(t, beginWithRecord(t, client, topic))
	require.NoError(t, client.EndTransaction(t.Context(), kgo.TryCommit))
}

// newTransactionTopic returns a topic that has had a transaction. A cluster's first one
// creates __transaction_state, which can take longer than the tests' grace period.
func (c *cluster) newTransactionTopic() string {
	c.t.Helper()
	topic := c.newTopic(1)
	commitOneRecord(c.t, c.newClient(kgo.TransactionalID(c.uniqueName())), topic)
	return topic
}

func stalledTransaction(cause string) health.Finding {
	return health.Finding{Code: health.TransactionStalled, Severity: health.Critical, Cause: cause, Client: "producer"}
}

// concurrentRetries is a franz-go logger that counts the retries after CONCURRENT_TRANSACTIONS.
type concurrentRetries struct{ atomic.Int64 }

func (*concurrentRetries) Level() kgo.LogLevel { return kgo.LogLevelDebug }

func (r *concurrentRetries) Log(_ kgo.LogLevel, message string, _ ...any) {
	if strings.Contains(message, "CONCURRENT_TRANSACTIONS") {
		r.Add(1)
	}
}

func TestGoodTransactionsHaveNoErrors(t *testing.T) {
	c := newCluster(t)
	topic := c.newTransactionTopic()
	w := c.newFindingRecorder()
	retries := new(concurrentRetries)
	producer := w.newProducer(kgo.TransactionalID(c.uniqueName()), kgo.MaxVersions(kversion.V3_6_0()), kgo.WithLogger(retries))
	for range 100 {
		commitOneRecord(t, producer, topic)
	}
	require.Positive(t, retries.Load())
	t.Logf("%d retries", retries.Load())
	assert.Empty(t, w.requestErrors(t, "producer"))
	w.assertOnly()
}

func TestAFencedProducerIsStalledUntilItCloses(t *testing.T) {
	withBothTransactionVersions(t, func(t *testing.T, version kgo.Opt) {
		c := newCluster(t)
		topic := c.newTransactionTopic()
		id := kgo.TransactionalID(c.uniqueName())
		w := c.newFindingRecorder(shortThresholds()...)
		producer := w.newProducer(id, version)
		require.NoError(t, beginWithRecord(t, producer, topic))

		commitOneRecord(t, c.newClient(id, version), topic)
		require.ErrorIs(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: topic}).FirstErr(), kerr.InvalidProducerEpoch)
		require.ErrorIs(t, producer.EndTransaction(t.Context(), kgo.TryAbort), kerr.ProducerFenced)
		require.Error(t, producer.BeginTransaction())
		w.awaitReported(stalledTransaction("PRODUCER_FENCED"))

		producer.Close()
		w.awaitCleared()
		w.assertOnly(health.TransactionStalled)
		w.assertNothingLocal()
	})
}

func TestATransactionLeftOpenIsStalledUntilOneCommits(t *testing.T) {
	withBothTransactionVersions(t, func(t *testing.T, version kgo.Opt) {
		c := newCluster(t)
		topic := c.newTransactionTopic()
		opts := []kgo.Opt{kgo.TransactionalID(c.uniqueName()), kgo.TransactionTimeout(5 * time.Second), version}
		w := c.newFindingRecorder(shortThresholds()...)
		producer := w.newProducer(opts...)
		require.NoError(t, beginWithRecord(t, producer, topic))
		eventually(t, "the broker aborts the transaction", func(t *assert.CollectT) {
			ctx, cancel := attemptContext()
			defer cancel()
			stable, err := c.admin.ListCommittedOffsets(ctx, topic)
			require.NoError(t, err)
			require.EqualValues(t, 4, stable[topic][0].Offset, "two records, each with its marker")
		})
		w.awaitReported(stalledTransaction("transaction_open"))

		err := producer.EndTransaction(t.Context(), kgo.TryCommit)
		require.Error(t, err)
		t.Logf("the late commit gets: %v", err)
		w.awaitReported(stalledTransaction("transaction_timeout"))

		producer.Close()
		successor := w.newProducer(opts...)
		require.NotNil(t, w.facts(t, "producer").Sender.Transaction, "a new client alone proves nothing")
		commitOneRecord(t, successor, topic)
		w.awaitCleared()
		w.assertOnly(health.TransactionStalled)
		w.assertNothingLocal()
	})
}

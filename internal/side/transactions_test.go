//go:build synctests

package side_test

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/side"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/kmontest"
)

func TestOpenTransactionIsFoundAndNamed(t *testing.T) {
	withCluster(t, func(t *testing.T, f *fixture) {
		workload.Send(t, f.client(), "orders", 0, 3)
		first := f.OpenTransaction("orders", 0)
		second := f.OpenTransaction("orders", 0)
		broker := f.discovered().Broker(0)
		partitions := []side.Partition{orders(0), orders(1), orders(9)}

		oldest := side.OldestTransactions(t.Context(), broker, partitions)
		require.Len(t, oldest, 1)
		txn := oldest[orders(0)]
		assert.Equal(t, int64(3), txn.FirstOffset)
		ids := side.TransactionalIDs(t.Context(), broker, []int64{txn.ProducerID})
		assert.Len(t, ids, 1)
		assert.NotEmpty(t, ids[txn.ProducerID])

		first.Undo()
		assert.Equal(t, int64(4), side.OldestTransactions(t.Context(), broker, partitions)[orders(0)].FirstOffset)
		second.Undo()
		assert.Empty(t, side.OldestTransactions(t.Context(), broker, partitions))
	}, kmontest.WithBrokers(1))
}

func TestOldestTransactionsTakesOnlyWhatIsOpenAndAskedFor(t *testing.T) {
	type producers = []kmsg.DescribeProducersResponseTopicPartitionActiveProducer
	open := producers{
		{ProducerID: 1, CurrentTxnStartOffset: 9},
		{ProducerID: 2, CurrentTxnStartOffset: 0},
		{ProducerID: 3, CurrentTxnStartOffset: -1},
	}
	broker := answering(&kmsg.DescribeProducersResponse{Topics: []kmsg.DescribeProducersResponseTopic{{
		Topic: "orders",
		Partitions: []kmsg.DescribeProducersResponseTopicPartition{
			{Partition: 0, ActiveProducers: open},
			{Partition: 1, ActiveProducers: open[2:]},
			{Partition: 2, ActiveProducers: open, ErrorCode: kerr.NotLeaderForPartition.Code},
			{Partition: 3, ActiveProducers: open},
		},
	}}})
	asked := []side.Partition{orders(0), orders(1), orders(2)}
	assert.Equal(t, map[side.Partition]side.Transaction{orders(0): {ProducerID: 2}}, side.OldestTransactions(t.Context(), broker, asked))
	assert.Empty(t, side.OldestTransactions(t.Context(), failing(io.EOF), asked))
}

func TestTransactionalIDsTakesOnlyWhatIsAskedFor(t *testing.T) {
	resp := &kmsg.ListTransactionsResponse{TransactionStates: []kmsg.ListTransactionsResponseTransactionState{
		{ProducerID: 1, TransactionalID: "billing"},
		{ProducerID: 2, TransactionalID: "audit"},
	}}
	broker := answering(resp)
	assert.Empty(t, side.TransactionalIDs(t.Context(), broker, nil))
	assert.Empty(t, broker.requests)
	assert.Equal(t, map[int64]string{1: "billing"}, side.TransactionalIDs(t.Context(), broker, []int64{1}))

	resp.ErrorCode = kerr.CoordinatorLoadInProgress.Code
	assert.Empty(t, side.TransactionalIDs(t.Context(), broker, []int64{1}))
	assert.Empty(t, side.TransactionalIDs(t.Context(), failing(io.EOF), []int64{1}))
}

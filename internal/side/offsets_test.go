//go:build synctests

package side_test

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/side"
	"example.com/kmon/internal/test/workload"
)

func TestListGivesEachEdge(t *testing.T) {
	withCluster(t, func(t *testing.T, f *fixture) {
		workload.Send(t, f.client(), "orders", 0, 10)
		f.AdvanceRetention("orders", 0, 4)
		inTransaction := f.client(kgo.TransactionalID("writer"))
		require.NoError(t, inTransaction.BeginTransaction())
		workload.Send(t, inTransaction, "orders", 0, 3)

		leader := f.discovered().Broker(0)
		epoch := f.Kfake().PartitionInfo("orders", 0).Epoch
		require.Positive(t, epoch)
		for edge, want := range map[side.Edge]int64{side.Start: 4, side.StableEnd: 10, side.End: 13} {
			got := side.ListOffsets(t.Context(), leader, []side.Partition{orders(0)}, edge)
			assert.Equal(t, map[side.Partition]side.Offset{orders(0): {Offset: want, At: time.Now(), LeaderEpoch: epoch}}, got)
		}
	})
}

func TestListFailsEachPartitionByItself(t *testing.T) {
	withCluster(t, func(t *testing.T, f *fixture) {
		leader := f.discovered().Broker(0)
		requests := f.countRequests(kmsg.ListOffsets)
		missing := side.Partition{Topic: "missing"}

		got := side.ListOffsets(t.Context(), leader, []side.Partition{orders(0), missing, orders(1)}, side.End)
		assert.Empty(t, got[orders(0)].Cause)
		assert.Equal(t, "NOT_LEADER_FOR_PARTITION", got[orders(1)].Cause)
		assert.Equal(t, "UNKNOWN_TOPIC_OR_PARTITION", got[missing].Cause)
		assert.Equal(t, int64(1), requests.Load())
	})
}

func TestListWithAnIncompleteAnswer(t *testing.T) {
	broker := answering(&kmsg.ListOffsetsResponse{Topics: []kmsg.ListOffsetsResponseTopic{{
		Topic: "orders",
		Partitions: []kmsg.ListOffsetsResponseTopicPartition{
			{Partition: 0, Offset: 7},
			{Partition: 1, Offset: -1},
			{Partition: 9, Offset: 7},
		},
	}}})
	got := side.ListOffsets(t.Context(), broker, []side.Partition{orders(0), orders(1), orders(2)}, side.End)
	assert.Equal(t, int64(7), got[orders(0)].Offset)
	assert.Equal(t, side.Offset{Cause: "no_response"}, got[orders(1)], "a negative offset is no answer")
	assert.Equal(t, side.Offset{Cause: "no_response"}, got[orders(2)], "left out")
	assert.NotContains(t, got, orders(9), "not asked for")
}

func TestListFailsAllPartitionsWithTheRequest(t *testing.T) {
	got := side.ListOffsets(t.Context(), failing(io.EOF), []side.Partition{orders(0), orders(1)}, side.Start)
	closed := side.Offset{Cause: "connection_closed"}
	assert.Equal(t, map[side.Partition]side.Offset{orders(0): closed, orders(1): closed}, got)
}

//go:build synctests

package side_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"example.com/kmon/internal/side"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/kmontest"
)

// ordersLeader returns the leader of partition 0, and the topic's layout.
func (f *fixture) ordersLeader(opts ...kgo.Opt) (kmsg.Requestor, side.Layout) {
	leader := f.discovered(opts...).Broker(0)
	layout, err := side.Locate(f.t.Context(), leader, []string{"orders"})
	require.NoError(f.t, err)
	return leader, layout
}

func TestPeekReadsTimestampsWithoutWaiting(t *testing.T) {
	for name, versions := range map[string]*kversion.Versions{"by topic name": kversion.V2_4_0(), "by topic ID": kversion.Stable()} {
		t.Run(name, func(t *testing.T) {
			withCluster(t, func(t *testing.T, f *fixture) {
				producer := f.client()
				workload.Send(t, producer, "orders", 0, 1)
				time.Sleep(time.Minute)
				written := time.Now()
				workload.Send(t, producer, "orders", 0, 1)
				leader, layout := f.ordersLeader(kgo.MaxVersions(versions))

				began := time.Now()
				got := side.Peek(t.Context(), leader, layout, map[side.Partition]int64{orders(0): 1, orders(1): 0, orders(2): 99}, side.StableEnd)
				assert.Zero(t, time.Since(began))

				found := got[orders(0)]
				assert.Empty(t, found.Cause)
				assert.Equal(t, int64(1), found.Records)
				assert.Equal(t, int64(2), found.Next)
				assert.Equal(t, found.Bytes, int64(found.Sent))
				assert.WithinDuration(t, written, found.TimeAt(1), time.Millisecond)
				assert.Equal(t, side.PeekResult{}, got[orders(1)], "an empty log")
				assert.Equal(t, "OFFSET_OUT_OF_RANGE", got[orders(2)].Cause)
			}, kmontest.WithBrokers(1))
		})
	}
}

func TestPeekCountsOnlyCommittedRecords(t *testing.T) {
	withCluster(t, func(t *testing.T, f *fixture) {
		producer := f.client(kgo.TransactionalID("writer"))
		leader, layout := f.ordersLeader()
		peek := func() side.PeekResult {
			return side.Peek(t.Context(), leader, layout, map[side.Partition]int64{orders(0): 0}, side.StableEnd)[orders(0)]
		}

		require.NoError(t, producer.BeginTransaction())
		workload.Send(t, producer, "orders", 0, 3)
		assert.Equal(t, side.PeekResult{}, peek(), "the transaction is open")

		require.NoError(t, producer.EndTransaction(t.Context(), kgo.TryAbort))
		assert.Zero(t, peek().Records)
		assert.Equal(t, int64(4), peek().Next, "three aborted records and a marker")

		require.NoError(t, producer.BeginTransaction())
		workload.Send(t, producer, "orders", 0, 2)
		require.NoError(t, producer.EndTransaction(t.Context(), kgo.TryCommit))
		assert.Equal(t, int64(2), peek().Records)
	})
}

func TestPeekSpansKeepsToItsLimit(t *testing.T) {
	withCluster(t, func(t *testing.T, f *fixture) {
		producer := f.client()
		for range 5 {
			require.NoError(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Value: make([]byte, 1000)}).FirstErr())
		}
		leader, layout := f.ordersLeader()
		for limit, batches := range map[int32]int64{1: 1, 2500: 2, 10_000: 5} {
			got := side.PeekSpans(t.Context(), leader, layout, map[side.Partition]side.Span{orders(0): {Bytes: limit}}, side.StableEnd)
			assert.Equal(t, batches, got[orders(0)].Count, "%d bytes", limit)
		}
	})
}

func TestPeekWithBadAnswers(t *testing.T) {
	answerFor := func(p kmsg.FetchResponseTopicPartition) *stubBroker {
		topic := kmsg.FetchResponseTopic{Topic: "orders", Partitions: []kmsg.FetchResponseTopicPartition{p}}
		return answering(&kmsg.FetchResponse{Topics: []kmsg.FetchResponseTopic{topic}})
	}
	for name, c := range map[string]struct {
		broker *stubBroker
		want   side.PeekResult
	}{
		"the request fails":         {failing(context.DeadlineExceeded), side.PeekResult{Cause: "no_response"}},
		"the response is an error":  {answering(&kmsg.FetchResponse{ErrorCode: kerr.UnknownServerError.Code}), side.PeekResult{Cause: "UNKNOWN_SERVER_ERROR"}},
		"the response is empty":     {answering(&kmsg.FetchResponse{}), side.PeekResult{Cause: "no_response"}},
		"the partition is left out": {answerFor(kmsg.FetchResponseTopicPartition{Partition: 9}), side.PeekResult{}},
		"a batch is cut short":      {answerFor(kmsg.FetchResponseTopicPartition{RecordBatches: make([]byte, 10)}), side.PeekResult{Sent: 10}},
		"a batch is malformed":      {answerFor(kmsg.FetchResponseTopicPartition{RecordBatches: make([]byte, 100)}), side.PeekResult{Cause: "malformed_frame"}},
	} {
		got := side.Peek(t.Context(), c.broker, nil, map[side.Partition]int64{orders(0): 0}, side.StableEnd)
		assert.Equal(t, map[side.Partition]side.PeekResult{orders(0): c.want}, got, name)
	}
}

package wire

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type abortedList = []kmsg.FetchResponseTopicPartitionAbortedTransaction

func fetched(records []byte, aborted abortedList) *kmsg.FetchResponse {
	return &kmsg.FetchResponse{Version: 12, Topics: []kmsg.FetchResponseTopic{{
		Topic: "orders", Partitions: []kmsg.FetchResponseTopicPartition{{RecordBatches: records, AbortedTransactions: aborted}},
	}}}
}

func walkBatches(t *testing.T, records []byte) Batches {
	t.Helper()
	l := newTestConn()
	l.send(requestFrame(blankRequest(kmsg.Fetch, 12), 0))
	l.receive(answerFrame(fetched(records, nil), 0))
	require.Len(t, l.answers, 1, l.events)
	return l.answers[0].Topics[0].Partitions[0].Batches
}

func TestBatches(t *testing.T) {
	const txn, marker = attrTransactional, attrTransactional | attrControl
	v0 := func(offset int64) []byte {
		return sized((&kmsg.MessageV0{Offset: offset, Value: []byte(recordContent)}).AppendTo(nil))
	}
	v1 := func(offset int64) []byte {
		return sized((&kmsg.MessageV1{Offset: offset, Magic: 1, Timestamp: 5, Value: []byte(recordContent)}).AppendTo(nil))
	}
	withCount := func(batch []byte, n uint32) []byte {
		binary.BigEndian.PutUint32(batch[batchHeader-4:], n)
		return batch
	}
	withDeleteHorizon := func(offset int64, n int32) []byte {
		const baseTimestampAt, horizon = batchPrefix + 10, 86_400_000
		batch := recordBatch(offset, n, attrDeleteHorizon, -1)
		binary.BigEndian.PutUint64(batch[baseTimestampAt:], horizon)
		return batch
	}

	for name, c := range map[string]struct {
		batches [][]byte
		aborted abortedList
		want    Batches // but for Count and Bytes
	}{
		"a committed transaction counts, and its marker does not": {
			batches: [][]byte{recordBatch(0, 2, txn, 1), recordBatch(2, 1, marker, 1)},
			want:    Batches{Records: 2, Markers: 1, Next: 3, Transactional: true, Stamps: Stamps{Marks: []Mark{{0, 1000}}, Last: Mark{1, 1001}}},
		},
		"an abort hides only its producer's records, up to its marker": {
			batches: [][]byte{
				recordBatch(0, 1, txn, 1), recordBatch(1, 1, marker, 1),
				recordBatch(2, 2, txn, 1), recordBatch(4, 1, txn, 2), recordBatch(5, 1, marker, 2), recordBatch(6, 2, txn, 1), recordBatch(8, 1, marker, 1),
				recordBatch(9, 1, txn, 1),
			},
			aborted: abortedList{{ProducerID: 1, FirstOffset: 2}},
			want: Batches{
				Records: 3, Markers: 3, Next: 10, Transactional: true,
				Stamps: Stamps{Marks: []Mark{{0, 1000}, {4, 1004}, {9, 1009}}, Last: Mark{9, 1009}},
			},
		},
		"two aborts of one producer, the first begun before the fetch": {
			batches: [][]byte{recordBatch(5, 1, txn, 1), recordBatch(6, 1, marker, 1), recordBatch(7, 1, txn, 1)},
			aborted: abortedList{{ProducerID: 1, FirstOffset: 7}, {ProducerID: 1, FirstOffset: 3}},
			want:    Batches{Markers: 1, Next: 8, Transactional: true},
		},
		"compaction leaves fewer records than offsets, or none": {
			batches: [][]byte{withCount(recordBatch(0, 5, 0, -1), 2), withCount(recordBatch(5, 5, 0, -1), 0)},
			want:    Batches{Records: 2, Next: 10, compactedFirst: span{0, 4, 2}, Stamps: Stamps{Marks: []Mark{{0, 1000}}, Last: Mark{4, 1004}}},
		},
		"a last offset before the first does not leap ahead": {
			batches: [][]byte{recordBatch(5, 0, 0, -1)},
			want:    Batches{Next: 5},
		},
		"log append time stamps every record alike": {
			batches: [][]byte{recordBatch(0, 3, attrLogAppendTime, -1)},
			want:    Batches{Records: 3, Next: 3, Stamps: Stamps{Marks: []Mark{{0, 1002}}, Last: Mark{2, 1002}}},
		},
		"a delete horizon is no record's timestamp": {
			batches: [][]byte{withDeleteHorizon(0, 3), recordBatch(3, 2, 0, -1), withDeleteHorizon(5, 1)},
			want:    Batches{Records: 6, Next: 6, Stamps: Stamps{Marks: []Mark{{0, 1002}, {3, 1003}, {5, 1005}}, Last: Mark{5, 1005}}},
		},
		"legacy messages, the last of which wraps four": {
			batches: [][]byte{v0(7), v1(8), v1(12)},
			want:    Batches{Records: 6, Next: 13, Stamps: Stamps{Last: Mark{12, -1}}},
		},
		"a log that changed its format": {
			batches: [][]byte{v1(7), recordBatch(8, 2, 0, -1)},
			want:    Batches{Records: 3, Next: 10, Stamps: Stamps{Marks: []Mark{{8, 1008}}, Last: Mark{9, 1009}}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			records := slices.Concat(c.batches...)
			c.want.Count = int64(len(c.batches))
			c.want.Bytes = int64(len(records))
			if last := c.batches[len(c.batches)-1]; last[batchPrefix-1] == 2 {
				c.want.LastEpoch = 7
				c.want.LastSequence = 11
			}
			requireAnswerWalk(t, fetched(records, c.aborted), Summary{Topics: []Topic{topicAt(12, "orders", Partition{Batches: c.want})}})
		})
	}
}

func TestThousandsOfAbortedTransactionsAreAllLeftOut(t *testing.T) {
	const transactions = 5000
	var records []byte
	var aborted abortedList
	for i := range int64(transactions) {
		producer := i % 7
		records = append(records, recordBatch(3*i, 2, attrTransactional, producer)...)
		records = append(records, recordBatch(3*i+2, 1, attrTransactional|attrControl, producer)...)
		if i%5 != 0 {
			aborted = append(aborted, abortedList{{ProducerID: producer, FirstOffset: 3 * i}}...)
		}
	}
	slices.Reverse(aborted)
	l := newTestConn()
	for id := range int32(2) { // the second answer uses the memory of the first
		l.send(requestFrame(blankRequest(kmsg.Fetch, 12), id))
		l.receive(answerFrame(fetched(records, aborted), id))
		require.Len(t, l.answers, int(id)+1, l.events)
		require.EqualValues(t, 2*transactions/5, l.answers[id].Topics[0].Partitions[0].Batches.Records)
	}
}

func TestALastBatchCutAnywhereIsLeftOut(t *testing.T) {
	whole, want := twoBatches()
	last := recordBatch(15, 1, 0, -1)
	for n := range last {
		require.Equal(t, want, walkBatches(t, slices.Concat(whole, last[:n])), "%d bytes of it", n)
	}
}

func TestMarksAreFewAndEvenlySpread(t *testing.T) {
	var records []byte
	for n := int64(1); n <= 10*maxMarks; n++ {
		records = append(records, recordBatch(n-1, 1, 0, -1)...)
		stride := int64(1)
		for n > stride*maxMarks {
			stride *= 2
		}
		var want []Mark
		for offset := int64(0); offset < n; offset += stride {
			want = append(want, Mark{offset, 1000 + offset})
		}
		got := walkBatches(t, records)
		require.Equal(t, want, got.Marks, "%d batches", n)
		assert.Equal(t, Mark{n - 1, 999 + n}, got.Last)
	}
}

package wire

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func compactedBatch(offset int64, offsets int32, records uint32) []byte {
	batch := recordBatch(offset, offsets, 0, -1)
	binary.BigEndian.PutUint32(batch[batchHeader-4:], records)
	return batch
}

// twoTransactions has records at 10 to 19 and at 21 to 30, each run followed by a marker.
func twoTransactions() []byte {
	const txn, marker = attrTransactional, attrTransactional | attrControl
	return slices.Concat(recordBatch(10, 10, txn, 1), recordBatch(20, 1, marker, 1), recordBatch(21, 10, txn, 1), recordBatch(31, 1, marker, 1))
}

func TestRecordsFrom(t *testing.T) {
	compacted := slices.Concat(compactedBatch(10, 10, 4), compactedBatch(20, 10, 3))
	for name, c := range map[string]struct {
		batches   []byte
		offset    int64
		want      int64
		estimated bool
	}{
		"the start of a batch":            {batches: twoTransactions(), offset: 10, want: 20},
		"before the first batch":          {batches: twoTransactions(), offset: 4, want: 20},
		"the middle of a batch":           {batches: twoTransactions(), offset: 17, want: 13},
		"the start of a compacted batch":  {batches: compacted, offset: 10, want: 7},
		"the middle of a compacted batch": {batches: compacted, offset: 15, want: 5, estimated: true},
	} {
		t.Run(name, func(t *testing.T) {
			batches := walkBatches(t, c.batches)
			records, exact := batches.RecordsFrom(c.offset)
			assert.Equal(t, c.want, records)
			assert.Equal(t, c.estimated, !exact)
		})
	}
}

func TestAcquiredCountsOnlyRecords(t *testing.T) {
	type ranges = []kmsg.ShareFetchResponseTopicPartitionAcquiredRecord
	var manyTransactions []byte
	for i := range int64(2 * maxSpans) {
		manyTransactions = append(manyTransactions, recordBatch(2*i, 1, attrTransactional, 1)...)
	}
	for name, c := range map[string]struct {
		batches  []byte
		acquired ranges
		want     int64
	}{
		"a part of a batch":       {twoTransactions(), ranges{{FirstOffset: 12, LastOffset: 14}}, 3},
		"across a marker":         {twoTransactions(), ranges{{FirstOffset: 18, LastOffset: 22}}, 4},
		"only a marker":           {twoTransactions(), ranges{{FirstOffset: 20, LastOffset: 20}}, 0},
		"two ranges":              {twoTransactions(), ranges{{FirstOffset: 0, LastOffset: 10}, {FirstOffset: 29, LastOffset: 99}}, 3},
		"a whole compacted batch": {compactedBatch(10, 10, 4), ranges{{FirstOffset: 10, LastOffset: 19}}, 4},
		"no batches":              {nil, ranges{{FirstOffset: 10, LastOffset: 19}}, 0},
		"more than the limit":     {manyTransactions, ranges{{FirstOffset: 0, LastOffset: 4 * maxSpans}}, 2 * maxSpans},
	} {
		t.Run(name, func(t *testing.T) {
			partitions := []kmsg.ShareFetchResponseTopicPartition{{Records: c.batches, AcquiredRecords: c.acquired}}
			answer := &kmsg.ShareFetchResponse{Version: 1, Topics: []kmsg.ShareFetchResponseTopic{{Partitions: partitions}}}
			l := newTestConn()
			l.send(requestFrame(blankRequest(kmsg.ShareFetch, 1), 0))
			l.receive(answerFrame(answer, 0))
			require.Len(t, l.answers, 1, l.events)
			assert.Equal(t, c.want, l.answers[0].Topics[0].Partitions[0].Acquired)
		})
	}
}

package wire

import "encoding/binary"

// This file has shortcuts for Fetch messages with many small partitions or batches. Each reads a
// run of ordinary ones that lie whole in memory, which saves the walker's steps for each. It stops at
// the first that is cut short or unusual, and returns how many bytes it has read.

// The layout of a partition from fetchFlexibleFrom on, in bytes.
const (
	askedOffsetAt = 8
	askedSize     = 33 // with no tagged fields

	answeredAbortedAt = 30
	answeredRecordsAt = 35 // their length comes first
)

// askedPartitions reads partitions of a Fetch request.
func (w *walker) askedPartitions(p []byte) (taken int) {
	if w.version < fetchFlexibleFrom {
		return 0
	}
	for w.partitionsLeft > 0 && len(p) >= askedSize && p[askedSize-1] == 0 {
		w.partitionsLeft--
		w.addPartition(int32At(p, 0), 0).Offset = int64At(p, askedOffsetAt)
		p = p[askedSize:]
		taken += askedSize
	}
	return taken
}

// answeredPartitions reads partitions of a Fetch answer that have no aborted transactions, and at most one batch.
func (w *walker) answeredPartitions(p []byte) (taken int) {
	if w.version < fetchFlexibleFrom {
		return 0
	}
	for w.partitionsLeft > 0 {
		records, size := plainPartition(p)
		if size == 0 {
			break
		}
		w.partitionsLeft--
		partition := w.addPartition(int32At(p, 0), int16(binary.BigEndian.Uint16(p[4:])))
		partition.HighWatermark = int64At(p, 6)
		partition.LastStable = int64At(p, 14)
		partition.LogStart = int64At(p, 22)
		partition.ReadReplica = int32At(p, answeredAbortedAt+1)
		partition.Batches.addWhole(records, &w.aborted)
		p = p[size:]
		taken += size
	}
	return taken
}

// plainPartition returns the records of the answered partition at the start of p, and its size. That is 0 if it is not plain.
func plainPartition(p []byte) (records []byte, size int) {
	const longestLength = 4
	if len(p) < answeredRecordsAt+longestLength || p[answeredAbortedAt] >= oneElement {
		return nil, 0
	}
	length, n := binary.Uvarint(p[answeredRecordsAt:][:longestLength])
	from := answeredRecordsAt + n
	to := from + max(int(length)-1, 0)
	if n <= 0 || to >= len(p) || p[to] != 0 {
		return nil, 0
	}
	records = p[from:to]
	if batch, _ := plainBatch(records); batch != len(records) {
		return nil, 0
	}
	return records, to + 1
}

// addUnmarked adds the batches before the next that is due for a mark, of which only the sums matter.
// It leaves the last plain one to add, which takes the last offset and timestamp from it.
func (b *Batches) addUnmarked(p []byte) (taken int) {
	unmarked := -b.dataBatches & (1<<b.markShift - 1)
	if unmarked == 0 {
		return 0
	}
	var batches, allRecords int64
	size, records := plainBatch(p)
	for size > 0 && batches < unmarked {
		nextSize, nextRecords := plainBatch(p[taken+size:])
		if nextSize == 0 {
			break
		}
		batches++
		taken += size
		allRecords += records
		size = nextSize
		records = nextRecords
	}
	b.Count += batches
	b.dataBatches += batches
	b.Bytes += int64(taken)
	b.Records += allRecords
	return taken
}

// plainBatch returns the size of the batch at the start of p. That is 0 unless it is whole, has records, and is in no transaction.
func plainBatch(p []byte) (size int, records int64) {
	if len(p) < batchHeader {
		return 0, 0
	}
	_, claimed, magic := readPrefix(p)
	records = int64(int32At(p, 57))
	isWhole := claimed >= batchHeader && claimed <= int64(len(p))
	isData := magic == 2 && p[22]&(attrTransactional|attrControl) == 0
	if !isWhole || !isData || records <= 0 {
		return 0, 0
	}
	return int(claimed), records
}

func int32At(p []byte, at int) int32 { return int32(binary.BigEndian.Uint32(p[at:])) }
func int64At(p []byte, at int) int64 { return int64(binary.BigEndian.Uint64(p[at:])) }

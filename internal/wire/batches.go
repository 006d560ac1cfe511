package wire

import "encoding/binary"

const (
	batchPrefix = 17 // bytes up to and including the magic byte, which is in the same place in every format
	batchHeader = 61 // bytes of a format 2 batch before its first record

	attrLogAppendTime = 0x08
	attrTransactional = 0x10
	attrControl       = 0x20
	attrDeleteHorizon = 0x40

	maxMarks = 16
)

// Batches sums up the headers of one partition's record batches. A batch that
// the broker cut short is left out, as the client leaves it out.
type Batches struct {
	Count int64
	Bytes int64
	// Records is the number that an application would be handed: neither
	// transaction markers nor aborted records.
	Records int64
	// Markers is the number of transaction markers.
	Markers int64
	// Next is the offset after the last batch.
	Next int64
	// LastEpoch is the leader epoch of the last batch, if it is of format 2.
	LastEpoch int32
	// LastSequence is the first sequence number of that batch. A Produce has one batch for each partition.
	LastSequence int32
	// Transactional is set if any of the batches belongs to a transaction.
	Transactional bool

	markShift   uint8 // every 1<<markShift'th batch is marked
	dataBatches int64
	// compactedFirst is the first batch that holds Records, if compaction has removed some of its records.
	compactedFirst span

	Stamps
}

// Stamps are enough of the batches' timestamps to estimate any record's.
type Stamps struct {
	// Marks are the first records of evenly spread batches that hold Records,
	// and Last is the last record of the last such batch.
	Marks []Mark
	Last  Mark
}

// A Mark is a record's offset and timestamp, in Unix milliseconds. The
// timestamp is negative if the record has none.
type Mark struct {
	Offset int64
	Millis int64
}

// nextBatch reads the header of the first batch in the left bytes that remain
// of a partition's records, and returns how many of those bytes it accounts for.
func (b *Batches) nextBatch(c *cursor, left int, aborted *abortedTxns) int {
	if left < batchPrefix {
		c.bulk = left
		return left
	}
	prefix := c.take(batchPrefix)
	if prefix == nil {
		return 0
	}
	offset, size, magic := readPrefix(prefix)
	switch {
	case size > int64(left):
		c.bulk = left - batchPrefix
		return left
	case magic < 2 && size >= batchPrefix:
		b.addLegacy(offset)
	case magic == 2 && size >= batchHeader:
		rest := c.take(batchHeader - batchPrefix)
		if rest == nil {
			return 0
		}
		b.add(offset, rest, aborted)
		b.LastEpoch = readEpoch(prefix)
	default:
		c.fail(Malformed)
		return 0
	}
	b.Count++
	b.Bytes += size
	c.bulk = int(size) - c.off
	return int(size)
}

// addWhole adds the format 2 batches that lie whole at the start of p, and returns
// their total size. It saves a run of tiny batches the cost of a step for each.
func (b *Batches) addWhole(p []byte, aborted *abortedTxns) (taken int) {
	for len(p) >= batchHeader {
		offset, size, magic := readPrefix(p)
		if magic != 2 || size < batchHeader || size > int64(len(p)) {
			break
		}
		b.add(offset, p[batchPrefix:batchHeader], aborted)
		b.LastEpoch = readEpoch(p)
		b.Count++
		b.Bytes += size
		used := int(size) + b.addUnmarked(p[size:])
		p = p[used:]
		taken += used
	}
	return taken
}

func readPrefix(p []byte) (offset, size int64, magic byte) {
	return int64(binary.BigEndian.Uint64(p)), 12 + int64(int32(binary.BigEndian.Uint32(p[8:]))), p[16]
}

func readEpoch(prefix []byte) int32 { return int32(binary.BigEndian.Uint32(prefix[12:])) }

// add adds a format 2 batch, given its header from the CRC on.
func (b *Batches) add(offset int64, header []byte, aborted *abortedTxns) {
	var (
		attributes = binary.BigEndian.Uint16(header[4:])
		lastDelta  = int64(int32(binary.BigEndian.Uint32(header[6:])))
		firstTime  = int64(binary.BigEndian.Uint64(header[10:]))
		maxTime    = int64(binary.BigEndian.Uint64(header[18:]))
		producerID = int64(binary.BigEndian.Uint64(header[26:]))
		records    = int64(int32(binary.BigEndian.Uint32(header[40:])))
	)
	b.Next = offset + lastDelta + 1
	b.LastSequence = int32(binary.BigEndian.Uint32(header[36:]))

	if attributes&attrTransactional != 0 {
		b.Transactional = true
		if attributes&attrControl != 0 {
			aborted.end(producerID, offset)
		} else if aborted.covers(producerID, offset) {
			return
		}
	}
	if records <= 0 {
		return
	}
	if attributes&attrControl != 0 {
		b.Markers++
		return
	}
	if records <= lastDelta && b.Records == 0 {
		b.compactedFirst = span{first: offset, last: offset + lastDelta, records: records}
	}
	// The base timestamp is no record's if the broker stamped the batch, or if
	// compaction put the time at which its tombstones may go there (KIP-534).
	if attributes&(attrLogAppendTime|attrDeleteHorizon) != 0 {
		firstTime = maxTime
	}
	b.Records += records
	b.mark(Mark{offset, firstTime})
	b.Last = Mark{offset + lastDelta, maxTime}
}

// addLegacy adds a message of format 0 or 1. A compressed one does not say how many
// records it wraps, but it carries the offset of the last, from which that is estimated.
func (b *Batches) addLegacy(offset int64) {
	records := int64(1)
	if b.Count > 0 {
		records = min(max(offset+1-b.Next, 1), maxEntries)
	}
	b.Records += records
	b.Next = offset + 1
	b.Last = Mark{offset, -1}
}

// mark notes a batch's first record. To stay within maxMarks, it drops every other
// mark when they are full, and marks half as often from then on.
func (b *Batches) mark(m Mark) {
	due := b.dataBatches&(1<<b.markShift-1) == 0
	b.dataBatches++
	if !due {
		return
	}
	if len(b.Marks) == maxMarks {
		for i := range maxMarks / 2 {
			b.Marks[i] = b.Marks[2*i]
		}
		b.Marks = b.Marks[:maxMarks/2]
		b.markShift++
	}
	b.Marks = append(b.Marks, m)
}

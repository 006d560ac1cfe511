package kmontest

import (
	"encoding/binary"
	"hash/crc32"
)

// These are places in an encoded record batch, which begins with its first offset.
const (
	batchLengthAt          = 8
	batchPrefixLen         = 12 // the first offset and the length, which the length leaves out
	batchCRCAt             = 17
	batchAttributesAt      = 21 // the CRC covers everything from here on
	batchLastOffsetDeltaAt = 23
	batchHeaderLen         = 61
)

func batchCRC(batch []byte) uint32 {
	return crc32.Checksum(batch[batchAttributesAt:], crc32.MakeTable(crc32.Castagnoli))
}

// batchHolding returns the part of a partition's fetched bytes that is the batch
// with this offset, or nil if they do not have all of that batch.
func batchHolding(batches []byte, offset int64) []byte {
	for len(batches) >= batchHeaderLen {
		size := batchPrefixLen + int64(binary.BigEndian.Uint32(batches[batchLengthAt:]))
		if size < batchHeaderLen || size > int64(len(batches)) {
			return nil
		}
		first := int64(binary.BigEndian.Uint64(batches))
		last := first + int64(binary.BigEndian.Uint32(batches[batchLastOffsetDeltaAt:]))
		if first <= offset && offset <= last {
			return batches[:size]
		}
		batches = batches[size:]
	}
	return nil
}

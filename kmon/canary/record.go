package canary

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Records are stored data, so every later release must be able to read them. A release
// may append fields, and raises the version only if it changes the existing
// ones. docs/canary.md has the layout.
const (
	recordMagic   = "KMNC"
	recordVersion = 1
	recordSize    = len(recordMagic) + 1 + len(runID{}) + 8 + 8
)

// A runID tells one Canary's records from all others, including those that the same
// program wrote before a restart.
type runID [16]byte

// A record is the value of one probe.
type record struct {
	run      runID
	sequence uint64
	unixNano int64 // for people; latencies come from the monotonic clock
}

func (r record) encode() []byte {
	b := append(make([]byte, 0, recordSize), recordMagic...)
	b = append(b, recordVersion)
	b = append(b, r.run[:]...)
	b = binary.BigEndian.AppendUint64(b, r.sequence)
	return binary.BigEndian.AppendUint64(b, uint64(r.unixNano))
}

// decodeRecord returns false for a value that is not a canary's, or has another version.
// It ignores any fields that a later release has appended.
func decodeRecord(value []byte) (r record, ok bool) {
	rest, ok := bytes.CutPrefix(value, []byte(recordMagic))
	if !ok || len(value) < recordSize || rest[0] != recordVersion {
		return record{}, false
	}
	rest = rest[1:] // the version
	copy(r.run[:], rest)
	rest = rest[len(r.run):]
	r.sequence = binary.BigEndian.Uint64(rest)
	r.unixNano = int64(binary.BigEndian.Uint64(rest[8:]))
	return r, true
}

// batch returns a Kafka record batch that holds r alone. It has no key, so a
// compacted topic refuses it rather than seeming to lose it.
func (r record) batch() []byte {
	// These are offsets in the header of a record batch.
	const (
		lengthStart = 8
		lengthEnd   = 12
		crcStart    = 17
		crcEnd      = 21
	)

	inner := kmsg.Record{Value: r.encode()}
	inner.Length = int32(len(inner.AppendTo(nil)) - 1) // without the one byte that encodes the length, which is still 0
	millis := time.Unix(0, r.unixNano).UnixMilli()
	batch := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1,
		Magic:                2,
		FirstTimestamp:       millis,
		MaxTimestamp:         millis,
		ProducerID:           -1,
		ProducerEpoch:        -1,
		FirstSequence:        -1,
		NumRecords:           1,
		Records:              inner.AppendTo(nil),
	}
	b := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(b[lengthStart:], uint32(len(b)-lengthEnd))
	binary.BigEndian.PutUint32(b[crcStart:], crc32.Checksum(b[crcEnd:], crc32.MakeTable(crc32.Castagnoli)))
	return b
}

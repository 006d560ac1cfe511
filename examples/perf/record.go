package main

import (
	crand "crypto/rand"
	"encoding/binary"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A value starts with a header: the run's ID, a sequence number and the time of sending.
const (
	sequenceAt = 8
	sentAt     = 12
	headerSize = 20
)

// A recordMaker makes one run's records, on one goroutine, and recognizes them on any.
type recordMaker struct {
	runID      uint64
	size       int // of a value
	randomSize int // how much of a value is random; the rest is zeros
	keys       int
	random     *rand.ChaCha8
}

func newRecordMaker(cfg config) recordMaker {
	var seed [32]byte
	crand.Read(seed[:])
	random := rand.NewChaCha8(seed)
	randomSize := int(float64(cfg.recordSize) * (1 - cfg.compressible))
	return recordMaker{runID: random.Uint64(), size: cfg.recordSize, randomSize: randomSize, keys: cfg.keys, random: random}
}

// record makes a record. sent is the time since the run began, which is not affected if the wall clock is changed.
func (m recordMaker) record(sequence int, sent time.Duration) *kgo.Record {
	record := &kgo.Record{Value: make([]byte, m.size)}
	_, _ = m.random.Read(record.Value[:m.randomSize]) // never fails
	binary.BigEndian.PutUint64(record.Value, m.runID)
	binary.BigEndian.PutUint32(record.Value[sequenceAt:], uint32(sequence))
	binary.BigEndian.PutUint64(record.Value[sentAt:], uint64(sent))
	if m.keys > 0 {
		record.Key = strconv.AppendInt(nil, int64(sequence%m.keys), 10)
	}
	return record
}

func (m recordMaker) recognize(value []byte) (sequence int, sent time.Duration, ours bool) {
	if len(value) != m.size || binary.BigEndian.Uint64(value) != m.runID {
		return 0, 0, false
	}
	sequence = int(binary.BigEndian.Uint32(value[sequenceAt:]))
	sent = time.Duration(binary.BigEndian.Uint64(value[sentAt:]))
	return sequence, sent, true
}

package wire

import (
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// This file is a shortcut for the message that costs the most for each record: a Produce
// with a single batch, as ProduceSync sends it. Between two requests the client and the
// kernel push kmon's code out of the processor's caches, so its cost depends on how much
// code it runs. The shortcut reads such a frame in one straight run. It declines, having
// changed nothing, whatever is cut short or unusual, and leaves that to the walker.

// Lengths are in the flexible form, which is one more than the number.
const (
	oneElement      = 2
	firstLongVarint = 0x80
)

// The sizes of fixed parts of a frame, in bytes.
const (
	requestHeader   = 14 // up to the text of the client ID
	answerHeader    = 9  // with no tagged fields
	answerPartition = 31 // up to the number of errors of single records, and including it
)

// takeSingleRequest reports whether frame was a whole Produce request with one batch.
func (e *exchange) takeSingleRequest(frame []byte) bool {
	if len(frame) < batchHeader || !e.out.isWholeFrame(frame) {
		return false
	}
	key := kmsg.Key(binary.BigEndian.Uint16(frame[4:]))
	version := int16(binary.BigEndian.Uint16(frame[6:]))
	id := int32At(frame, 8)
	if key != kmsg.Produce || !isFlexibleProduce(version) || id != e.nextID {
		return false
	}

	// The header's tagged fields and the transactional ID follow the client ID.
	p := after(frame, requestHeader+int(binary.BigEndian.Uint16(frame[12:])))
	if len(p) < batchHeader || p[0] != 0 || p[1] >= firstLongVarint {
		return false
	}
	p = after(p, 1+max(int(p[1]), 1))
	if len(p) < batchHeader {
		return false
	}
	noAcks := binary.BigEndian.Uint16(p) == 0
	topic, p := cutSingleTopic(p[6:], version) // the acks and the timeout come first
	if len(p) < batchHeader {
		return false
	}
	index := int32At(p, 0)
	length, n := binary.Uvarint(p[4:8])
	batch := p[4+n:]
	if n == 0 || len(batch) < batchHeader {
		return false
	}
	_, size, magic := readPrefix(batch)
	fillsRecords := size >= batchHeader && size == int64(length)-1 && size <= int64(len(batch))
	if magic != 2 || !fillsRecords {
		return false
	}

	r := e.startRequest(key, version, id)
	r.NoAcks = noAcks
	var noneAborted abortedTxns
	r.addSinglePartition(topic, version, index).Batches.addWhole(batch[:size], &noneAborted)
	e.endRequest("")
	return true
}

// takeSingleAnswer reports whether frame was the whole answer to a Produce, with one partition.
func (e *exchange) takeSingleAnswer(frame []byte) bool {
	if len(e.pending) == 0 || len(frame) < answerHeader+answerPartition || !e.in.isWholeFrame(frame) {
		return false
	}
	r := e.pending[0]
	id := int32At(frame, 4)
	answersProduce := r.Key == kmsg.Produce && isFlexibleProduce(r.Version) && id == r.correlationID
	if !answersProduce || frame[8] != 0 {
		return false
	}
	topic, p := cutSingleTopic(frame[answerHeader:], r.Version)
	if len(p) < answerPartition || p[answerPartition-1] >= firstLongVarint {
		return false
	}

	e.answered = r
	e.answer.reset()
	partition := e.answer.addSinglePartition(topic, r.Version, int32At(p, 0))
	partition.Err = int16(binary.BigEndian.Uint16(p[4:]))
	partition.Offset = int64At(p, 6)
	partition.LogStart = int64At(p, 22) // after the log append time
	e.endAnswer("")
	return true
}

// isWholeFrame reports whether p, which has at least a size, is exactly the stream's next frame.
func (s *stream) isWholeFrame(p []byte) bool {
	return s.sizeRead == 0 && int(int32At(p, 0)) == len(p)-len(s.size)
}

func isFlexibleProduce(version int16) bool {
	return version >= produceFlexibleFrom && version <= produceMaxVersion
}

// after returns what follows the first n bytes, which is nothing if there are fewer.
func after(p []byte, n int) []byte { return p[min(n, len(p)):] }

// cutSingleTopic takes a list of topics, of at least 3 bytes. If that has one topic with one
// partition, it returns the topic's name or ID, and the bytes from that partition on.
func cutSingleTopic(p []byte, version int16) (topic, partition []byte) {
	start := 1
	end := start + len(Topic{}.ID)
	if version < produceTopicIDsFrom {
		if p[1] >= firstLongVarint {
			return nil, nil
		}
		start = 2
		end = 1 + max(int(p[1]), 1)
	}
	if p[0] != oneElement || end >= len(p) || p[end] != oneElement {
		return nil, nil
	}
	return p[start:end], p[end+1:]
}

// addSinglePartition takes a topic from cutSingleTopic.
func (s *Summary) addSinglePartition(topic []byte, version int16, index int32) *Partition {
	if version < produceTopicIDsFrom {
		return s.addTopic(topic, [16]byte{}).addPartition(index)
	}
	return s.addTopic(nil, [16]byte(topic)).addPartition(index)
}

package wire

import (
	"bytes"
	"encoding/binary"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func singleBatchRequest(version int16, topic string, records []byte) *kmsg.ProduceRequest {
	partitions := []kmsg.ProduceRequestTopicPartition{{Partition: 3, Records: records}}
	return &kmsg.ProduceRequest{
		Version: version, Acks: -1, TimeoutMillis: 9000,
		Topics: []kmsg.ProduceRequestTopic{{Topic: topic, TopicID: topicID(topic), Partitions: partitions}},
	}
}

// singleBatchAnswer is a frame whose header has no tagged field, like those of real brokers.
func singleBatchAnswer(version int16, topic string) []byte {
	partitions := []kmsg.ProduceResponseTopicPartition{{Partition: 3, ErrorCode: 19, BaseOffset: 100, LogAppendTime: 77, LogStartOffset: 5}}
	answer := kmsg.ProduceResponse{
		Version: version, ThrottleMillis: 40,
		Topics: []kmsg.ProduceResponseTopic{{Topic: topic, TopicID: topicID(topic), Partitions: partitions}},
	}
	header := make([]byte, 4)
	if answer.IsFlexible() {
		header = append(header, 0)
	}
	return framed(answer.AppendTo(header))
}

// mutations yields frame with one byte changed, and then cut short under a size that fits.
func mutations(frame []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for at, old := range frame {
			for _, value := range []byte{0, 1, 2, 3, 0x7f, 0x80, 0xff, old - 1, old + 1} {
				changed := bytes.Clone(frame)
				changed[at] = value
				if !yield(changed) {
					return
				}
			}
		}
		for end := 4; end < len(frame); end++ {
			if !yield(framed(frame[4:end])) {
				return
			}
		}
	}
}

func TestTheShortcutReadsASingleBatchAsTheWalkerDoes(t *testing.T) {
	small := recordBatch(0, 3, 0, -1)
	large := sized(slices.Concat(small, make([]byte, 20_000)))
	longName := strings.Repeat("n", 200)
	eachVersion(t, kmsg.Produce, func(t *testing.T, v int16) {
		transactional := singleBatchRequest(v, "orders", small)
		transactional.TransactionID = new("payments")
		flexible := v >= produceFlexibleFrom
		for name, tc := range map[string]struct {
			request *kmsg.ProduceRequest
			taken   bool
		}{
			"small":         {singleBatchRequest(v, "orders", small), flexible},
			"large":         {singleBatchRequest(v, "orders", large), flexible},
			"transactional": {transactional, flexible},
			"long name":     {singleBatchRequest(v, longName, small), v >= produceTopicIDsFrom},
		} {
			request := requestFrame(tc.request, 0)
			answer := singleBatchAnswer(v, tc.request.Topics[0].Topic)
			walked := newTestConn()
			walked.send(byteByByte(request)...)
			walked.receive(byteByByte(answer)...)
			require.Equal(t, []string{"sent Produce 0", "answered Produce 0"}, walked.events, name)

			short := newTestConn()
			require.Equal(t, tc.taken, short.conn.exchange.takeSingleRequest(request), name)
			require.Equal(t, tc.taken, short.conn.exchange.takeSingleAnswer(answer), name)
			if !tc.taken {
				assert.Empty(t, short.events, name)
				continue
			}
			require.Equal(t, walked.events, short.events, name)
			assert.Equal(t, walked.requests[0].Summary, short.requests[0].Summary, name)
			assert.Equal(t, walked.answers[0].Summary, short.answers[0].Summary, name)
		}
	})
}

func TestTheShortcutAndTheWalkerAgreeOnDamagedFrames(t *testing.T) {
	for _, v := range []int16{produceFlexibleFrom, produceTopicIDsFrom} {
		request := requestFrame(singleBatchRequest(v, "orders", recordBatch(0, 3, 0, -1)), 0)
		for damaged := range mutations(request) {
			requireSound(t, damaged, 0, func(l *testConn, chunks [][]byte) { l.send(chunks...) })
		}
		for damaged := range mutations(singleBatchAnswer(v, "orders")) {
			requireSound(t, damaged, 0, func(l *testConn, chunks [][]byte) {
				l.send(request)
				l.receive(chunks...)
			})
		}
	}
}

func TestTheShortcutLeavesTheInsideOfAnotherFrameAlone(t *testing.T) {
	inner := requestFrame(singleBatchRequest(produceMaxVersion, "inner", recordBatch(0, 1, 0, -1)), 0)
	batch := sized(slices.Concat(recordBatch(0, 3, 0, -1), inner))
	outer := requestFrame(singleBatchRequest(produceMaxVersion, "orders", batch), 0)
	before, rest, found := bytes.Cut(outer, inner)
	require.True(t, found)

	l := newTestConn()
	l.send(before, inner, rest)
	require.Equal(t, []string{"sent Produce 0"}, l.events)
	assert.Equal(t, topicID("orders"), l.requests[0].Topics[0].ID)
}

func TestTheShortcutDoesNotAllocate(t *testing.T) {
	request := requestFrame(singleBatchRequest(produceMaxVersion, "orders", recordBatch(0, 3, 0, -1)), 0)
	answer := singleBatchAnswer(produceMaxVersion, "orders")
	seen := new(countingObserver)
	exchange := &Observe(new(stubConn), seen).(*conn).exchange
	var id uint32
	allocs := allocationsOf(func() {
		binary.BigEndian.PutUint32(request[8:], id)
		binary.BigEndian.PutUint32(answer[4:], id)
		exchange.takeSingleRequest(request)
		exchange.takeSingleAnswer(answer)
		id++
	})
	assert.Zero(t, allocs)
	assert.Equal(t, countingObserver{answered: 2, records: 6}, *seen)
}

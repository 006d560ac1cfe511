package wire

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A message that comes byte by byte gives the shortcuts nothing to read, so it shows what the walker makes of it.

func randomBatches(random *rand.Rand, count int) (records []byte) {
	var offset int64
	for range count {
		size := 1 + random.Int32N(5)
		batch := recordBatch(offset, size, 0, -1)
		switch random.IntN(20) {
		case 0:
			batch = recordBatch(offset, size, attrTransactional, 7)
		case 1:
			batch = recordBatch(offset, size, attrTransactional|attrControl, 7)
		case 2:
			batch = compactedBatch(offset, size, random.Uint32N(2))
		}
		records = append(records, batch...)
		offset += int64(size)
	}
	return records
}

// wideFetch returns a request and its answer, in which most partitions are plain.
func wideFetch(random *rand.Rand, version int16, partitions, mostBatches int32) (request, answer []byte) {
	var asked []kmsg.FetchRequestTopicPartition
	var answered []kmsg.FetchResponseTopicPartition
	for index := range partitions {
		a := kmsg.NewFetchRequestTopicPartition()
		a.Partition = index
		a.FetchOffset = random.Int64()
		b := kmsg.NewFetchResponseTopicPartition()
		b.Partition = index
		b.ErrorCode = int16(random.IntN(3))
		b.HighWatermark = random.Int64()
		b.LastStableOffset = random.Int64()
		b.LogStartOffset = random.Int64()
		b.PreferredReadReplica = random.Int32()
		b.RecordBatches = randomBatches(random, random.IntN(2))
		switch random.IntN(12) {
		case 0:
			a.UnknownTags = shortTags()
			b.UnknownTags = shortTags()
		case 1:
			b.AbortedTransactions = abortedList{{ProducerID: 7}}
		case 2:
			b.RecordBatches = randomBatches(random, random.IntN(int(mostBatches)))
		case 3:
			b.RecordBatches = b.RecordBatches[:len(b.RecordBatches)/2]
		}
		asked = append(asked, a)
		answered = append(answered, b)
	}
	askedTopic := kmsg.FetchRequestTopic{Topic: "orders", TopicID: topicID("orders"), Partitions: asked}
	answeredTopic := kmsg.FetchResponseTopic{Topic: "orders", TopicID: topicID("orders"), Partitions: answered}
	request = requestFrame(&kmsg.FetchRequest{Version: version, Topics: []kmsg.FetchRequestTopic{askedTopic, askedTopic}}, 0)
	answer = answerFrame(&kmsg.FetchResponse{Version: version, Topics: []kmsg.FetchResponseTopic{answeredTopic, answeredTopic}}, 0)
	return request, answer
}

func smallWideFetch() (request, answer []byte) {
	return wideFetch(rand.New(rand.NewPCG(1, 1)), fetchFlexibleFrom, 3, 3)
}

func TestRunsOfPlainPartitionsAndBatchesAreReadAsTheWalkerDoes(t *testing.T) {
	eachVersion(t, kmsg.Fetch, func(t *testing.T, v int16) {
		request, answer := wideFetch(rand.New(rand.NewPCG(1, uint64(v))), v, 100, 200)
		walked := newTestConn()
		walked.send(byteByByte(request)...)
		walked.receive(byteByByte(answer)...)
		require.Equal(t, []string{"sent Fetch 0", "answered Fetch 0"}, walked.events)

		whole := newTestConn()
		whole.send(request)
		whole.receive(answer)
		require.Equal(t, walked.events, whole.events)
		assert.Equal(t, walked.requests[0].Summary, whole.requests[0].Summary)
		assert.Equal(t, walked.answers[0].Summary, whole.answers[0].Summary)
	})
}

func TestRunsAndTheWalkerAgreeOnDamagedFrames(t *testing.T) {
	request, answer := smallWideFetch()
	for damaged := range mutations(request) {
		requireSound(t, damaged, 0, func(l *testConn, chunks [][]byte) { l.send(chunks...) })
	}
	for damaged := range mutations(answer) {
		requireSound(t, damaged, 0, func(l *testConn, chunks [][]byte) {
			l.send(request)
			l.receive(chunks...)
		})
	}
}

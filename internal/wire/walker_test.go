package wire

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestWalkersKnowEveryVersionThatKmsgDoes(t *testing.T) {
	const advice = "kmsg has a new version of %s: compare its fields with the walker's, then raise maxVersion"
	var walked []kmsg.Key
	for key := range kmsg.Key(kmsg.MaxKey + 1) {
		for _, layoutOf := range []func(kmsg.Key) *layout{requestLayout, answerLayout} {
			if l := layoutOf(key); l != nil {
				walked = append(walked, key)
				assert.Equal(t, key.Request().MaxVersion(), l.maxVersion, advice, key.Name())
			}
		}
	}
	assert.Equal(t, []kmsg.Key{kmsg.Produce, kmsg.Produce, kmsg.Fetch, kmsg.Fetch, kmsg.Metadata, kmsg.ShareFetch, kmsg.ShareFetch}, walked)
}

func TestRequestsAtEveryVersionAndSplit(t *testing.T) {
	eachVersion(t, kmsg.Produce, func(t *testing.T, v int16) {
		request, want := produceRequest(v)
		requireRequestWalk(t, request, want)
	})
	eachVersion(t, kmsg.Fetch, func(t *testing.T, v int16) {
		request, want := fetchRequest(v)
		requireRequestWalk(t, request, want)
	})
	eachVersion(t, kmsg.ShareFetch, func(t *testing.T, v int16) {
		for _, acknowledges := range []bool{false, true} {
			request, want := shareFetchRequest(v, acknowledges)
			requireRequestWalk(t, request, want)
		}
	})
}

func TestAnswersAtEveryVersionAndSplit(t *testing.T) {
	eachVersion(t, kmsg.Produce, func(t *testing.T, v int16) {
		answer, want := produceAnswer(v)
		requireAnswerWalk(t, answer, want)
	})
	eachVersion(t, kmsg.Fetch, func(t *testing.T, v int16) {
		answer, want := fetchAnswer(v)
		requireAnswerWalk(t, answer, want)
	})
	eachVersion(t, kmsg.ShareFetch, func(t *testing.T, v int16) {
		answer, want := shareFetchAnswer(v)
		requireAnswerWalk(t, answer, want)
	})
	eachVersion(t, kmsg.Metadata, func(t *testing.T, v int16) {
		answer, want := metadataAnswer(v)
		requireAnswerWalk(t, answer, want)
	})
}

func TestFetchIsFullUnlessItContinuesASession(t *testing.T) {
	for epoch, full := range map[int32]bool{-1: true, 0: true, 1: false} {
		requireRequestWalk(t, &kmsg.FetchRequest{Version: 12, SessionID: 5, SessionEpoch: epoch}, Summary{FullFetch: full})
	}
}

func TestReusedSummariesKeepNothingOfEarlierMessages(t *testing.T) {
	l := newTestConn()
	request, _ := fetchRequest(12)
	answer, _ := fetchAnswer(12)
	l.send(requestFrame(request, 0))
	l.receive(answerFrame(answer, 0))

	l.send(requestFrame(&kmsg.ProduceRequest{Version: 13, Acks: 1, Topics: []kmsg.ProduceRequestTopic{
		{TopicID: topicID("new"), Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: 1}}},
	}}, 1))
	l.receive(answerFrame(&kmsg.ProduceResponse{Version: 13, Topics: []kmsg.ProduceResponseTopic{
		{TopicID: topicID("new"), Partitions: []kmsg.ProduceResponseTopicPartition{{Partition: 1}}},
	}}, 1))

	want := Summary{Topics: []Topic{topicAt(13, "new", Partition{Index: 1})}}
	require.Len(t, l.answers, 2)
	assert.Equal(t, want, l.requests[1].Summary)
	assert.Equal(t, want, l.answers[1].Summary)
}

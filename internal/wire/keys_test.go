package wire

import (
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func decodedKeys() (keys []kmsg.Key) {
	for key := range kmsg.Key(kmsg.MaxKey + 1) {
		if decoded(key) {
			keys = append(keys, key)
		}
	}
	return keys
}

// populate gives every list in a message two elements and every string a value,
// and returns its error codes. Reflection finds those that a newer kmsg adds.
func populate(v reflect.Value) (codes []reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		v.SetString("text")
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		return append(populate(v.Index(0)), populate(v.Index(1))...)
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.Name == "ErrorCode" {
				codes = append(codes, value)
			} else if field.IsExported() {
				codes = append(codes, populate(value)...)
			}
		}
	}
	return codes
}

func TestDecodedMessagesAtEveryVersionAndSplit(t *testing.T) {
	require.Len(t, decodedKeys(), 17)
	for _, key := range decodedKeys() {
		eachVersion(t, key, func(t *testing.T, v int16) {
			request := blankRequest(key, v)
			answer := request.ResponseKind()
			populate(reflect.ValueOf(request).Elem())
			populate(reflect.ValueOf(answer).Elem())
			wantRequest := blankRequest(key, v)
			wantAnswer := request.ResponseKind()
			require.NoError(t, wantRequest.ReadFrom(request.AppendTo(nil)))
			require.NoError(t, wantAnswer.ReadFrom(answer.AppendTo(nil)))

			sent := splits(requestFrame(request, 0))
			received := splits(answerFrame(answer, 0))
			for i := range max(len(sent), len(received)) {
				l := newTestConn()
				l.send(sent[i%len(sent)]...)
				l.receive(received[i%len(received)]...)
				require.Len(t, l.answers, 1, "split %d: %v", i, l.events)
				require.Equal(t, wantRequest, l.requests[0].Message, "split %d", i)
				require.Equal(t, wantAnswer, l.answers[0].Message, "split %d", i)
			}
		})
	}
}

func TestErrorCodeIsFoundWhereverAVersionHasOne(t *testing.T) {
	for _, key := range append(decodedKeys(), kmsg.Produce, kmsg.Fetch, kmsg.ShareFetch, kmsg.Metadata) {
		eachVersion(t, key, func(t *testing.T, v int16) {
			request := blankRequest(key, v)
			answer := request.ResponseKind()
			codes := populate(reflect.ValueOf(answer).Elem())
			observed := func() int16 {
				l := newTestConn()
				l.send(requestFrame(request, 0))
				l.receive(answerFrame(answer, 0))
				require.Len(t, l.answers, 1, l.events)
				return l.answers[0].ErrorCode()
			}
			assert.Zero(t, observed())

			clean := answer.AppendTo(nil)
			onTheWire := 0
			for i, code := range codes {
				code.SetInt(29)
				if !slices.Equal(clean, answer.AppendTo(nil)) {
					onTheWire++
					assert.EqualValues(t, 29, observed(), "code %d of %d", i, len(codes))
				}
				code.SetInt(0)
			}
			assert.Positive(t, onTheWire)
		})
	}
}

func TestErrorCodePrefersTheOutermost(t *testing.T) {
	walked := Answer{Summary: Summary{Err: 1, Topics: []Topic{{Err: 2, Partitions: []Partition{{Err: 3}}}}}}
	assert.EqualValues(t, 1, walked.ErrorCode())
	left := Answer{Message: &kmsg.LeaveGroupResponse{ErrorCode: 1, Members: []kmsg.LeaveGroupResponseMember{{ErrorCode: 2}}}}
	assert.EqualValues(t, 1, left.ErrorCode())
}

func TestOffsetsHaveOneShapeInEveryMessage(t *testing.T) {
	want := []GroupOffset{{Topic: "orders", Partition: 3, Offset: 40, Err: 88}}
	assert.Equal(t, want, slices.Collect(FetchedOffsets(&kmsg.OffsetFetchResponse{Topics: []kmsg.OffsetFetchResponseTopic{
		{Topic: "orders", Partitions: []kmsg.OffsetFetchResponseTopicPartition{{Partition: 3, Offset: 40, ErrorCode: 88}}},
	}})))

	id := topicID("orders")
	want[0].TopicID = id
	assert.Equal(t, want, slices.Collect(FetchedOffsets(&kmsg.OffsetFetchResponse{Groups: []kmsg.OffsetFetchResponseGroup{{
		Topics: []kmsg.OffsetFetchResponseGroupTopic{
			{Topic: "orders", TopicID: id, Partitions: []kmsg.OffsetFetchResponseGroupTopicPartition{{Partition: 3, Offset: 40, ErrorCode: 88}}},
		},
	}}})))

	want[0].Err = 0
	for _, commit := range []kmsg.Request{
		&kmsg.OffsetCommitRequest{Group: "billing", Topics: []kmsg.OffsetCommitRequestTopic{
			{Topic: "orders", TopicID: id, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: 3, Offset: 40}}},
		}},
		&kmsg.TxnOffsetCommitRequest{Group: "billing", Topics: []kmsg.TxnOffsetCommitRequestTopic{
			{Topic: "orders", TopicID: id, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Partition: 3, Offset: 40}}},
		}},
	} {
		group, offsets := CommitOffsets(commit)
		assert.Equal(t, "billing", group)
		assert.Equal(t, want, offsets)
	}
}

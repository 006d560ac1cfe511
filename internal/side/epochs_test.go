//go:build synctests

package side_test

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/side"
)

func TestEpochEndsTakesOnlyAnswersToWhatWasAsked(t *testing.T) {
	broker := answering(&kmsg.OffsetForLeaderEpochResponse{Topics: []kmsg.OffsetForLeaderEpochResponseTopic{{
		Topic: "orders",
		Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{
			{Partition: 0, LeaderEpoch: 3, EndOffset: 70},
			{Partition: 1, LeaderEpoch: 2, EndOffset: 50},
			{Partition: 2, LeaderEpoch: 4, EndOffset: 0},
			{Partition: 3, LeaderEpoch: -1, EndOffset: -1},
			{Partition: 4, ErrorCode: kerr.FencedLeaderEpoch.Code},
			{Partition: 9, LeaderEpoch: 3, EndOffset: 70},
		},
	}}})
	queries := map[side.Partition]side.EpochQuery{}
	for i := range int32(6) {
		queries[orders(i)] = side.EpochQuery{Epoch: 3, Current: 4}
	}
	want := map[side.Partition]int64{orders(0): 70, orders(1): 50, orders(2): -1, orders(3): -1}
	assert.Equal(t, want, side.EpochEnds(t.Context(), broker, queries))
	assert.Empty(t, side.EpochEnds(t.Context(), failing(io.EOF), queries))
}

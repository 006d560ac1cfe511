package side

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Values of Kafka's protocol.
const (
	latestTimestamp   = -1
	earliestTimestamp = -2
	consumerReplicaID = -1
	readCommitted     = 1 // an isolation level
)

// An Edge is one of a log's bounds.
type Edge int

const (
	// Start is the log start offset.
	Start Edge = iota
	// End is the high watermark.
	End
	// StableEnd is the last stable offset, at which a read_committed consumer has to stop.
	StableEnd
)

// An Offset is a broker's answer for one partition.
type Offset struct {
	Offset int64     // not negative if Cause is empty
	At     time.Time // when the answer came; set only by ListOffsets
	Cause  string    // why the offset is unknown; empty if it is known
	// LeaderEpoch is set only by ListOffsets. For End it is the leader's own, or negative before Kafka 2.1.
	LeaderEpoch int32
}

// ListOffsets asks one broker, in one ListOffsets request, for an edge of partitions that it
// leads. Each of them is in the result.
func ListOffsets(ctx context.Context, leader kmsg.Requestor, partitions []Partition, edge Edge) map[Partition]Offset {
	resp, err := listRequest(partitions, edge).RequestWith(ctx, leader)
	offsets := unanswered(partitions, Offset{Cause: Cause(err)})
	if err != nil {
		return offsets
	}
	now := time.Now()
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			name := Partition{Topic: t.Topic, Index: p.Partition}
			_, asked := offsets[name]
			answered := p.ErrorCode != 0 || p.Offset >= 0
			if asked && answered {
				offsets[name] = Offset{Offset: p.Offset, At: now, LeaderEpoch: p.LeaderEpoch, Cause: causeOfCode(p.ErrorCode)}
			}
		}
	}
	return offsets
}

func listRequest(partitions []Partition, edge Edge) *kmsg.ListOffsetsRequest {
	req := kmsg.NewPtrListOffsetsRequest()
	if edge == StableEnd {
		req.IsolationLevel = readCommitted
	}
	timestamp := int64(latestTimestamp)
	if edge == Start {
		timestamp = earliestTimestamp
	}
	topicIndex := map[string]int{}
	for _, p := range partitions {
		if _, listed := topicIndex[p.Topic]; !listed {
			topicIndex[p.Topic] = len(req.Topics)
			req.Topics = append(req.Topics, kmsg.ListOffsetsRequestTopic{Topic: p.Topic})
		}
		asked := kmsg.NewListOffsetsRequestTopicPartition()
		asked.Partition = p.Index
		asked.Timestamp = timestamp
		topic := &req.Topics[topicIndex[p.Topic]]
		topic.Partitions = append(topic.Partitions, asked)
	}
	return req
}

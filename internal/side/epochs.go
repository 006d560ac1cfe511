package side

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// An EpochQuery asks where an earlier leader epoch ends in a partition's log.
type EpochQuery struct {
	Epoch int32
	// Current is the epoch that the leader must have now, so that no other log can answer.
	Current int32
}

// EpochEnds asks one broker, in one OffsetForLeaderEpoch request, for the offset after the last
// record that its logs have of each epoch or an earlier one. The offset is negative if the
// leader does not know. A partition is left out on any error. The request needs the Describe
// permission on the topic.
func EpochEnds(ctx context.Context, leader kmsg.Requestor, queries map[Partition]EpochQuery) map[Partition]int64 {
	ends := map[Partition]int64{}
	resp, err := epochsRequest(queries).RequestWith(ctx, leader)
	if err != nil {
		return ends
	}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			name := Partition{Topic: t.Topic, Index: p.Partition}
			query, asked := queries[name]
			switch {
			case !asked || p.ErrorCode != 0:
			case p.LeaderEpoch > query.Epoch: // the answer is about another epoch
				ends[name] = -1
			default:
				ends[name] = p.EndOffset
			}
		}
	}
	return ends
}

func epochsRequest(queries map[Partition]EpochQuery) *kmsg.OffsetForLeaderEpochRequest {
	byTopic := map[string][]kmsg.OffsetForLeaderEpochRequestTopicPartition{}
	for name, query := range queries {
		asked := kmsg.OffsetForLeaderEpochRequestTopicPartition{Partition: name.Index, LeaderEpoch: query.Epoch, CurrentLeaderEpoch: query.Current}
		byTopic[name.Topic] = append(byTopic[name.Topic], asked)
	}
	req := kmsg.NewPtrOffsetForLeaderEpochRequest()
	req.ReplicaID = consumerReplicaID
	for topic, partitions := range byTopic {
		req.Topics = append(req.Topics, kmsg.OffsetForLeaderEpochRequestTopic{Topic: topic, Partitions: partitions})
	}
	return req
}

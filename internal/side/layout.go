package side

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Layout holds the leaders of partitions, by topic name.
type Layout map[string]TopicLayout

// A TopicLayout is one topic's part of a Layout.
type TopicLayout struct {
	ID      [16]byte        // zero if the metadata has none, as before Kafka 2.8
	Leaders map[int32]int32 // broker IDs by partition; negative for one with no leader
	Cause   string          // why the topic cannot be used; empty if it can
}

// Locate asks for the topics' leaders in one Metadata request. It never creates a topic.
func Locate(ctx context.Context, via kmsg.Requestor, topics []string) (Layout, error) {
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{} // nil would ask for all
	for _, name := range topics {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	resp, err := req.RequestWith(ctx, via)
	if err != nil {
		return nil, err
	}
	layout := Layout{}
	for _, t := range resp.Topics {
		if t.Topic == nil {
			continue
		}
		leaders := make(map[int32]int32, len(t.Partitions))
		for _, p := range t.Partitions {
			leaders[p.Partition] = p.Leader
		}
		layout[*t.Topic] = TopicLayout{ID: t.TopicID, Leaders: leaders, Cause: causeOfCode(t.ErrorCode)}
	}
	return layout, nil
}

// Leader returns a partition's leader, or why it has none.
func (l Layout) Leader(p Partition) (broker int32, cause string) {
	topic := l[p.Topic]
	leader, exists := topic.Leaders[p.Index]
	switch {
	case topic.Cause != "":
		return 0, topic.Cause
	case !exists:
		return 0, kerr.UnknownTopicOrPartition.Message
	case leader < 0:
		return 0, kerr.LeaderNotAvailable.Message
	default:
		return leader, ""
	}
}

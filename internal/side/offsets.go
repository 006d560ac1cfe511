package side

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/options"
)

// A Partition names one partition.
type Partition struct {
	Topic string
	Index int32
}

// A Layout says where partitions are.
type Layout map[string]TopicLayout

// A TopicLayout is one topic's part of a Layout.
type TopicLayout struct {
	ID      [16]byte
	Leaders map[int32]int32
	Cause   string // why the topic cannot be used, if it cannot
}

// Locate asks for the topics' leaders. It never creates a topic.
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
		l := TopicLayout{ID: t.TopicID, Leaders: make(map[int32]int32, len(t.Partitions)), Cause: causeOfCode(t.ErrorCode)}
		for _, p := range t.Partitions {
			l.Leaders[p.Partition] = p.Leader
		}
		layout[*t.Topic] = l
	}
	return layout, nil
}

// Leader returns a partition's leader, or why it has none.
func (l Layout) Leader(p Partition) (broker int32, cause string) {
	t := l[p.Topic]
	switch leader, exists := t.Leaders[p.Index]; {
	case t.Cause != "":
		return 0, t.Cause
	case !exists:
		return 0, kerr.UnknownTopicOrPartition.Message
	case leader < 0:
		return 0, kerr.LeaderNotAvailable.Message
	default:
		return leader, ""
	}
}

// An Edge is one of a log's bounds.
type Edge int

// The edges. StableEnd is where a read_committed consumer has to stop.
const (
	Start Edge = iota
	End
	StableEnd
)

// An Offset is a broker's answer for one partition.
type Offset struct {
	Offset int64
	At     time.Time
	Cause  string // why it is unknown, if it is
}

// List asks one broker, in one request, for an edge of partitions that it leads.
// Each of them is in the result.
func List(ctx context.Context, leader kmsg.Requestor, partitions []Partition, edge Edge) map[Partition]Offset {
	req := kmsg.NewPtrListOffsetsRequest()
	if edge == StableEnd {
		req.IsolationLevel = 1
	}
	topics := map[string]int{}
	for _, p := range partitions {
		if _, listed := topics[p.Topic]; !listed {
			topics[p.Topic] = len(req.Topics)
			req.Topics = append(req.Topics, kmsg.ListOffsetsRequestTopic{Topic: p.Topic})
		}
		asked := kmsg.NewListOffsetsRequestTopicPartition()
		asked.Partition = p.Index
		asked.Timestamp = -1
		if edge == Start {
			asked.Timestamp = -2
		}
		t := &req.Topics[topics[p.Topic]]
		t.Partitions = append(t.Partitions, asked)
	}

	resp, err := req.RequestWith(ctx, leader)
	offsets := unanswered(partitions, Offset{Cause: Cause(err)})
	now := time.Now()
	if err != nil {
		return offsets
	}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			if _, asked := offsets[Partition{t.Topic, p.Partition}]; asked && (p.ErrorCode != 0 || p.Offset >= 0) {
				offsets[Partition{t.Topic, p.Partition}] = Offset{p.Offset, now, causeOfCode(p.ErrorCode)}
			}
		}
	}
	return offsets
}

func unanswered[T any](partitions []Partition, missing T) map[Partition]T {
	all := make(map[Partition]T, len(partitions))
	for _, p := range partitions {
		all[p] = missing
	}
	return all
}

// Cause names why a request gave no answer for something: by its error or, if
// there is none, because the broker left it out.
func Cause(err error) string {
	if err == nil {
		return causes.NoResponse
	}
	if errors.Is(err, options.ErrSurprise) {
		return causes.UnreadableOptions
	}
	if cause := causes.Of(err); cause != causes.Timeout {
		return cause
	}
	return causes.NoResponse
}

func causeOfCode(code int16) string {
	if code == 0 {
		return ""
	}
	return causes.OfCode(code)
}

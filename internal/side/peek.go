package side

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/wire"
)

// A broker sends whole batches, so a peek costs at least one for each partition.
const (
	peekPartitionBytes = 64 << 10
	// PeekBytes limits a whole answer.
	PeekBytes = 4 << 20
)

// Peeked are the headers of the batches at an offset.
type Peeked struct {
	wire.Batches
	Sent  int    // bytes, with those of a batch that was cut short
	Cause string // why they are unknown, if they are
}

// Peek fetches, in one request that does not wait, the committed batches at the
// given offsets of partitions that the broker leads. It reads only their headers.
// Each partition is in the result.
//
// Only the first partition is sure to get a batch that is larger than the limits,
// and the others may get none. The order is random, so asking again gets on.
func Peek(ctx context.Context, leader kmsg.Requestor, layout Layout, offsets map[Partition]int64) map[Partition]Peeked {
	spans := make(map[Partition]Span, len(offsets))
	for p, offset := range offsets {
		spans[p] = Span{offset, peekPartitionBytes}
	}
	return PeekSpans(ctx, leader, layout, spans)
}

// A Span is so many bytes of a log, from an offset on.
type Span struct {
	Offset int64
	Bytes  int32
}

// PeekSpans is Peek with a limit of its own for each partition.
func PeekSpans(ctx context.Context, leader kmsg.Requestor, layout Layout, spans map[Partition]Span) map[Partition]Peeked {
	req := kmsg.NewPtrFetchRequest()
	req.MaxBytes = PeekBytes
	req.IsolationLevel = 1
	req.SessionEpoch = -1
	topics := map[string]int{}
	names := map[[16]byte]string{}
	for p, span := range spans {
		if _, listed := topics[p.Topic]; !listed {
			topics[p.Topic] = len(req.Topics)
			names[layout[p.Topic].ID] = p.Topic
			req.Topics = append(req.Topics, kmsg.FetchRequestTopic{Topic: p.Topic, TopicID: layout[p.Topic].ID})
		}
		asked := kmsg.NewFetchRequestTopicPartition()
		asked.Partition = p.Index
		asked.FetchOffset = span.Offset
		asked.PartitionMaxBytes = span.Bytes
		t := &req.Topics[topics[p.Topic]]
		t.Partitions = append(t.Partitions, asked)
	}

	resp, err := req.RequestWith(ctx, leader)
	var missing Peeked // a full answer may leave partitions out
	if err == nil && resp.ErrorCode != 0 {
		missing.Cause = causeOfCode(resp.ErrorCode)
	} else if err != nil || len(resp.Topics) == 0 {
		missing.Cause = Cause(err)
	}
	peeked := unanswered(slices.Collect(maps.Keys(spans)), missing)
	if err != nil {
		return peeked
	}
	for _, t := range resp.Topics {
		if t.Topic == "" {
			t.Topic = names[t.TopicID]
		}
		for i := range t.Partitions {
			p := Partition{t.Topic, t.Partitions[i].Partition}
			if _, asked := peeked[p]; !asked {
				continue
			}
			if batches, ok := wire.Scan(&t.Partitions[i]); ok {
				peeked[p] = Peeked{batches, len(t.Partitions[i].RecordBatches), causeOfCode(t.Partitions[i].ErrorCode)}
			} else {
				peeked[p] = Peeked{Cause: string(wire.Malformed)}
			}
		}
	}
	return peeked
}

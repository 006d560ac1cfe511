package side

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/wire"
)

const (
	// PeekBytes is the limit for a whole response, as fetch.max.bytes is for a consumer.
	PeekBytes = 4 << 20
	// peekPartitionBytes is Peek's limit for each partition.
	peekPartitionBytes = 64 << 10
	// remoteReadMillis is the request's longest wait. A peek asks for no least size, so a
	// broker waits only for a read from remote storage, which the first releases with tiered
	// storage give up after this time.
	remoteReadMillis = 500
	// noFetchSession is the session epoch with which a Fetch creates no session.
	noFetchSession = -1
)

// PeekResult sums up the headers of the record batches at an offset. With no Cause and no
// batches, either there is nothing to read or the response had no room for it.
type PeekResult struct {
	wire.Batches
	Sent  int    // how many bytes of batches came, with those of one that was cut short
	Cause string // why the batches are unknown; empty if they are known
}

// A Span is a number of bytes of a log, from an offset on.
type Span struct {
	Offset int64
	Bytes  int32
}

// Peek fetches the record batches at the given offsets of partitions that one broker
// leads, and reads only their headers. It sends one Fetch request that does not wait for
// records. If end is StableEnd, it sees what a read_committed consumer would. Each partition is in the result.
//
// A broker sends a batch that is larger than the limits only if it is the first in the
// response, so the other partitions may get none. The partitions are in random order, so
// asking again makes progress.
func Peek(ctx context.Context, leader kmsg.Requestor, layout Layout, offsets map[Partition]int64, end Edge) map[Partition]PeekResult {
	spans := make(map[Partition]Span, len(offsets))
	for p, offset := range offsets {
		spans[p] = Span{Offset: offset, Bytes: peekPartitionBytes}
	}
	return PeekSpans(ctx, leader, layout, spans, end)
}

// PeekSpans is like [Peek], but each partition has a limit of its own.
func PeekSpans(ctx context.Context, leader kmsg.Requestor, layout Layout, spans map[Partition]Span, end Edge) map[Partition]PeekResult {
	req := peekRequest(layout, spans)
	if end == StableEnd {
		req.IsolationLevel = readCommitted
	}
	topicNames := map[[16]byte]string{}
	for _, t := range req.Topics {
		topicNames[t.TopicID] = t.Topic
	}

	answer, err := leader.Request(ctx, ByNameWithoutIDs(req))
	resp, _ := answer.(*kmsg.FetchResponse)
	peeked := unanswered(slices.Collect(maps.Keys(spans)), PeekResult{Cause: fetchCause(resp, err)})
	if err != nil {
		return peeked
	}
	for _, t := range resp.Topics {
		if t.Topic == "" { // since version 13, a response has only the topic's ID
			t.Topic = topicNames[t.TopicID]
		}
		for i := range t.Partitions {
			name := Partition{Topic: t.Topic, Index: t.Partitions[i].Partition}
			if _, asked := peeked[name]; asked {
				peeked[name] = readHeaders(&t.Partitions[i])
			}
		}
	}
	return peeked
}

func peekRequest(layout Layout, spans map[Partition]Span) *kmsg.FetchRequest {
	req := kmsg.NewPtrFetchRequest()
	req.MaxBytes = PeekBytes
	req.MaxWaitMillis = remoteReadMillis
	req.SessionEpoch = noFetchSession
	topicIndex := map[string]int{}
	for p, span := range spans {
		if _, listed := topicIndex[p.Topic]; !listed {
			topicIndex[p.Topic] = len(req.Topics)
			req.Topics = append(req.Topics, kmsg.FetchRequestTopic{Topic: p.Topic, TopicID: layout[p.Topic].ID})
		}
		asked := kmsg.NewFetchRequestTopicPartition()
		asked.Partition = p.Index
		asked.FetchOffset = span.Offset
		asked.PartitionMaxBytes = span.Bytes
		topic := &req.Topics[topicIndex[p.Topic]]
		topic.Partitions = append(topic.Partitions, asked)
	}
	return req
}

// fetchCause returns the cause for the partitions that a Fetch response does not have.
func fetchCause(resp *kmsg.FetchResponse, err error) string {
	switch {
	case err != nil:
		return Cause(err)
	case resp.ErrorCode != 0:
		return causeOfCode(resp.ErrorCode)
	case len(resp.Topics) == 0:
		return Cause(nil)
	default:
		return "" // a response that is full may leave partitions out
	}
}

func readHeaders(p *kmsg.FetchResponseTopicPartition) PeekResult {
	batches, ok := wire.Scan(p)
	if !ok {
		return PeekResult{Cause: string(wire.Malformed)}
	}
	return PeekResult{Batches: batches, Sent: len(p.RecordBatches), Cause: causeOfCode(p.ErrorCode)}
}

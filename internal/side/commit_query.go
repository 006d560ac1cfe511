package side

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Commit is what a group has stored for one partition.
type Commit struct {
	Offset   int64 // negative if nothing is committed
	Metadata string
	Cause    string // why the commit is unknown; empty if it is known
}

// A CommitQuery asks for a group's committed offsets in some partitions, with their metadata.
type CommitQuery struct {
	Group      string
	Partitions []Partition
	// Stable sets RequireStable: a commit is unknown while an open transaction may replace it.
	Stable bool
}

// Fetch sends the query as one OffsetFetch request. coordinator is that broker, or a
// *kgo.Client, which finds it. Each of the query's partitions is in the result.
func (q CommitQuery) Fetch(ctx context.Context, coordinator kmsg.Requestor) map[Partition]Commit {
	answer, err := coordinator.Request(ctx, q.request(coordinator))
	resp, ok := answer.(*kmsg.OffsetFetchResponse)
	if err != nil || !ok {
		return unanswered(q.Partitions, Commit{Cause: Cause(err)})
	}
	code := resp.ErrorCode
	if len(resp.Groups) > 0 {
		code = resp.Groups[0].ErrorCode
	}
	if code != 0 {
		return unanswered(q.Partitions, Commit{Cause: causeOfCode(code)})
	}

	commits := unanswered(q.Partitions, Commit{Cause: Cause(nil)})
	record := func(p Partition, offset int64, metadata *string, code int16) {
		if _, asked := commits[p]; asked {
			commits[p] = Commit{Offset: offset, Metadata: orEmpty(metadata), Cause: causeOfCode(code)}
		}
	}
	// A response has either Topics or Groups, depending on its version.
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			record(Partition{Topic: t.Topic, Index: p.Partition}, p.Offset, p.Metadata, p.ErrorCode)
		}
	}
	for _, g := range resp.Groups {
		for _, t := range g.Topics {
			for _, p := range t.Partitions {
				record(Partition{Topic: t.Topic, Index: p.Partition}, p.Offset, p.Metadata, p.ErrorCode)
			}
		}
	}
	return commits
}

// request fills in both the fields for one group and those for several, since the version
// is not known yet.
func (q CommitQuery) request(coordinator kmsg.Requestor) kmsg.Request {
	byTopic := map[string][]int32{}
	for _, p := range q.Partitions {
		byTopic[p.Topic] = append(byTopic[p.Topic], p.Index)
	}
	req := kmsg.NewPtrOffsetFetchRequest()
	req.Group = q.Group
	req.RequireStable = q.Stable
	asked := kmsg.NewOffsetFetchRequestGroup()
	asked.Group = q.Group
	for topic, partitions := range byTopic {
		req.Topics = append(req.Topics, kmsg.OffsetFetchRequestTopic{Topic: topic, Partitions: partitions})
		asked.Topics = append(asked.Topics, kmsg.OffsetFetchRequestGroupTopic{Topic: topic, Partitions: partitions})
	}
	req.Groups = append(req.Groups, asked)
	// A client finds the coordinator and the topics' IDs by itself, but only if the
	// request has kmsg's own type.
	if _, isClient := coordinator.(*kgo.Client); isClient {
		return req
	}
	return namedOffsetFetch{req}
}

// namedOffsetFetch limits a request to the last version that names topics. Later ones
// have only topic IDs.
type namedOffsetFetch struct{ *kmsg.OffsetFetchRequest }

func (namedOffsetFetch) MaxVersion() int16 { return 9 }

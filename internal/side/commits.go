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
	Cause    string // why it is unknown, if it is
}

// DescribeClassic returns a classic group without its commits.
func DescribeClassic(ctx context.Context, coordinator kmsg.Requestor, name string) *Group {
	g := &Group{Name: name, Kind: Classic}
	batch{name: g}.describeClassic(ctx, coordinator)
	return g
}

// A CommitQuery asks for a group's commits with their metadata.
type CommitQuery struct {
	Group      string
	Partitions []Partition
	// Stable makes a commit unknown while a transaction may still replace it.
	Stable bool
}

// Fetch sends the query. Each of its partitions is in the result.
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
	take := func(p Partition, offset int64, metadata *string, code int16) {
		if _, asked := commits[p]; asked {
			commits[p] = Commit{Offset: offset, Metadata: orEmpty(metadata), Cause: causeOfCode(code)}
		}
	}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			take(Partition{t.Topic, p.Partition}, p.Offset, p.Metadata, p.ErrorCode)
		}
	}
	for _, g := range resp.Groups {
		for _, t := range g.Topics {
			for _, p := range t.Partitions {
				take(Partition{t.Topic, p.Partition}, p.Offset, p.Metadata, p.ErrorCode)
			}
		}
	}
	return commits
}

// request fills in the fields for one group and those for many, since the
// version is not known yet.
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
	// A client finds the coordinator and the topics' IDs by itself, but only for
	// a request of kmsg's own type.
	if _, routes := coordinator.(*kgo.Client); routes {
		return req
	}
	return namedOffsetFetch{req}
}

package side

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// batchedOffsetFetch is the first version of OffsetFetch that takes several groups. It
// came with Kafka 3.0.
const batchedOffsetFetch = 8

// fetchCommits fills in all of the groups' Commits. It sends one request, or one for each
// group before Kafka 3.0.
func (pending pendingGroups) fetchCommits(ctx context.Context, coordinator kmsg.Requestor) {
	names := pending.names()
	for i, name := range names {
		answer, err := coordinator.Request(ctx, allCommitsRequest(names[i:]))
		resp, ok := answer.(*kmsg.OffsetFetchResponse)
		if err != nil || !ok {
			pending.failRest(err)
			return
		}
		if resp.Version >= batchedOffsetFetch {
			pending.addBatchedCommits(resp.Groups)
			break
		}
		pending.addCommitsOf(name, resp)
	}
	pending.failRest(nil)
}

// allCommitsRequest asks for all of the groups, or for the first if the broker takes only one.
func allCommitsRequest(groups []string) kmsg.Request {
	req := kmsg.NewPtrOffsetFetchRequest()
	req.Group = groups[0]
	for _, name := range groups {
		asked := kmsg.NewOffsetFetchRequestGroup()
		asked.Group = name
		req.Groups = append(req.Groups, asked)
	}
	return namedOffsetFetch{req}
}

func (pending pendingGroups) addBatchedCommits(answers []kmsg.OffsetFetchResponseGroup) {
	for _, answer := range answers {
		g := pending.answered(answer.Group, answer.ErrorCode)
		if g == nil {
			continue
		}
		for _, t := range answer.Topics {
			for _, p := range t.Partitions {
				g.addCommit(Partition{Topic: t.Topic, Index: p.Partition}, p.Offset, p.ErrorCode)
			}
		}
	}
}

func (pending pendingGroups) addCommitsOf(name string, resp *kmsg.OffsetFetchResponse) {
	g := pending.answered(name, resp.ErrorCode)
	if g == nil {
		return
	}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			g.addCommit(Partition{Topic: t.Topic, Index: p.Partition}, p.Offset, p.ErrorCode)
		}
	}
}

func (g *Group) addCommit(p Partition, offset int64, errorCode int16) {
	if g.Commits == nil {
		g.Commits = map[Partition]Offset{}
	}
	if offset >= 0 || errorCode != 0 {
		g.Commits[p] = Offset{Offset: offset, Cause: causeOfCode(errorCode)}
	}
}

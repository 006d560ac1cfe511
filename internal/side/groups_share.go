package side

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// shareOffsetsWithLag is the first version of DescribeShareGroupOffsets that gives the lag
// (KIP-1226). It came with Kafka 4.2.
const shareOffsetsWithLag = 1

// describeShareGroups describes KIP-932 groups.
func describeShareGroups(ctx context.Context, coordinator kmsg.Requestor, names []string) (map[string]description, error) {
	req := kmsg.NewPtrShareGroupDescribeRequest()
	req.GroupIDs = names
	resp, err := req.RequestWith(ctx, coordinator)
	if err != nil {
		return nil, err
	}
	answers := map[string]description{}
	for _, g := range resp.Groups {
		if g.ErrorCode != 0 {
			answers[g.GroupID] = description{cause: causeOfCode(g.ErrorCode)}
			continue
		}
		d := description{state: g.GroupState}
		for _, m := range g.Members {
			d.members = append(d.members, shareMember(m))
		}
		answers[g.GroupID] = d
	}
	return answers, nil
}

func shareMember(m kmsg.ShareGroupDescribeResponseGroupMember) Member {
	member := Member{ID: m.MemberID, ClientID: m.ClientID, Host: m.ClientHost}
	member.Topics = m.SubscribedTopicNames
	member.SubscriptionKnown = len(member.Topics) > 0
	for _, t := range m.Assignment.TopicPartitions {
		if t.Topic != "" { // a deleted topic has no name
			member.assign(t.Topic, t.Partitions)
		}
	}
	return member
}

// fetchShareOffsets fills in the Commits and ShareLag of share groups, with one request.
func (pending pendingGroups) fetchShareOffsets(ctx context.Context, coordinator kmsg.Requestor) {
	if len(pending) == 0 {
		return
	}
	req := kmsg.NewPtrDescribeShareGroupOffsetsRequest()
	for _, name := range pending.names() {
		req.Groups = append(req.Groups, kmsg.DescribeShareGroupOffsetsRequestGroup{GroupID: name})
	}
	resp, err := req.RequestWith(ctx, coordinator)
	if err != nil {
		pending.failRest(err)
		return
	}
	for _, answer := range resp.Groups {
		if g := pending.answered(answer.GroupID, answer.ErrorCode); g != nil {
			g.addShareOffsets(answer.Topics, resp.Version >= shareOffsetsWithLag)
		}
	}
	pending.failRest(nil)
}

func (g *Group) addShareOffsets(topics []kmsg.DescribeShareGroupOffsetsResponseGroupTopic, withLag bool) {
	for _, t := range topics {
		for _, p := range t.Partitions {
			name := Partition{Topic: t.Topic, Index: p.Partition}
			g.addCommit(name, p.StartOffset, p.ErrorCode)
			// The lag counts from the start offset, and is -1 if the broker does not know it.
			started := p.ErrorCode == 0 && p.StartOffset >= 0
			if !started || !withLag || p.Lag < 0 {
				continue
			}
			if g.ShareLag == nil {
				g.ShareLag = map[Partition]int64{}
			}
			g.ShareLag[name] = p.Lag
		}
	}
}

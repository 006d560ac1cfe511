package side

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/wire"
)

// DescribeClassic returns the state and members of a classic group, without its commits.
// Any failure is its Cause, and a group of another kind is not found.
func DescribeClassic(ctx context.Context, coordinator kmsg.Requestor, name string) *Group {
	answers, err := describeClassicGroups(ctx, coordinator, []string{name})
	answer, answered := answers[name]
	if !answered {
		answer.cause = Cause(err)
	}
	return &Group{
		Name:    name,
		Kind:    cmp.Or(answer.otherKind, Classic),
		State:   answer.state,
		Members: answer.members,
		Cause:   cmp.Or(answer.cause, answer.membersCause),
	}
}

func describeClassicGroups(ctx context.Context, coordinator kmsg.Requestor, names []string) (map[string]description, error) {
	req := kmsg.NewPtrDescribeGroupsRequest()
	req.Groups = names
	resp, err := req.RequestWith(ctx, coordinator)
	if err != nil {
		return nil, err
	}
	answers := map[string]description{}
	for _, g := range resp.Groups {
		answers[g.Group] = classicDescription(g)
	}
	return answers, nil
}

func classicDescription(g kmsg.DescribeGroupsResponseGroup) description {
	if g.ErrorCode != 0 {
		return description{cause: causeOfCode(g.ErrorCode)}
	}
	if g.State == "Dead" { // a group that does not exist, before Kafka 4.0
		return description{cause: notFound}
	}
	d := description{state: g.State}
	if kind := kindOf(Classic, g.ProtocolType); kind != Classic {
		d.otherKind = kind
		return d
	}
	d.balancer = g.Protocol
	for _, m := range g.Members {
		member := Member{ID: m.MemberID, InstanceID: orEmpty(m.InstanceID), ClientID: m.ClientID, Host: m.ClientHost}
		member.Topics, member.SubscriptionKnown = subscribedTopics(m.ProtocolMetadata)
		var assignment kmsg.ConsumerMemberAssignment
		if len(m.MemberAssignment) > 0 { // it is empty during a rebalance
			if err := assignment.ReadFrom(m.MemberAssignment); err != nil {
				d.membersCause = string(wire.Malformed)
			}
		}
		for _, t := range assignment.Topics {
			member.assign(t.Topic, t.Partitions)
		}
		d.members = append(d.members, member)
	}
	return d
}

// subscribedTopics reads a member's join metadata, which is empty during a rebalance. Every
// version begins with the topics. The rest is not read, since some clients leave out
// fields that their version should have.
func subscribedTopics(metadata []byte) (topics []string, known bool) {
	r := kbin.Reader{Src: metadata}
	version := r.Int16()
	count := r.Int32()
	for i := int32(0); i < count && r.Ok(); i++ {
		topic := r.String()
		if topic == "" { // no topic has this name, so these bytes are something else
			return nil, false
		}
		topics = append(topics, topic)
	}
	if !r.Ok() || version < 0 || count < 0 {
		return nil, false
	}
	return topics, true
}

package side

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/wire"
)

// DescribeClassic returns the state and members of a classic group, without its commits.
func DescribeClassic(ctx context.Context, coordinator kmsg.Requestor, name string) *Group {
	g := &Group{Name: name, Kind: Classic}
	pendingGroups{name: g}.describeClassic(ctx, coordinator)
	return g
}

// describeClassic fills in the groups' Kind, State and Members with DescribeGroups.
func (pending pendingGroups) describeClassic(ctx context.Context, coordinator kmsg.Requestor) {
	if len(pending) == 0 {
		return
	}
	req := kmsg.NewPtrDescribeGroupsRequest()
	req.Groups = pending.names()
	resp, err := req.RequestWith(ctx, coordinator)
	if err != nil {
		pending.failRest(err)
		return
	}
	for _, answer := range resp.Groups {
		errorCode := answer.ErrorCode
		if errorCode == 0 && answer.State == "Dead" { // a group that does not exist, before Kafka 4.0
			errorCode = kerr.GroupIDNotFound.Code
		}
		g := pending.answered(answer.Group, errorCode)
		if g == nil {
			continue
		}
		g.Kind = kindOf(Classic, answer.ProtocolType)
		g.State = answer.State
		if g.Consumes() {
			g.addClassicMembers(answer.Members)
		}
	}
	pending.failRest(nil)
}

func (g *Group) addClassicMembers(members []kmsg.DescribeGroupsResponseGroupMember) {
	for _, m := range members {
		member := Member{ID: m.MemberID, InstanceID: orEmpty(m.InstanceID), ClientID: m.ClientID, Host: m.ClientHost}
		var assignment kmsg.ConsumerMemberAssignment
		if len(m.MemberAssignment) > 0 { // it is empty during a rebalance
			if err := assignment.ReadFrom(m.MemberAssignment); err != nil {
				g.Cause = string(wire.Malformed)
			}
		}
		for _, t := range assignment.Topics {
			member.assign(t.Topic, t.Partitions)
		}
		g.Members = append(g.Members, member)
	}
}

// describeConsumer fills in the Kind, State and Members of KIP-848 groups with
// ConsumerGroupDescribe. It leaves any other group for describeClassic, without a Cause.
func (pending pendingGroups) describeConsumer(ctx context.Context, coordinator kmsg.Requestor) {
	if len(pending) == 0 {
		return
	}
	req := kmsg.NewPtrConsumerGroupDescribeRequest()
	req.Groups = pending.names()
	resp, err := req.RequestWith(ctx, coordinator)
	if err != nil {
		for name, g := range pending {
			if g.Kind == "" { // the broker may be too old to know the request
				delete(pending, name)
			}
		}
		pending.failRest(err)
		return
	}

	topicNames, namesErr := lookUpTopicNames(ctx, coordinator, resp.Groups)
	for _, answer := range resp.Groups {
		notKIP848 := answer.ErrorCode == kerr.GroupIDNotFound.Code || answer.ErrorCode == kerr.UnsupportedVersion.Code
		if notKIP848 {
			if g := pending.answered(answer.Group, 0); g != nil {
				g.Kind = Classic
			}
			continue
		}
		g := pending.answered(answer.Group, answer.ErrorCode)
		if g == nil {
			continue
		}
		g.Kind = Consumer
		g.State = answer.State
		allNamed := g.addConsumerMembers(answer.Members, topicNames)
		if !allNamed && namesErr != nil {
			g.Cause = Cause(namesErr)
		}
	}
	pending.failRest(nil)
}

// addConsumerMembers leaves out the assigned topics that have no name, and reports whether
// all had one.
func (g *Group) addConsumerMembers(members []kmsg.ConsumerGroupDescribeResponseGroupMember, topicNames map[[16]byte]string) (allNamed bool) {
	allNamed = true
	for _, m := range members {
		member := Member{ID: m.MemberID, InstanceID: orEmpty(m.InstanceID), ClientID: m.ClientID, Host: m.ClientHost}
		for _, t := range m.Assignment.TopicPartitions {
			topic := cmp.Or(t.Topic, topicNames[t.TopicID])
			if topic == "" {
				allNamed = false
				continue
			}
			member.assign(topic, t.Partitions)
		}
		g.Members = append(g.Members, member)
	}
	return allNamed
}

// lookUpTopicNames returns the names of the assigned topics that came with only an ID.
// Kafka sends their names too, but kfake does not. A deleted topic's name is empty.
func lookUpTopicNames(ctx context.Context, via kmsg.Requestor, groups []kmsg.ConsumerGroupDescribeResponseGroup) (map[[16]byte]string, error) {
	names := map[[16]byte]string{}
	req := kmsg.NewPtrMetadataRequest()
	for _, g := range groups {
		for _, m := range g.Members {
			for _, t := range m.Assignment.TopicPartitions {
				if _, asked := names[t.TopicID]; !asked && t.Topic == "" {
					names[t.TopicID] = ""
					req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{TopicID: t.TopicID})
				}
			}
		}
	}
	if len(names) == 0 {
		return names, nil
	}
	resp, err := req.RequestWith(ctx, via)
	if err != nil {
		return nil, err
	}
	for _, t := range resp.Topics {
		names[t.TopicID] = orEmpty(t.Topic)
	}
	return names, nil
}

func (m *Member) assign(topic string, partitions []int32) {
	for _, index := range partitions {
		m.Partitions = append(m.Partitions, Partition{Topic: topic, Index: index})
	}
}

// orEmpty reads one of the protocol's nullable strings.
func orEmpty(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}

package side

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// describeConsumerGroups describes KIP-848 groups.
func describeConsumerGroups(ctx context.Context, coordinator kmsg.Requestor, names []string) (map[string]description, error) {
	req := kmsg.NewPtrConsumerGroupDescribeRequest()
	req.Groups = names
	resp, err := req.RequestWith(ctx, coordinator)
	if err != nil {
		return nil, err
	}
	topicNames, namesErr := lookUpTopicNames(ctx, coordinator, resp.Groups)
	answers := map[string]description{}
	for _, g := range resp.Groups {
		if g.ErrorCode != 0 {
			answers[g.Group] = description{cause: causeOfCode(g.ErrorCode)}
			continue
		}
		members, allNamed := consumerMembers(g.Members, topicNames)
		d := description{state: g.State, balancer: g.AssignorName, members: members}
		if !allNamed && namesErr != nil {
			d.membersCause = Cause(namesErr)
		}
		answers[g.Group] = d
	}
	return answers, nil
}

// consumerMembers leaves out the assigned topics that have no name, and reports whether
// all had one.
func consumerMembers(described []kmsg.ConsumerGroupDescribeResponseGroupMember, topicNames map[[16]byte]string) (members []Member, allNamed bool) {
	allNamed = true
	for _, m := range described {
		member := Member{ID: m.MemberID, InstanceID: orEmpty(m.InstanceID), ClientID: m.ClientID, Host: m.ClientHost}
		member.Topics = m.SubscribedTopics
		member.Pattern = orEmpty(m.SubscribedTopicRegex)
		// A member has to subscribe to something, so an answer with neither has left it out.
		member.SubscriptionKnown = member.Pattern == "" && len(member.Topics) > 0
		for _, t := range m.Assignment.TopicPartitions {
			topic := cmp.Or(t.Topic, topicNames[t.TopicID])
			if topic == "" {
				allNamed = false
				continue
			}
			member.assign(topic, t.Partitions)
		}
		members = append(members, member)
	}
	return members, allNamed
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

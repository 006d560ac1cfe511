package side_test

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/side"
)

func classicAnswer(groups ...kmsg.DescribeGroupsResponseGroup) *kmsg.DescribeGroupsResponse {
	return &kmsg.DescribeGroupsResponse{Groups: groups}
}

func TestDescribeClassic(t *testing.T) {
	type answer = kmsg.DescribeGroupsResponseGroup
	withAssignment := func(assignment []byte) []kmsg.DescribeGroupsResponseGroupMember {
		return []kmsg.DescribeGroupsResponseGroupMember{{MemberID: "a", MemberAssignment: assignment}}
	}
	assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: "orders", Partitions: []int32{2}}}}
	for name, c := range map[string]struct {
		answer answer
		want   side.Group
	}{
		"an assignment": {
			answer{State: "Stable", Members: withAssignment(assignment.AppendTo(nil))},
			side.Group{Kind: "classic", State: "Stable", Members: []side.Member{{ID: "a", Partitions: []side.Partition{orders(2)}}}},
		},
		"no assignment yet": {
			answer{State: "PreparingRebalance", Members: withAssignment(nil)},
			side.Group{Kind: "classic", State: "PreparingRebalance", Members: []side.Member{{ID: "a"}}},
		},
		"a malformed assignment": {
			answer{State: "Stable", Members: withAssignment([]byte{1})},
			side.Group{Kind: "classic", State: "Stable", Members: []side.Member{{ID: "a"}}, Cause: "malformed_frame"},
		},
		"another protocol": {
			answer{State: "Stable", ProtocolType: "connect", Members: withAssignment([]byte{1})},
			side.Group{Kind: "connect", State: "Stable"},
		},
		"dead":     {answer{State: "Dead"}, side.Group{Kind: "classic", Cause: "GROUP_ID_NOT_FOUND"}},
		"an error": {answer{ErrorCode: kerr.NotCoordinator.Code}, side.Group{Kind: "classic", Cause: "NOT_COORDINATOR"}},
	} {
		c.answer.Group = "billing"
		c.want.Name = "billing"
		assert.Equal(t, &c.want, side.DescribeClassic(t.Context(), answering(classicAnswer(c.answer)), "billing"), name)
	}

	ofAnother := answering(classicAnswer(answer{Group: "audit", State: "Stable"}))
	assert.Equal(t, "no_response", side.DescribeClassic(t.Context(), ofAnother, "billing").Cause)
	assert.Equal(t, "connection_closed", side.DescribeClassic(t.Context(), failing(io.EOF), "billing").Cause)
}

func TestDescribeKIP848Group(t *testing.T) {
	topicID := [16]byte{1}
	withError := func(err *kerr.Error) kmsg.Response {
		return &kmsg.ConsumerGroupDescribeResponse{Groups: []kmsg.ConsumerGroupDescribeResponseGroup{{Group: "billing", ErrorCode: err.Code}}}
	}
	assigned := func(topic string) kmsg.Response {
		member := kmsg.ConsumerGroupDescribeResponseGroupMember{MemberID: "a"}
		member.Assignment.TopicPartitions = []kmsg.AssignmentTopicPartition{{TopicID: topicID, Topic: topic, Partitions: []int32{2}}}
		group := kmsg.ConsumerGroupDescribeResponseGroup{Group: "billing", Members: []kmsg.ConsumerGroupDescribeResponseGroupMember{member}}
		return &kmsg.ConsumerGroupDescribeResponse{Groups: []kmsg.ConsumerGroupDescribeResponseGroup{group}}
	}
	metadata := func(topic *string) kmsg.Response {
		return &kmsg.MetadataResponse{Topics: []kmsg.MetadataResponseTopic{{TopicID: topicID, Topic: topic}}}
	}
	classic := classicAnswer(kmsg.DescribeGroupsResponseGroup{Group: "billing"})
	withPartition := []side.Member{{ID: "a", Partitions: []side.Partition{orders(2)}}}
	withNone := []side.Member{{ID: "a"}}

	for name, c := range map[string]struct {
		responses []kmsg.Response // any other request fails
		want      side.Group
	}{
		"a topic with its name":    {[]kmsg.Response{assigned("orders")}, side.Group{Kind: "consumer", Members: withPartition}},
		"a topic with only its ID": {[]kmsg.Response{assigned(""), metadata(new("orders"))}, side.Group{Kind: "consumer", Members: withPartition}},
		"a deleted topic":          {[]kmsg.Response{assigned(""), metadata(nil)}, side.Group{Kind: "consumer", Members: withNone}},
		"no metadata":              {[]kmsg.Response{assigned("")}, side.Group{Kind: "consumer", MembersCause: "client_error"}},
		"now a classic group":      {[]kmsg.Response{withError(kerr.GroupIDNotFound), classic}, side.Group{Kind: "classic"}},
		"the protocol is disabled": {[]kmsg.Response{withError(kerr.UnsupportedVersion), classic}, side.Group{Kind: "classic"}},
		"an error":                 {[]kmsg.Response{withError(kerr.NotCoordinator)}, side.Group{Kind: "consumer", Cause: "NOT_COORDINATOR"}},
		"left out":                 {[]kmsg.Response{new(kmsg.ConsumerGroupDescribeResponse)}, side.Group{Kind: "consumer", Cause: "no_response"}},
		"the request fails":        {[]kmsg.Response{classic}, side.Group{Kind: "consumer", Cause: "client_error"}},
	} {
		noCommits := &kmsg.OffsetFetchResponse{Version: 8, Groups: []kmsg.OffsetFetchResponseGroup{{Group: "billing"}}}
		g := &side.Group{Name: "billing", Kind: side.Consumer}
		side.ReadGroups(t.Context(), answering(append(c.responses, noCommits)...), []*side.Group{g})
		c.want.Name = "billing"
		assert.Equal(t, &c.want, g, name)
	}
}

package side_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/side"
)

// readDescribed reads billing from a broker that gives the responses and one commit.
func readDescribed(t *testing.T, kind string, responses ...kmsg.Response) *side.Group {
	return readBilling(t, answering(append(responses, billingCommits(true)...)...), kind)
}

func classicWith(members ...kmsg.DescribeGroupsResponseGroupMember) kmsg.Response {
	return classicAnswer(kmsg.DescribeGroupsResponseGroup{Group: "billing", State: "Stable", Members: members})
}

func TestClassicSubscriptions(t *testing.T) {
	topics := []string{"orders", "refunds"}
	joinedAt := func(version int16) []byte {
		metadata := kmsg.ConsumerMemberMetadata{Version: version, Topics: topics}
		return metadata.AppendTo(nil)
	}
	for name, c := range map[string]struct {
		metadata []byte
		want     []string
	}{
		"version 0":                    {joinedAt(0), topics},
		"version 3":                    {joinedAt(3), topics},
		"a future version":             {append(joinedAt(9), 1, 2, 3), topics},
		"version 1 without its fields": {append([]byte{0, 1}, joinedAt(0)[2:]...), topics},
		"empty":                        {},
		"cut short":                    {metadata: joinedAt(0)[:17]},
		"a negative version":           {metadata: joinedAt(-1)},
		"a negative count":             {metadata: []byte{0, 0, 0xff, 0xff, 0xff, 0xff}},
		"a huge count":                 {metadata: []byte{0, 0, 0x7f, 0xff, 0xff, 0xff, 0, 0}},
		"JSON":                         {metadata: []byte(`{"topics":["orders"]}`)},
	} {
		g := readDescribed(t, side.Classic, classicWith(kmsg.DescribeGroupsResponseGroupMember{ProtocolMetadata: c.metadata}))
		assert.Equal(t, []side.Member{{Topics: c.want, SubscriptionKnown: c.want != nil}}, g.Members, name)
		assert.Empty(t, g.Cause+g.MembersCause, name)
	}
}

func TestAMalformedAssignmentSparesTheCommits(t *testing.T) {
	g := readDescribed(t, side.Classic, classicWith(
		kmsg.DescribeGroupsResponseGroupMember{MemberID: "a", MemberAssignment: []byte{1}},
		kmsg.DescribeGroupsResponseGroupMember{MemberID: "b"},
	))
	assert.Equal(t, &side.Group{Name: "billing", Kind: side.Classic, State: "Stable", MembersCause: "malformed_frame", Commits: committed7}, g)
}

func TestKIP848Subscriptions(t *testing.T) {
	topics := []string{"orders"}
	g := readDescribed(t, side.Consumer, &kmsg.ConsumerGroupDescribeResponse{Groups: []kmsg.ConsumerGroupDescribeResponseGroup{{
		Group: "billing",
		Members: []kmsg.ConsumerGroupDescribeResponseGroupMember{
			{SubscribedTopics: topics},
			{SubscribedTopics: topics, SubscribedTopicRegex: new("")},
			{SubscribedTopics: topics, SubscribedTopicRegex: new("re.*")},
			{},
		},
	}}})
	assert.Equal(t, []side.Member{
		{Topics: topics, SubscriptionKnown: true},
		{Topics: topics, SubscriptionKnown: true},
		{Topics: topics, Pattern: "re.*"},
		{},
	}, g.Members)
}

func TestStreamsTasksBecomePartitions(t *testing.T) {
	topology := &kmsg.StreamsGroupDescribeResponseGroupTopology{
		Epoch: 2,
		Subtopologies: []kmsg.StreamsGroupDescribeResponseGroupTopologySubtopology{
			{SubtopologyID: "merge", SourceTopics: []string{"orders", "refunds"}, RepartitionSinkTopics: []string{"shuffle"}},
			{SubtopologyID: "count", RepartitionSourceTopics: []kmsg.TopicInfo{{Topic: "shuffle"}}, StateChangelogTopics: []kmsg.TopicInfo{{Topic: "log"}}},
		},
	}
	running := func(epoch int32, subtopology string) kmsg.Response {
		member := kmsg.StreamsGroupDescribeResponseGroupMember{TopologyEpoch: epoch}
		member.Assignment.ActiveTasks = []kmsg.TaskIDs{{SubtopologyID: subtopology, Partitions: []int32{1}}}
		member.Assignment.StandbyTasks = []kmsg.TaskIDs{{SubtopologyID: "count", Partitions: []int32{0}}}
		return &kmsg.StreamsGroupDescribeResponse{Groups: []kmsg.StreamsGroupDescribeResponseGroup{{
			Group: "billing", Topology: topology, Members: []kmsg.StreamsGroupDescribeResponseGroupMember{member},
		}}}
	}
	metadata := &kmsg.MetadataResponse{Topics: []kmsg.MetadataResponseTopic{
		{Topic: new("orders"), Partitions: []kmsg.MetadataResponseTopicPartition{{Partition: 0}, {Partition: 1}}},
		{Topic: new("refunds"), Partitions: []kmsg.MetadataResponseTopicPartition{{Partition: 0}}},
	}}
	topics := []string{"orders", "refunds", "shuffle"}
	shuffle := []side.Partition{{Topic: "shuffle", Index: 1}}

	for name, c := range map[string]struct {
		responses    []kmsg.Response
		members      []side.Member
		membersCause string
	}{
		"a repartition topic": {
			[]kmsg.Response{running(2, "count"), metadata}, []side.Member{{Partitions: shuffle, Topics: topics, SubscriptionKnown: true}}, "",
		},
		"a topic with fewer partitions than tasks": {
			[]kmsg.Response{running(2, "merge"), metadata}, []side.Member{{Partitions: []side.Partition{orders(1)}, Topics: topics, SubscriptionKnown: true}}, "",
		},
		"an older topology":      {[]kmsg.Response{running(1, "count"), metadata}, []side.Member{{Partitions: shuffle}}, ""},
		"an unknown subtopology": {[]kmsg.Response{running(2, "other"), metadata}, nil, "malformed_frame"},
		"no metadata":            {[]kmsg.Response{running(2, "merge")}, nil, "client_error"},
	} {
		want := &side.Group{Name: "billing", Kind: side.Streams, Members: c.members, MembersCause: c.membersCause, Commits: committed7}
		assert.Equal(t, want, readDescribed(t, side.Streams, c.responses...), name)
	}

	topology = nil
	assert.Equal(t, "malformed_frame", readDescribed(t, side.Streams, running(2, "count")).MembersCause)
}

func TestShareOffsets(t *testing.T) {
	described := &kmsg.ShareGroupDescribeResponse{Groups: []kmsg.ShareGroupDescribeResponseGroup{{GroupID: "billing"}}}
	offsets := &kmsg.DescribeShareGroupOffsetsResponse{Version: 1, Groups: []kmsg.DescribeShareGroupOffsetsResponseGroup{{
		GroupID: "billing",
		Topics: []kmsg.DescribeShareGroupOffsetsResponseGroupTopic{{
			Topic: "orders",
			Partitions: []kmsg.DescribeShareGroupOffsetsResponseGroupTopicPartition{
				{Partition: 0, StartOffset: 7, Lag: 3},
				{Partition: 1, StartOffset: 7, Lag: -1},
				{Partition: 2, StartOffset: -1, Lag: -1},
				{Partition: 3, ErrorCode: kerr.NotLeaderForPartition.Code},
			},
		}},
	}}}
	commits := map[side.Partition]side.Offset{orders(0): {Offset: 7}, orders(1): {Offset: 7}, orders(3): {Cause: "NOT_LEADER_FOR_PARTITION"}}
	g := readDescribed(t, side.Share, described, offsets)
	require.Equal(t, commits, g.Commits)
	assert.Equal(t, map[side.Partition]int64{orders(0): 3}, g.ShareLag)

	offsets.Version = 0
	g = readDescribed(t, side.Share, described, offsets)
	assert.Equal(t, commits, g.Commits)
	assert.Empty(t, g.ShareLag)

	offsets.Groups[0].ErrorCode = kerr.NotCoordinator.Code
	assert.Equal(t, "NOT_COORDINATOR", readDescribed(t, side.Share, described, offsets).Cause)
	offsets.Groups = nil
	assert.Equal(t, "no_response", readDescribed(t, side.Share, described, offsets).Cause)
}

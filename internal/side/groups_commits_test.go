package side_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/side"
)

// readCommits reads classic groups from a broker that describes them all, and answers
// OffsetFetch with the responses, if there are any.
func readCommits(t *testing.T, names []string, responses ...kmsg.Response) []*side.Group {
	var groups []*side.Group
	described := classicAnswer()
	for _, name := range names {
		groups = append(groups, &side.Group{Name: name, Kind: side.Classic})
		described.Groups = append(described.Groups, kmsg.DescribeGroupsResponseGroup{Group: name})
	}
	side.ReadGroups(t.Context(), answering(append(responses, described)...), groups)
	return groups
}

func TestCommitsFailByGroupAndByPartition(t *testing.T) {
	groups := readCommits(t, []string{"billing", "denied", "left out"}, &kmsg.OffsetFetchResponse{
		Version: 8,
		Groups: []kmsg.OffsetFetchResponseGroup{
			{Group: "billing", Topics: []kmsg.OffsetFetchResponseGroupTopic{{
				Topic: "orders",
				Partitions: []kmsg.OffsetFetchResponseGroupTopicPartition{
					{Partition: 0, Offset: 7},
					{Partition: 1, Offset: -1},
					{Partition: 2, Offset: -1, ErrorCode: kerr.UnstableOffsetCommit.Code},
				},
			}}},
			{Group: "denied", ErrorCode: kerr.GroupAuthorizationFailed.Code},
			{Group: "not asked for"},
		},
	})
	assert.Empty(t, groups[0].Cause)
	assert.Equal(t, map[side.Partition]side.Offset{
		orders(0): {Offset: 7},
		orders(2): {Offset: -1, Cause: "UNSTABLE_OFFSET_COMMIT"},
	}, groups[0].Commits)
	assert.Equal(t, "GROUP_AUTHORIZATION_FAILED", groups[1].Cause)
	assert.Equal(t, "no_response", groups[2].Cause)
}

func TestCommitsFailForAllGroups(t *testing.T) {
	names := []string{"audit", "billing"}
	for _, g := range readCommits(t, names) {
		assert.Equal(t, "client_error", g.Cause)
	}
	for _, g := range readCommits(t, names, &kmsg.OffsetFetchResponse{Version: 7, ErrorCode: kerr.NotCoordinator.Code}) {
		assert.Equal(t, "NOT_COORDINATOR", g.Cause)
	}
}

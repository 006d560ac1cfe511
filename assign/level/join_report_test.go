package level

import (
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/assign"
	"example.com/kmon/assign/internal/group"
)

func TestTheTextOfAReport(t *testing.T) {
	written := joinReport{
		Version:     joinReportVersion,
		Uncommitted: true,
		pauses:      pauses{Topics: []string{"a"}, Partitions: map[string][]int32{"b": {0, 2}}},
	}
	const text = `{"kmon_level":1,"uncommitted":true,"paused_topics":["a"],"paused_partitions":{"b":[0,2]}}`
	assert.JSONEq(t, text, string(written.encode()))
	assert.Equal(t, written, decodeJoinReport([]byte(text)))
	assert.True(t, decodeJoinReport([]byte(`{"kmon_level":1,"later":"field"}`)).wasSent())

	for _, data := range []string{"", "\x00\x01", "null", "{}", `{"kmon_level":2,"uncommitted":true}`, `{"kmon_level":1,"paused_topics":7}`} {
		assert.Zero(t, decodeJoinReport([]byte(data)), "%q", data)
	}
}

// Fair reads joins just as the Balancers from before reports do, and writes the
// same metadata and assignments.
func TestMembersWithAndWithoutReportsShareAGroup(t *testing.T) {
	// Topic a, no user data, partitions 0 to 3 of a, generation 7 and no rack.
	withoutReport, err := hex.DecodeString("0003" + "00000001000161" + "ffffffff" +
		"00000001000161" + "0000000400000000000000010000000200000003" + "00000007" + "ffff")
	require.NoError(t, err)
	topics := []string{"a"}
	require.Equal(t, withoutReport, assign.Fair().JoinGroupMetadata(topics, map[string][]int32{"a": {0, 1, 2, 3}}, 7))
	userData := joinReport{Version: joinReportVersion}.encode()
	members := []kmsg.JoinGroupResponseMember{
		{MemberID: "new", ProtocolMetadata: group.JoinMetadataWith(userData, topics, map[string][]int32{"a": {4}}, 7)},
		{MemberID: "old", ProtocolMetadata: withoutReport},
	}
	lv, err := New()
	require.NoError(t, err)

	for name, leader := range map[string]kgo.GroupBalancer{"an old leader": assign.Fair(), "a new leader": lv} {
		t.Run(name, func(t *testing.T) {
			round, _, err := leader.MemberBalancer(members)
			require.NoError(t, err)
			plan, err := round.(kgo.GroupMemberBalancerOrError).BalanceOrError(map[string]int32{"a": 6})
			require.NoError(t, err)

			got := map[string][]int32{}
			for _, encoded := range plan.IntoSyncAssignment() {
				var assignment kmsg.ConsumerMemberAssignment
				require.NoError(t, assignment.ReadFrom(encoded.MemberAssignment))
				assert.Nil(t, assignment.UserData, "it would prevent an upgrade to KIP-848")
				got[encoded.MemberID] = assignment.Topics[0].Partitions
			}
			assert.Equal(t, map[string][]int32{"old": {0, 1, 2}, "new": {4, 5}}, got)
		})
	}
	assert.Equal(t, []joinReport{{Version: joinReportVersion}, {}}, lv.leadership.joined.reports)
}

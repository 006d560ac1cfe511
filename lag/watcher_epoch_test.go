//go:build synctests

package lag_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/lag"
)

// endOldEpochAt makes the leader say that its log has records of the last leader only up to an offset.
func (f *fixture) endOldEpochAt(end int64) {
	f.Kfake().ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		asked := req.(*kmsg.OffsetForLeaderEpochRequest).Topics[0].Partitions[0]
		resp := req.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		partitions := []kmsg.OffsetForLeaderEpochResponseTopicPartition{{LeaderEpoch: asked.LeaderEpoch, EndOffset: end}}
		resp.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{{Topic: "orders", Partitions: partitions}}
		return resp, nil, true
	})
}

// watchTwoGroups starts to watch two groups that have read the 100 records of a partition.
func (f *fixture) watchTwoGroups() {
	f.produce(0, 100)
	f.commit("billing", 100)
	f.commit("mail", 100)
	f.startWatcher()
}

func TestATruncationIsReportedThoughTheLogHasGrownBack(t *testing.T) {
	withCluster(t, 1, func(t *testing.T, f *fixture) {
		f.watchTwoGroups()
		f.MoveLeaders()
		f.endOldEpochAt(80)
		f.produce(0, 30)
		require.NoError(t, f.Sample(t.Context()))

		for _, group := range []string{"billing", "mail"} {
			p := f.group(group).Partitions[0]
			require.Equal(t, new(int64(130)), p.End, "no sample has shown a fall")
			require.Len(t, p.Jumps, 1, group)
			assert.Equal(t, lag.Jump{Cause: "log_end_fell", From: 100, To: 80, Since: p.Jumps[0].Since}, p.Jumps[0])
		}
		time.Sleep(6 * time.Minute)
		assert.Empty(t, f.billing().Jumps)
	})
}

func TestACleanElectionCostsOneRequestAndIsNoTruncation(t *testing.T) {
	for name, afterwards := range map[string]func(*fixture){
		"an idle log": func(*fixture) {},
		"a busy log":  func(f *fixture) { f.produce(0, 30) },
		"an emptied log": func(f *fixture) {
			f.AdvanceRetention("orders", 0, 100)
		},
		"two elections": func(f *fixture) {
			f.produce(0, 30)
			f.MoveLeaders()
			f.produce(0, 30)
		},
	} {
		t.Run(name, func(t *testing.T) {
			withCluster(t, 1, func(t *testing.T, f *fixture) {
				f.watchTwoGroups()
				requests := f.countRequests()
				time.Sleep(time.Minute)
				require.Zero(t, requests()["OffsetForLeaderEpoch"])

				f.MoveLeaders()
				afterwards(f)
				time.Sleep(time.Minute)
				assert.Equal(t, 1, requests()["OffsetForLeaderEpoch"])
				assert.Empty(t, f.billing().Jumps)
			})
		})
	}
}

func TestARefusedCheckForTruncationIsRepeatedForAWhile(t *testing.T) {
	withCluster(t, 1, func(t *testing.T, f *fixture) {
		f.watchTwoGroups()
		requests := f.countRequests()
		refused := f.FailRequests(kmsg.OffsetForLeaderEpoch, kerr.UnknownLeaderEpoch)
		f.MoveLeaders()
		time.Sleep(6 * time.Minute)
		asked := requests()["OffsetForLeaderEpoch"]
		require.Greater(t, asked, 1)
		time.Sleep(time.Minute)
		require.Equal(t, asked, requests()["OffsetForLeaderEpoch"])
		f.requireBilling(lag.OK, "", 0)

		f.MoveLeaders()
		time.Sleep(time.Minute)
		require.Empty(t, f.billing().Jumps)
		refused.Undo()
		f.endOldEpochAt(80)
		time.Sleep(time.Minute)
		assert.Len(t, f.billing().Jumps, 1)
	})
}

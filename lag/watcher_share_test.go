//go:build synctests

package lag_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/lag"
)

func (f *fixture) joinShareGroup() *kgo.Client {
	f.Kfake().SetGroupConfigs("billing", map[string]string{"share.auto.offset.reset": "earliest"})
	return f.client(kgo.ShareGroup("billing"), kgo.ConsumeTopics("orders"))
}

func TestAWatchedShareGroupHasLagAndAStatus(t *testing.T) {
	withCluster(t, 1, func(t *testing.T, f *fixture) {
		members := []*kgo.Client{f.joinShareGroup(), f.joinShareGroup()}
		for _, member := range members {
			workload.Poll(t, member)
		}
		f.produce(0, 10)
		time.Sleep(time.Minute)
		f.startWatcher()
		f.requireBilling(lag.OK, "", 0)
		g := f.group("billing")
		require.Equal(t, "share", g.Kind)
		require.Empty(t, f.billing().Owner)
		require.Len(t, g.Members, 2)
		for _, m := range g.Members {
			require.Equal(t, map[string][]int32{"orders": {0}}, m.Partitions)
		}

		for _, member := range members {
			member.Close()
		}
		f.produce(0, 30)
		time.Sleep(6 * time.Minute)
		f.requireBilling(lag.Stopped, "no_members", 30)
		f.RequireMetric(metrics.GroupLag.Name, 30)
	})
}

// Kafka's start offset trails the acknowledgements, unlike kfake's.
func TestAWatchedShareGroupGoesByItsLagAndNotItsStartOffset(t *testing.T) {
	withCluster(t, 1, func(t *testing.T, f *fixture) {
		workload.Poll(t, f.joinShareGroup())
		f.produce(0, 20)
		var left atomic.Int64
		f.Kfake().ControlKey(kmsg.DescribeShareGroupOffsets.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
			f.Kfake().KeepControl()
			partition := kmsg.DescribeShareGroupOffsetsResponseGroupTopicPartition{StartOffset: 13, Lag: left.Load()}
			topic := kmsg.DescribeShareGroupOffsetsResponseGroupTopic{Topic: "orders"}
			topic.Partitions = append(topic.Partitions, partition)
			resp := req.ResponseKind().(*kmsg.DescribeShareGroupOffsetsResponse)
			resp.Groups = []kmsg.DescribeShareGroupOffsetsResponseGroup{{GroupID: "billing"}}
			resp.Groups[0].Topics = append(resp.Groups[0].Topics, topic)
			return resp, nil, true
		})
		time.Sleep(time.Minute)
		f.startWatcher()
		f.AdvanceRetention("orders", 0, 18)
		time.Sleep(time.Hour)
		f.requireBilling(lag.OK, "", 0)
		require.Equal(t, new(int64(13)), f.billing().Committed)
		require.Zero(t, f.billing().Skipped)

		f.produce(0, 1)
		left.Store(1)
		time.Sleep(time.Minute)
		f.requireBilling(lag.OK, "", 1)
		require.InDelta(t, 60, float64(*f.billing().TimeLag), 15)
		time.Sleep(5 * time.Minute)
		f.requireBilling(lag.Stalled, "not_committing", 1)

		left.Store(-1) // as before Kafka 4.2
		time.Sleep(15 * time.Second)
		require.Equal(t, lag.Partition{Topic: "orders", Status: lag.Unknown, Cause: "no_share_lag"}, f.billing())
	})
}

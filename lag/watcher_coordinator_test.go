//go:build synctests

package lag_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/lag"
)

// listTwice makes a second broker list billing, and describe it with the error. With no
// error it gives a commit of 10. It returns how many descriptions that broker has given.
func (f *fixture) listTwice(stale int32, describeErr *kerr.Error) *atomic.Int64 {
	described := new(atomic.Int64)
	f.Kfake().Control(func(req kmsg.Request) (kmsg.Response, error, bool) {
		if f.Kfake().CurrentNode() != stale {
			return nil, nil, false
		}
		resp := req.ResponseKind()
		switch resp := resp.(type) {
		case *kmsg.ListGroupsResponse:
			resp.Groups = []kmsg.ListGroupsResponseGroup{{Group: "billing", GroupState: "Empty", GroupType: "classic"}}
		case *kmsg.DescribeGroupsResponse:
			described.Add(1)
			resp.Groups = []kmsg.DescribeGroupsResponseGroup{{Group: "billing", State: "Empty"}}
			if describeErr != nil {
				resp.Groups[0].ErrorCode = describeErr.Code
			}
		case *kmsg.OffsetFetchResponse:
			topic := kmsg.OffsetFetchResponseGroupTopic{Topic: "orders", Partitions: []kmsg.OffsetFetchResponseGroupTopicPartition{{Offset: 10}}}
			resp.Groups = []kmsg.OffsetFetchResponseGroup{{Group: "billing", Topics: []kmsg.OffsetFetchResponseGroupTopic{topic}}}
		default:
			return nil, nil, false
		}
		f.Kfake().KeepControl()
		return resp, nil, true
	})
	return described
}

func TestTheCoordinatorsAnswerStandsAgainstAStaleBroker(t *testing.T) {
	for name, err := range map[string]*kerr.Error{
		"not the coordinator": kerr.NotCoordinator,
		"not found":           kerr.GroupIDNotFound,
		"loading":             kerr.CoordinatorLoadInProgress,
		"other commits":       nil,
	} {
		for order, slow := range map[string]int32{"first": 0, "last": 1} {
			t.Run(name+", "+order, func(t *testing.T) {
				withCluster(t, 1, func(t *testing.T, f *fixture) {
					f.produce(0, 10)
					f.commit("billing", 3)
					coordinator := f.Kfake().CoordinatorFor("billing")
					described := f.listTwice((coordinator+1)%3, err)
					f.SlowBroker((coordinator+slow)%3, 300*time.Millisecond)
					f.startWatcher()
					time.Sleep(6 * time.Minute)
					for range 300 {
						f.requireBilling(lag.Stopped, "no_members", 7)
						time.Sleep(100 * time.Millisecond)
					}
					require.Greater(t, described.Load(), int64(20))
				})
			})
		}
	}
}

func TestAWatcherFollowsAGroupToItsNewCoordinator(t *testing.T) {
	withCluster(t, 1, func(t *testing.T, f *fixture) {
		f.produce(0, 10)
		f.commit("billing", 3)
		f.startWatcher()
		time.Sleep(6 * time.Minute)
		before := f.billing()
		for first := f.Kfake().CoordinatorFor("billing"); f.Kfake().CoordinatorFor("billing") == first; {
			f.Kfake().RehashCoordinators()
		}
		f.produce(0, 1)
		time.Sleep(15 * time.Second)
		f.requireBilling(lag.Stopped, "no_members", 8)
		require.Equal(t, before.Since, f.billing().Since)
	})
}

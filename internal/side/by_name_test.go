//go:build synctests

package side_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"example.com/kmon/internal/side"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/kmontest"
)

// withoutTopicIDs allows the newest version of every request but Metadata.
func withoutTopicIDs() kgo.Opt {
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.Metadata.Int16(), 9)
	return kgo.MaxVersions(versions)
}

func TestOnlyARequestThatLacksAnIDIsLimited(t *testing.T) {
	known := [16]byte{1}
	for _, req := range []kmsg.Request{
		&kmsg.FetchRequest{Topics: []kmsg.FetchRequestTopic{{TopicID: known}, {}}},
		&kmsg.ProduceRequest{Topics: []kmsg.ProduceRequestTopic{{TopicID: known}, {}}},
	} {
		assert.Equal(t, int16(12), side.ByNameWithoutIDs(req).MaxVersion())
	}
	for _, req := range []kmsg.Request{
		&kmsg.FetchRequest{Topics: []kmsg.FetchRequestTopic{{TopicID: known}}},
		&kmsg.ProduceRequest{Topics: []kmsg.ProduceRequestTopic{{TopicID: known}}},
		kmsg.NewPtrListOffsetsRequest(),
	} {
		assert.Same(t, req, side.ByNameWithoutIDs(req))
	}
}

func TestPeekNeedsNoTopicIDs(t *testing.T) {
	withCluster(t, func(t *testing.T, f *fixture) {
		workload.Send(t, f.client(), "orders", 0, 2)
		leader, layout := f.ordersLeader(withoutTopicIDs())
		require.Zero(t, layout["orders"].ID)

		got := side.Peek(t.Context(), leader, layout, map[side.Partition]int64{orders(0): 0}, side.StableEnd)[orders(0)]
		assert.Empty(t, got.Cause)
		assert.Equal(t, int64(2), got.Records)
	})
}

func TestCommitsNeedNoTopicIDs(t *testing.T) {
	withCluster(t, func(t *testing.T, f *fixture) {
		f.commit("billing", 7)
		query := side.CommitQuery{Group: "billing", Partitions: []side.Partition{orders(0)}}
		for _, via := range []kmsg.Requestor{f.client(withoutTopicIDs()), f.discovered(withoutTopicIDs()).Broker(0)} {
			assert.Equal(t, side.Commit{Offset: 7}, query.Fetch(t.Context(), via)[orders(0)])
		}
	}, kmontest.WithBrokers(1))
}

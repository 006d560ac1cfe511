//go:build synctests

package lag_test

import (
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/kmon/kmontest"
	"example.com/kmon/lag"
)

// A watchRig is a cluster with the topic orders, and a Watcher once watch is called.
type watchRig struct {
	*kmontest.Kit
	*lag.Watcher
	t     *testing.T
	admin *kgo.Client
}

func watchCluster(t *testing.T, partitions int32, test func(*testing.T, *watchRig), opts ...kmontest.Option) {
	kmontest.Virtual(t, func(t *testing.T) {
		r := &watchRig{Kit: kmontest.New(t, append(opts, kmontest.WithTopic("orders", partitions))...), t: t}
		r.admin = r.client()
		test(t, r)
	})
}

func (r *watchRig) client(opts ...kgo.Opt) *kgo.Client {
	cl, err := kgo.NewClient(slices.Concat(r.ClientOptions(), opts, []kgo.Opt{
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()),
	})...)
	require.NoError(r.t, err)
	r.t.Cleanup(cl.Close)
	return cl
}

// join adds a member that never polls or commits.
func (r *watchRig) join(group string, opts ...kgo.Opt) {
	r.client(append(opts, kgo.ConsumerGroup(group), kgo.ConsumeTopics("orders"), kgo.DisableAutoCommit(), kgo.FetchMaxWait(time.Minute))...)
}

// watch starts the Watcher, and lets its first cycle go as far as it can in a second.
func (r *watchRig) watch(opts ...lag.WatcherOption) {
	var err error
	r.Watcher, err = lag.NewWatcher(r.ClientOptions(), append(opts, lag.WithMeterProvider(r.Provider))...)
	require.NoError(r.t, err)
	r.t.Cleanup(r.Close)
	time.Sleep(time.Second)
}

func (r *watchRig) produce(partition int32, n int) {
	r.write(r.admin, n, kgo.Record{Partition: partition})
}

func (r *watchRig) write(cl *kgo.Client, n int, like kgo.Record) {
	like.Topic = "orders"
	records := make([]*kgo.Record, n)
	for i := range records {
		records[i] = new(like)
	}
	require.NoError(r.t, cl.ProduceSync(r.t.Context(), records...).FirstErr())
}

// commit sets the offsets of partitions 0, 1 and so on, for a group with no members.
func (r *watchRig) commit(group string, offsets ...int64) {
	topic := kmsg.OffsetCommitRequestTopic{Topic: "orders", TopicID: r.Kfake().TopicInfo("orders").TopicID}
	for i, offset := range offsets {
		topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: int32(i), Offset: offset, LeaderEpoch: -1})
	}
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Group = group
	req.Topics = []kmsg.OffsetCommitRequestTopic{topic}
	resp, err := req.RequestWith(r.t.Context(), r.admin)
	require.NoError(r.t, err)
	require.Zero(r.t, resp.Topics[0].Partitions[0].ErrorCode)
}

func (r *watchRig) group(name string) lag.Group {
	r.t.Helper()
	groups := r.Groups()
	i := slices.IndexFunc(groups, func(g lag.Group) bool { return g.Name == name })
	require.GreaterOrEqual(r.t, i, 0, "no group %s in %v", name, groups)
	return groups[i]
}

// billing returns the first partition of the group billing.
func (r *watchRig) billing() lag.Partition { return r.group("billing").Partitions[0] }

func (r *watchRig) requireBilling(status lag.Status, cause string, behind int64) {
	r.t.Helper()
	p := r.billing()
	require.Equal(r.t, []string{string(status), cause}, []string{string(p.Status), p.Cause})
	require.Equal(r.t, &behind, p.Lag)
}

// countRequests returns a function that says how many of each kind the cluster has had since.
func (r *watchRig) countRequests() func() map[string]int {
	var mu sync.Mutex
	counts := map[string]int{}
	r.Kfake().Control(func(req kmsg.Request) (kmsg.Response, error, bool) {
		mu.Lock()
		defer mu.Unlock()
		counts[kmsg.NameForKey(req.Key())]++
		return nil, nil, false
	})
	return func() map[string]int {
		mu.Lock()
		defer mu.Unlock()
		return maps.Clone(counts)
	}
}

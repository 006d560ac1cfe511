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

// A fixture is a cluster with the topic orders, and a Watcher once startWatcher is called.
type fixture struct {
	*kmontest.Kit
	*lag.Watcher
	t     *testing.T
	admin *kgo.Client
}

// withCluster runs a test in virtual time, on a new fixture.
func withCluster(t *testing.T, partitions int32, test func(*testing.T, *fixture), opts ...kmontest.Option) {
	kmontest.Virtual(t, func(t *testing.T) {
		f := &fixture{Kit: kmontest.New(t, append(opts, kmontest.WithTopic("orders", partitions))...), t: t}
		f.admin = f.client()
		test(t, f)
	})
}

func (f *fixture) client(opts ...kgo.Opt) *kgo.Client {
	cl, err := kgo.NewClient(slices.Concat(f.ClientOptions(), opts, []kgo.Opt{
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()),
	})...)
	require.NoError(f.t, err)
	f.t.Cleanup(cl.Close)
	return cl
}

// join adds a member that never polls or commits.
func (f *fixture) join(group string, opts ...kgo.Opt) {
	f.client(append(opts, kgo.ConsumerGroup(group), kgo.ConsumeTopics("orders"), kgo.DisableAutoCommit(), kgo.FetchMaxWait(time.Minute))...)
}

// startWatcher starts the Watcher, and lets its first cycle go as far as it can in a second.
func (f *fixture) startWatcher(opts ...lag.WatcherOption) {
	var err error
	f.Watcher, err = lag.NewWatcher(f.ClientOptions(), append(opts, lag.WithMeterProvider(f.Provider))...)
	require.NoError(f.t, err)
	f.t.Cleanup(f.Close)
	time.Sleep(time.Second)
}

func (f *fixture) produce(partition int32, n int) {
	f.write(f.admin, n, kgo.Record{Partition: partition})
}

func (f *fixture) write(cl *kgo.Client, n int, template kgo.Record) {
	template.Topic = "orders"
	records := make([]*kgo.Record, n)
	for i := range records {
		records[i] = new(template)
	}
	require.NoError(f.t, cl.ProduceSync(f.t.Context(), records...).FirstErr())
}

// commit sets the offsets of partitions 0, 1 and so on, for a group with no members.
func (f *fixture) commit(group string, offsets ...int64) {
	topic := kmsg.OffsetCommitRequestTopic{Topic: "orders", TopicID: f.Kfake().TopicInfo("orders").TopicID}
	for i, offset := range offsets {
		topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: int32(i), Offset: offset, LeaderEpoch: -1})
	}
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Group = group
	req.Topics = []kmsg.OffsetCommitRequestTopic{topic}
	resp, err := req.RequestWith(f.t.Context(), f.admin)
	require.NoError(f.t, err)
	require.Zero(f.t, resp.Topics[0].Partitions[0].ErrorCode)
}

func (f *fixture) group(name string) lag.Group {
	f.t.Helper()
	groups := f.Groups()
	i := slices.IndexFunc(groups, func(g lag.Group) bool { return g.Name == name })
	require.GreaterOrEqual(f.t, i, 0, "no group %s in %v", name, groups)
	return groups[i]
}

// billing returns the first partition of the group billing.
func (f *fixture) billing() lag.Partition { return f.group("billing").Partitions[0] }

func (f *fixture) requireBilling(status lag.Status, cause string, behind int64) {
	f.t.Helper()
	p := f.billing()
	require.Equal(f.t, []string{string(status), cause}, []string{string(p.Status), p.Cause})
	require.Equal(f.t, &behind, p.Lag)
}

// countRequests returns a function that says how many of each kind the cluster has had since.
func (f *fixture) countRequests() func() map[string]int {
	var mu sync.Mutex
	counts := map[string]int{}
	f.Kfake().Control(func(req kmsg.Request) (kmsg.Response, error, bool) {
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

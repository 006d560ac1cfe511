package lag

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/test/workload"
	"example.com/kmon/lag/internal/estimate"
)

// BenchmarkWatcher samples 100 groups on three brokers. Each has a topic of its
// own, and is one record behind in every partition.
func BenchmarkWatcher(b *testing.B) {
	for _, partitions := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(partitions), func(b *testing.B) {
			cluster := clusterWithBacklog(b, 100, int32(partitions/100))
			var requests atomic.Int64
			cluster.Control(func(kmsg.Request) (kmsg.Response, error, bool) {
				requests.Add(1)
				return nil, nil, false
			})
			w, err := NewWatcher([]kgo.Opt{kgo.SeedBrokers(cluster.ListenAddrs()...)}, WithInterval(time.Hour))
			require.NoError(b, err)
			defer w.Close()
			for range 3 { // the first cycles connect and peek
				require.NoError(b, w.Sample(b.Context()))
			}

			requests.Store(0)
			for b.Loop() {
				require.NoError(b, w.Sample(b.Context()))
			}
			b.ReportMetric(float64(requests.Load())/float64(b.N), "requests/op")
			began := time.Now()
			groups := w.Groups()
			b.ReportMetric(time.Since(began).Seconds()*1000, "ms/Groups")
			require.Len(b, groups, 100)
			for _, g := range groups {
				require.Equal(b, new(int64(partitions/100)), g.Lag)
				require.NotNil(b, g.TimeLag)
			}
			history := fullHistoryBytes(w) / float64(partitions)
			b.ReportMetric(history, "B/partition")
			require.LessOrEqual(b, history, 2000.0)
		})
	}
}

// fullHistoryBytes fills each timeline as a long run would, and returns the size of all that the Watcher keeps of its groups.
func fullHistoryBytes(w *Watcher) float64 {
	w.update(func() {
		for _, g := range w.groups {
			for _, p := range g.partitions {
				for i := range int64(2 * estimate.MaxEnds) {
					p.timeline.Observe(2+i, p.sample.at.Add(time.Duration(i)*time.Minute), 0)
				}
			}
		}
	})
	full := workload.Heap()
	w.update(func() { clear(w.groups) })
	return float64(full - workload.Heap())
}

func clusterWithBacklog(b *testing.B, groups int, partitions int32) *kfake.Cluster {
	cluster := kfake.MustCluster()
	b.Cleanup(cluster.Close)
	for i := range groups {
		name := fmt.Sprint("orders-", i)
		require.NoError(b, cluster.CreateTopic(name, partitions, nil))
		cl, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.DisableIdempotentWrite())
		require.NoError(b, err)
		var records []*kgo.Record
		topic := kmsg.OffsetCommitRequestTopic{Topic: name, TopicID: cluster.TopicInfo(name).TopicID}
		for p := range partitions {
			records = append(records, &kgo.Record{Topic: name, Partition: p})
			topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: p, LeaderEpoch: -1})
		}
		require.NoError(b, cl.ProduceSync(b.Context(), records...).FirstErr())
		commit := kmsg.NewPtrOffsetCommitRequest()
		commit.Group = name
		commit.Topics = []kmsg.OffsetCommitRequestTopic{topic}
		_, err = commit.RequestWith(b.Context(), cl)
		require.NoError(b, err)
		cl.Close()
	}
	return cluster
}

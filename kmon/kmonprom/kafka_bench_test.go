package kmonprom_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/kmon"
	"example.com/kmon/kmon/cluster"
	"example.com/kmon/kmon/kmonprom"
	"example.com/kmon/lag"
)

// BenchmarkScrape scrapes 100,000 partitions in 1,000 topics, each of which one group reads. The
// scrape is whole and compressed: it has kmon's own series too, and Prometheus's headers.
func BenchmarkScrape(b *testing.B) {
	const topics, partitions = 1000, 100
	fake := clusterWithGroups(b, topics, partitions)
	var requests atomic.Int64
	fake.Control(func(kmsg.Request) (kmsg.Response, error, bool) {
		requests.Add(1)
		return nil, nil, false
	})
	for _, c := range []struct {
		name        string
		accept      string
		hasRegistry bool
	}{
		{name: "text", accept: acceptText},
		{name: "protobuf", accept: acceptProtobuf},
		{name: "WithRegistry", accept: acceptText, hasRegistry: true},
	} {
		b.Run(c.name, func(b *testing.B) {
			var opts []kmonprom.Option
			if c.hasRegistry {
				registry := prometheus.NewRegistry()
				opts = append(opts, kmonprom.WithRegistry(registry, registry))
			}
			handler := sampledHandler(b, fake, opts...)
			request := httptest.NewRequest(http.MethodGet, "/metrics", nil)
			request.Header.Set("Accept", c.accept)
			request.Header.Set("Accept-Encoding", "gzip")
			response := httptest.NewRecorder()
			handler.ServeHTTP(response, request) // kmon prepares its own series in the first scrape

			requests.Store(0)
			b.ReportAllocs()
			for b.Loop() {
				response = httptest.NewRecorder()
				handler.ServeHTTP(response, request)
			}
			require.Zero(b, requests.Load())
			b.ReportMetric(float64(response.Body.Len())/1e6, "MB/response")
			counts := countSeries(b, response)
			require.Equal(b, topics*partitions, counts["kafka_consumergroup_lag"])
			require.Equal(b, topics*partitions, counts["kafka_topic_partition_oldest_offset"])
			require.Positive(b, counts["kmon_group_lag"])
		})
	}
}

func sampledHandler(b *testing.B, fake *kfake.Cluster, opts ...kmonprom.Option) http.Handler {
	prom, err := kmonprom.New(opts...)
	require.NoError(b, err)
	monitor, err := kmon.New(kmon.WithMeterProvider(prom.MeterProvider()))
	require.NoError(b, err)
	b.Cleanup(monitor.Close)
	seeds := []kgo.Opt{kgo.SeedBrokers(fake.ListenAddrs()...)}
	view, err := cluster.New(seeds, cluster.WithMeterProvider(prom.MeterProvider()), cluster.WithInterval(time.Hour))
	require.NoError(b, err)
	b.Cleanup(view.Close)
	watcher, err := lag.NewWatcher(seeds, lag.WithMeterProvider(prom.MeterProvider()), lag.WithInterval(time.Hour))
	require.NoError(b, err)
	b.Cleanup(watcher.Close)
	monitor.Attach(view)
	monitor.AttachWatcher(watcher)
	_, err = prom.AttachKafkaExporter(watcher, view)
	require.NoError(b, err)
	for range 3 { // the first samples connect and fetch
		require.NoError(b, view.Sample(b.Context()))
		require.NoError(b, watcher.Sample(b.Context()))
	}
	return prom.Handler()
}

func countSeries(b *testing.B, response *httptest.ResponseRecorder) map[string]int {
	unzipped, err := gzip.NewReader(response.Body)
	require.NoError(b, err)
	body, err := io.ReadAll(unzipped)
	require.NoError(b, err)
	counts := map[string]int{}
	for name, family := range decode(b, bytes.NewReader(body), expfmt.ResponseFormat(response.Header())) {
		counts[name] = len(family.GetMetric())
	}
	return counts
}

// clusterWithGroups has one group for each topic, which is up to 6 records behind in each partition.
func clusterWithGroups(b *testing.B, topics int, partitions int32) *kfake.Cluster {
	fake := kfake.MustCluster()
	b.Cleanup(fake.Close)
	for i := range topics {
		topic := fmt.Sprint("shop.orders.events-", i)
		require.NoError(b, fake.CreateTopic(topic, partitions, nil))
		cl, err := kgo.NewClient(kgo.SeedBrokers(fake.ListenAddrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.DisableIdempotentWrite())
		require.NoError(b, err)
		var records []*kgo.Record
		for p := range partitions {
			for range (i + int(p)) % 7 {
				records = append(records, &kgo.Record{Topic: topic, Partition: p})
			}
		}
		require.NoError(b, cl.ProduceSync(b.Context(), records...).FirstErr())
		commit(b, fake, cl, fmt.Sprint("billing-service-", i), topic, make([]int64, partitions)...)
		cl.Close()
	}
	return fake
}

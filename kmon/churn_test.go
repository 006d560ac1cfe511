//go:build synctests

package kmon_test

import (
	"fmt"
	"log/slog"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/collected"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/internal/text"
	"example.com/kmon/kmon"
	"example.com/kmon/kmon/kmontest"
)

// sdkSeriesLimit is where the SDK begins to lose values.
const sdkSeriesLimit = 2000

// A churn is a Monitor with two readers, whose counters it checks at each collection.
type churn struct {
	*kmontest.Cluster
	monitor           *kmon.Monitor
	cumulative, delta *sdkmetric.ManualReader

	last   map[churnSeries]float64
	deltas map[string]float64
}

type churnSeries struct {
	name       string
	attributes attribute.Distinct
}

func withChurn(t *testing.T, script func(*testing.T, *churn)) {
	kmontest.Virtual(t, func(t *testing.T) {
		c := &churn{
			Cluster: kmontest.New(t, kmontest.WithBrokers(1), kmontest.WithTopic("orders", 1),
				kmontest.WithKfakeOptions(kfake.BlackholeProduce(), kfake.SyntheticFetch(kfake.SyntheticBatch{Records: 5000}))).Cluster,
			cumulative: sdkmetric.NewManualReader(),
			delta:      sdkmetric.NewManualReader(sdkmetric.WithTemporalitySelector(sdkmetric.DeltaTemporalitySelector)),
			last:       map[churnSeries]float64{}, deltas: map[string]float64{},
		}
		var err error
		c.monitor, err = kmon.New(kmon.WithLogger(slog.New(slog.DiscardHandler)),
			kmon.WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(c.cumulative), sdkmetric.WithReader(c.delta))))
		require.NoError(t, err)
		defer c.monitor.Close()
		script(t, c)
	})
}

// collect requires that no counter has fallen or gone, and that the readers agree.
func (c *churn) collect(t *testing.T) collected.Collection {
	synctest.Wait()
	for name, points := range collected.From(t, c.delta) {
		for _, p := range points {
			if p.Monotonic {
				require.GreaterOrEqual(t, p.Value, 0.0, name)
				c.deltas[name] += p.Value
			}
		}
	}
	all, seen := collected.From(t, c.cumulative), 0
	for name, points := range all {
		require.Less(t, len(points), sdkSeriesLimit, name)
		if !points[0].Monotonic {
			continue
		}
		require.Equal(t, points.Sum(), c.deltas[name], name)
		for _, p := range points {
			series := churnSeries{name, p.Attributes.Equivalent()}
			require.GreaterOrEqual(t, p.Value, c.last[series], name)
			c.last[series] = p.Value
			seen++
		}
	}
	require.Len(t, c.last, seen, "a counter's series has gone")
	return all
}

// footprint collects twice, since the SDK has two buffers for each series.
func (c *churn) footprint(t *testing.T) (series int, heap int64) {
	c.collect(t)
	return c.collect(t).Count(), workload.Heap()
}

// useOneClient opens a client that sends a record, and closes it.
func (c *churn) useOneClient(t *testing.T, opts ...kgo.Opt) {
	cl, err := c.monitor.NewClient(append(c.ClientOptions(), append(opts, workload.Manual(), kgo.DisableIdempotentWrite())...)...)
	require.NoError(t, err)
	defer cl.Close()
	workload.Send(t, cl, "orders", 0, 1)
	if len(cl.GetConsumeTopics()) > 0 {
		require.Positive(t, cl.PollRecords(t.Context(), 1).NumRecords())
		require.NotEmpty(t, c.monitor.Report().Clients[0].Lag.Partitions)
	}
}

func TestAThousandClientsLeaveNothingBehind(t *testing.T) {
	workload.Long(t)
	withChurn(t, func(t *testing.T, c *churn) {
		visits := func(n int) (series, goroutines int, heap int64) {
			for i := range n {
				c.useOneClient(t, kgo.ConsumeTopics("orders"), kgo.FetchMaxPartitionBytes(1))
				if i%50 == 0 {
					c.collect(t)
				}
			}
			time.Sleep(time.Minute)
			series, heap = c.footprint(t)
			return series, runtime.NumGoroutine(), heap
		}
		series, goroutines, heap := visits(50)
		seriesAfter, goroutinesAfter, heapAfter := visits(1000)

		assert.Equal(t, 1050.0, c.collect(t)[metrics.SentMessages.Name].Sum())
		assert.Equal(t, series, seriesAfter)
		assert.LessOrEqual(t, goroutinesAfter, goroutines)
		t.Logf("the heap grew by %d bytes", heapAfter-heap)
		assert.Less(t, heapAfter-heap, int64(512<<10), "one client holds over 10 KB")
	})
}

func TestClientsWithEverNewNamesStopAtTheCap(t *testing.T) {
	workload.Long(t)
	withChurn(t, func(t *testing.T, c *churn) {
		visits := func(from, to int) (series int, heap int64) {
			for i := from; i < to; i++ {
				c.useOneClient(t, kgo.ClientID(fmt.Sprint("job-", i)))
			}
			return c.footprint(t)
		}
		series, heap := visits(0, 2000)
		seriesAfter, heapAfter := visits(2000, 3000)

		assert.Equal(t, series, seriesAfter)
		assert.Less(t, heapAfter-heap, int64(512<<10))
		all := c.collect(t)
		for _, name := range []string{metrics.SentMessages.Name, metrics.ProduceDuration.Name} {
			assert.Equal(t, 3000.0, all[name].Sum(), name)
			assert.GreaterOrEqual(t, all[name].With(metrics.KeyClient.String(text.Other)).Sum(), 1000.0, name)
		}
	})
}

func TestShortLivedTopicsStopAtTheCapAndAreForgotten(t *testing.T) {
	workload.Long(t)
	withChurn(t, func(t *testing.T, c *churn) {
		cl, err := c.monitor.NewClient(append(c.ClientOptions(), workload.Manual())...)
		require.NoError(t, err)
		defer cl.Close()
		admin := kadm.NewClient(cl)
		workload.Send(t, cl, "orders", 0, 1)
		use := func(from, to int) (series int, heap int64) {
			for i := from; i < to; i++ {
				topic := fmt.Sprint("reply-", i)
				_, err := admin.CreateTopic(t.Context(), 1, 1, nil, topic)
				require.NoError(t, err)
				workload.Send(t, cl, topic, 0, 1)
				cl.PurgeTopicsFromClient(topic)
				_, err = admin.DeleteTopic(t.Context(), topic)
				require.NoError(t, err)
			}
			time.Sleep(20 * time.Minute)
			return c.footprint(t)
		}
		series, heap := use(0, 2000)
		seriesAfter, heapAfter := use(2000, 7000)

		assert.Equal(t, series, seriesAfter)
		t.Logf("the heap grew by %d bytes", heapAfter-heap)
		assert.Less(t, heapAfter-heap, int64(512<<10), "one topic holds over 1 KB")
		workload.Send(t, cl, "orders", 0, 1)
		sent := c.collect(t)[metrics.SentMessages.Name]
		assert.Equal(t, 7002.0, sent.Sum())
		assert.Equal(t, 2.0, sent.With(metrics.KeyTopic.String("orders")).Sum(), "an idle topic that the client still has is not forgotten")
	})
}

package main

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"example.com/kmon/kmon"
)

// BenchmarkRate works off a backlog on Apache Kafka that would ideally take 30 s. Its rates are from the start
// of the first handler to the end of the last, but %ideal-overall also has the join, the commit and the leave.
func BenchmarkRate(b *testing.B) {
	for _, workers := range []int{100, 1000} {
		b.Run(fmt.Sprint("workers=", workers), func(b *testing.B) {
			ideal := float64(workers) / handlerTime.Seconds()
			for b.Loop() {
				g := newKafkaGroup(b)
				g.cfg.workers = workers
				g.produce(randomOrders(1, 30*int(ideal)))
				rate, overall := measure(b, len(g.produced), func(ctx context.Context, handle handler) {
					provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewManualReader()))
					monitor, err := kmon.New(kmon.WithMeterProvider(provider), kmon.WithLogger(slog.Default()))
					require.NoError(b, err)
					defer monitor.Close()
					require.NoError(b, consume(ctx, g.cfg, monitor, handle))
				})
				require.Equal(b, endOffsets(g.produced), committedOffsets(b, g.client, g.cfg))
				// The baseline gets 10 s of work, since the whole backlog would take it up to 83 min.
				baseline, _ := measure(b, 100*partitionCount, g.consumeWithAGoroutinePerPartition)

				b.ReportMetric(0, "ns/op")
				b.ReportMetric(rate, "records/s")
				b.ReportMetric(100*rate/ideal, "%ideal")
				b.ReportMetric(100*overall/ideal, "%ideal-overall")
				b.ReportMetric(baseline, "baseline-records/s")
				b.ReportMetric(rate/baseline, "x-baseline")
			}
		})
	}
}

// measure runs a consumer until it has handled count records.
func measure(b *testing.B, count int, run func(context.Context, handler)) (rate, overall float64) {
	ctx, stop := context.WithTimeout(b.Context(), waitTimeout)
	defer stop()
	firstBegan := sync.OnceValue(time.Now)
	var mu sync.Mutex
	var handled int
	started := time.Now()
	run(ctx, func(ctx context.Context, record *kgo.Record) error {
		began := firstBegan()
		if err := work(ctx, record); err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		handled++
		if handled == count {
			rate = float64(count) / time.Since(began).Seconds()
			stop()
		}
		return nil
	})
	require.Positive(b, rate, "only %d records were handled", handled)
	return rate, float64(count) / time.Since(started).Seconds()
}

// consumeWithAGoroutinePerPartition is that design at its best: each goroutine has
// a client of its own, and there is no group, no commit and no monitoring.
func (g *kafkaGroup) consumeWithAGoroutinePerPartition(ctx context.Context, handle handler) {
	var running sync.WaitGroup
	for partition := range int32(partitionCount) {
		client, err := kgo.NewClient(kgo.SeedBrokers(g.cfg.brokers...),
			kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{g.cfg.topic: {partition: kgo.NewOffset().AtStart()}}))
		require.NoError(g.t, err)
		running.Go(func() {
			defer client.Close()
			for ctx.Err() == nil {
				client.PollFetches(ctx).EachRecord(func(record *kgo.Record) { _ = handle(ctx, record) })
			}
		})
	}
	running.Wait()
}

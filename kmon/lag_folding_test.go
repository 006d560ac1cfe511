//go:build synctests

package kmon_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/internal/text"
	"example.com/kmon/kmon/kmontest"
	"example.com/kmon/lag"
)

func TestAStalledPartitionOutranksHealthyOnesWithMoreLag(t *testing.T) {
	t.Parallel()
	kmontest.Virtual(t, func(t *testing.T) {
		const n = 1600
		k := kmontest.New(t, kmontest.WithBrokers(1), kmontest.WithTopic("wide", n), kmontest.WithTopic("narrow", 2))
		producer := k.NewClient(workload.Manual())
		workload.Send(t, producer, "narrow", 0, 1)
		k.NewClient(kgo.ClientID("stalled"), kgo.ConsumeTopics("narrow"))
		time.Sleep(stuck + time.Minute)

		for i := range int32(5 * n) {
			producer.Produce(t.Context(), workload.Record("wide", i%n), nil)
		}
		require.NoError(t, producer.Flush(t.Context()))
		k.NewClient(kgo.ClientID("healthy"), kgo.ConsumeTopics("wide"))
		time.Sleep(untilAllAreKnown)
		for _, c := range k.Monitor.Report().Clients {
			if c.Lag != nil {
				require.Equal(t, c.Name == "stalled", c.Lag.Partitions[0].Status == lag.Stalled)
			}
		}

		healthy := metrics.KeyClient.String("healthy")
		k.RequireMetric(metrics.ConsumerLag.Name, 5*n, healthy)
		require.True(t, k.HasMetric(metrics.ConsumerLag.Name, healthy, metrics.KeyPartition.String(text.Other)))
		k.RequireMetric(metrics.ConsumerLag.Name, 1, metrics.KeyClient.String("stalled"), partition(0))
	})
}

//go:build synctests

package kmontest_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/kmontest"
)

func TestServiceNoticesAStuckPartition(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		kit := kmontest.New(t, kmontest.WithTopic("orders", 6))
		cl := kit.NewClient(kgo.RecordPartitioner(kgo.ManualPartitioner()))

		fault := kit.FailPartition("orders", 3, kerr.NotEnoughReplicas)
		cl.Produce(t.Context(), &kgo.Record{Topic: "orders", Partition: 3}, nil)

		finding := kit.WaitFinding(health.ProduceStalled)
		require.Equal(t, "NOT_ENOUGH_REPLICAS", finding.Cause)
		require.Equal(t, []int32{3}, finding.Partitions)

		fault.Undo()
		kit.WaitCleared(health.ProduceStalled)
	})
}

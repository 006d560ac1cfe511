//go:build synctests

package kmon_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/health"
	"example.com/kmon/lag"
)

// produceAtRate writes so many records a second to each partition.
func (s *fixture) produceAtRate(partitions int32, rate int) *workload.Loop {
	cl := s.producer()
	return workload.Repeat(s.t, time.Second, func(_ context.Context, _ *workload.Loop) {
		for i := range rate * int(partitions) {
			cl.Produce(context.Background(), workload.Record(orders, int32(i)%partitions), nil)
		}
	})
}

func TestAConsumerThatIsTooSlow(t *testing.T) {
	for partitions, rate := range map[int32]int{1: 200, 5: 40} {
		t.Run(fmt.Sprint(partitions, " partitions"), func(t *testing.T) {
			withEachConsumerKind(t, func(t *testing.T, s *fixture, consumer func(...kgo.Opt) *kgo.Client) {
				load := s.produceAtRate(partitions, rate)
				workload.PollSlowly(t, consumer(), 100, time.Second)
				f := s.requireFindingWithin("a", health.LagGrowing, stuck, 6*time.Minute)
				assert.Equal(t, orders, f.Topic)
				s.requireFindingLasts("a", health.LagGrowing, 4*time.Minute)
				p := s.lagOf(0)
				if partitions == 1 {
					assert.Equal(t, lag.FallingBehind, p.Status)
					assert.InDelta(t, 200, *p.ProduceRate, 5)
					assert.Nil(t, p.CatchUpIn)
				}
				load.Stop()
				s.requireClearsWithin(3 * time.Minute) // while it is still catching up
				s.requireOnly(health.LagGrowing)
			})
		})
	}
}

func TestBurstsThatAreWorkedOffAreNotGrowth(t *testing.T) {
	withEachConsumerKind(t, func(t *testing.T, s *fixture, consumer func(...kgo.Opt) *kgo.Client) {
		producer := s.producer()
		workload.PollSlowly(t, consumer(), 10, time.Second)
		for _, burst := range []int{1000, 1500, 2000, 2300} {
			workload.Send(t, producer, orders, 0, burst)
			time.Sleep(90 * time.Second)
			require.Greater(t, s.Metric(metrics.ConsumerTimeLag.Name, partition(0)), 60.0)
			time.Sleep(150 * time.Second)
		}
		s.requireOnly()
	})
}

//go:build synctests

package kmon_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/task"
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
				// The consumer owns six partitions, so one that has all the traffic is hot.
				assert.Equal(t, map[int32]string{1: "hot_partition", 5: "too_slow"}[partitions], f.Cause)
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

// produceRates writes so many records a second to the partitions from 0 on.
func (s *fixture) produceRates(cl *kgo.Client, rates ...int) {
	workload.Repeat(s.t, time.Second, func(context.Context, *workload.Loop) {
		for partition, rate := range rates {
			for range rate {
				cl.Produce(context.Background(), workload.Record(orders, int32(partition)), nil)
			}
		}
	})
}

// handleInline polls and handles records in one loop, at a rate that the test may change.
func (s *fixture) handleInline(cl *kgo.Client, perSecond int64) *atomic.Int64 {
	capacity := new(atomic.Int64)
	capacity.Store(perSecond)
	workload.Repeat(s.t, time.Millisecond, func(ctx context.Context, _ *workload.Loop) {
		records := cl.PollRecords(ctx, 10).NumRecords()
		task.Sleep(ctx, time.Duration(records)*time.Second/time.Duration(capacity.Load()))
	})
	return capacity
}

// handleByPartition gives each partition a goroutine, which handles records at a rate
// that the test may change. The poll loop waits while a goroutine's queue is full.
func (s *fixture) handleByPartition(cl *kgo.Client, perSecond int64) *atomic.Int64 {
	capacity := new(atomic.Int64)
	capacity.Store(perSecond)
	queues := make([]chan *kgo.Record, 6)
	for i := range queues {
		queues[i] = make(chan *kgo.Record, 50)
		workload.Repeat(s.t, time.Millisecond, func(ctx context.Context, _ *workload.Loop) {
			select {
			case <-queues[i]:
				task.Sleep(ctx, time.Second/time.Duration(capacity.Load()))
			case <-ctx.Done():
			}
		})
	}
	workload.Repeat(s.t, time.Millisecond, func(ctx context.Context, _ *workload.Loop) {
		cl.PollRecords(ctx, 10).EachRecord(func(r *kgo.Record) {
			select {
			case queues[r.Partition] <- r:
			case <-ctx.Done():
			}
		})
	})
	return capacity
}

// requireGrowth requires lag_growing to come with a cause, and to keep it for 10 min.
func (s *fixture) requireGrowth(cause string) (health.Finding, *lag.Growth) {
	s.t.Helper()
	backlog := func() (total int64) {
		for _, p := range s.Monitor.Report().Clients[0].Lag.Partitions {
			require.NotNil(s.t, p.Lag)
			total += *p.Lag
		}
		return total
	}
	time.Sleep(3 * time.Minute)
	require.Greater(s.t, backlog(), int64(500), "the consumer has not fallen behind")

	f := s.requireFindingWithin("a", health.LagGrowing, 0, 7*time.Minute)
	for range 10 {
		require.Equal(s.t, cause, f.Cause, f.Message)
		time.Sleep(time.Minute)
		f = s.requireFindingWithin("a", health.LagGrowing, 0, 2*time.Minute)
	}
	return f, s.Monitor.Report().Clients[0].Lag.Growth
}

func TestLagGrowsWithMoreTraffic(t *testing.T) {
	withEachConsumerKind(t, func(t *testing.T, s *fixture, consumer func(...kgo.Opt) *kgo.Client) {
		producer := s.producer()
		s.produceRates(producer, 2, 2, 2, 2, 2, 2)
		s.handleInline(consumer(), 20)
		s.RequireQuiet(7 * time.Minute)

		s.produceRates(producer, 4, 4, 4, 4, 4, 4)
		f, growth := s.requireGrowth("more_traffic")
		assert.InDelta(t, 12, growth.Before.ProduceRate, 1)
		assert.InDelta(t, 36, growth.Now.ProduceRate, 2)
		assert.InDelta(t, 20, growth.Now.ConsumeRate, 1)
		assert.Equal(t, f.Group != "", strings.Contains(f.Advice, "add members"), f.Advice)
	})
}

func TestLagGrowsWithSlowerHandling(t *testing.T) {
	withEachConsumerKind(t, func(t *testing.T, s *fixture, consumer func(...kgo.Opt) *kgo.Client) {
		s.produceRates(s.producer(), 3, 3, 3, 3, 3, 3)
		capacity := s.handleInline(consumer(), 100)
		s.RequireQuiet(7 * time.Minute)

		capacity.Store(10)
		f, growth := s.requireGrowth("slower_handling")
		assert.InDelta(t, 18, growth.Before.ConsumeRate, 1)
		assert.InDelta(t, 10, growth.Now.ConsumeRate, 1)
		assert.NotContains(t, f.Advice, "member")
	})
}

func TestLagGrowsWithSlowerGoroutinesForEachPartition(t *testing.T) {
	withEachConsumerKind(t, func(t *testing.T, s *fixture, consumer func(...kgo.Opt) *kgo.Client) {
		s.produceRates(s.producer(), 4, 4, 4, 4, 4, 4)
		capacity := s.handleByPartition(consumer(), 20)
		s.RequireQuiet(7 * time.Minute)

		capacity.Store(2)
		_, growth := s.requireGrowth("slower_handling")
		assert.Less(t, growth.Now.ConsumeRate, 12.5)
	})
}

func TestLagGrowsInAHotPartition(t *testing.T) {
	withEachConsumerKind(t, func(t *testing.T, s *fixture, consumer func(...kgo.Opt) *kgo.Client) {
		producer := s.producer()
		s.produceRates(producer, 1, 1, 1, 1, 1, 1)
		s.handleInline(consumer(), 20)
		s.RequireQuiet(7 * time.Minute)

		s.produceRates(producer, 0, 0, 35)
		f, growth := s.requireGrowth("hot_partition")
		assert.Equal(t, []int32{2}, f.Partitions)
		assert.InDelta(t, 36, growth.Hot[0].ProduceRate, 3)
	})
}

func TestLagGrowsAfterAnotherMemberHasLeft(t *testing.T) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		s.produceRates(s.producer(), 5, 5, 5, 5, 5, 5)
		s.handleInline(s.idleMember("a"), 18)
		other := s.member("b")
		s.RequireQuiet(7 * time.Minute)

		other.Close()
		f, _ := s.requireGrowth("more_traffic")
		assert.Contains(t, f.Message, "from 3 to 6")
		assert.Contains(t, f.Advice, "members that have left")
	})
}

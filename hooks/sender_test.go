//go:build synctests

package hooks_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/hooks"
	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/workload"
)

func TestProduceIsCountedAndTimed(t *testing.T) {
	virtual(t, func(t *testing.T, r fixture) {
		cl := r.producer(kgo.ProducerBatchCompression(kgo.NoCompression()))
		workload.Send(t, cl, topic, 0, 5)
		workload.Send(t, cl, topic, 1, 1)
		r.SlowBroker(1, 250*time.Millisecond)
		workload.Send(t, cl, topic, 1, 3)

		r.RequireMetric(metrics.SentMessages.Name, 9, metrics.KeyTopic.String(topic), metrics.KeySystem.String("kafka"))
		r.RequireMetric(metrics.ProduceBatches.Name, 3)
		stored := r.Kfake().PartitionInfo(topic, 0).NumBytes + r.Kfake().PartitionInfo(topic, 1).NumBytes
		r.RequireMetric(metrics.ProduceBytes.Name, float64(stored))
		r.RequireMetric(metrics.ProduceDuration.Name, 1, onBroker("0"))
		r.RequireMetric(metrics.ProduceDuration.Name, 2, onBroker("1"))
		assert.InDelta(t, 0.25, r.HistogramSum(metrics.ProduceDuration.Name, onBroker("1")), 1e-9)
		r.RequireMetric(metrics.ProduceWait.Name, 3)
		r.RequireMetric(metrics.RequestDuration.Name, 1, api("InitProducerID"))
		assert.False(t, r.HasMetric(metrics.RequestDuration.Name, api("Produce")))
		assert.Positive(t, r.Metric(metrics.ConnectDuration.Name, onBroker("seed")))
		assert.False(t, r.HasMetric(metrics.RequestErrors.Name))
		r.RequireMetric(metrics.SenderAlive.Name, 1)
		r.RequireMetric(metrics.SenderAge.Name, 0)
		assert.Equal(t, hooks.Idle, r.facts("producer").Sender.State)
	})
}

func TestNoAcksCountsWritesAndHasNoRoundTrip(t *testing.T) {
	virtual(t, func(t *testing.T, r fixture) {
		workload.Send(t, r.producer(kgo.RequiredAcks(kgo.NoAck()), kgo.DisableIdempotentWrite()), topic, 2, 7)
		r.RequireMetric(metrics.SentMessages.Name, 7)
		r.RequireMetric(metrics.SenderInFlight.Name, 0)
		assert.False(t, r.HasMetric(metrics.ProduceDuration.Name))
	})
}

func TestRetriesDoNotInflateSentCounts(t *testing.T) {
	virtual(t, func(t *testing.T, r fixture) {
		cl := r.producer()
		load := workload.Produce(t, cl, topic, 6, 20*time.Millisecond)
		r.SlowBroker(0, 50*time.Millisecond) // so that requests are pipelined
		time.Sleep(2 * time.Second)
		fault := r.FailPartition(topic, 3, kerr.NotEnoughReplicas)
		time.Sleep(10 * time.Second)
		fault.Undo()
		r.MoveLeaders()
		time.Sleep(10 * time.Second)
		load.Stop()
		require.NoError(t, cl.Flush(t.Context()))

		require.Greater(t, fault.Hits(), 1)
		r.RequireMetric(metrics.RequestErrors.Name, float64(fault.Hits()), api("Produce"), errorType("NOT_ENOUGH_REPLICAS"))
		r.RequireMetric(metrics.SentMessages.Name, float64(load.Done.Load()))
	})
}

func TestOneStuckPartitionStopsTheSenderBeingAlive(t *testing.T) {
	virtual(t, func(t *testing.T, r fixture) {
		load := workload.Produce(t, r.producer(), topic, 6, 100*time.Millisecond)
		time.Sleep(5 * time.Second)
		fault, start, before := r.FailPartition(topic, 3, kerr.NotEnoughReplicas), time.Now(), load.Done.Load()
		time.Sleep(29 * time.Second)
		r.RequireMetric(metrics.SenderAlive.Name, 1)
		time.Sleep(2 * time.Second)
		require.Positive(t, fault.Hits())
		require.Greater(t, load.Done.Load(), before+1000, "the other partitions flow")

		r.RequireMetric(metrics.SenderAlive.Name, 0)
		assert.InDelta(t, 31, r.Metric(metrics.SenderAge.Name), 0.2)
		assert.InDelta(t, 310, r.Metric(metrics.BufferRecords.Name), 10)
		r.RequireMetric(metrics.BufferRecordLimit.Name, 50_000)
		assert.False(t, r.HasMetric(metrics.BufferByteLimit.Name), "none is set")
		stalled := r.facts("producer").Sender.Stalled
		require.Len(t, stalled, 1)
		assert.WithinDuration(t, start, stalled[0].Since, 200*time.Millisecond)
		stalled[0].Since = time.Time{}
		assert.Equal(t, hooks.Failure{Cause: "NOT_ENOUGH_REPLICAS", Topic: topic, Partitions: []int32{3}, Broker: new(int32(0))}, stalled[0])

		fault.Undo()
		time.Sleep(10 * time.Second)
		r.RequireMetric(metrics.SenderAlive.Name, 1)
	})
}

func TestTheBuffersBytesAreMeasured(t *testing.T) {
	virtual(t, func(t *testing.T, r fixture) {
		cl := r.producer(kgo.ManualFlushing(), kgo.MaxBufferedBytes(1<<20))
		cl.Produce(t.Context(), &kgo.Record{Topic: topic, Value: make([]byte, 300)}, nil)
		time.Sleep(time.Second)
		r.RequireMetric(metrics.BufferBytes.Name, 300)
		r.RequireMetric(metrics.BufferByteLimit.Name, 1<<20)
	})
}

func TestUnansweredProduceIsInFlightAndThenAnError(t *testing.T) {
	virtual(t, func(t *testing.T, r fixture) {
		cl := r.producer()
		workload.Send(t, cl, topic, 1, 1)
		fault := r.SilenceBroker(1, kmsg.Produce)
		cl.Produce(t.Context(), workload.Record(topic, 1), nil)
		time.Sleep(5 * time.Second)
		require.Equal(t, 1, fault.Hits())
		r.RequireMetric(metrics.SenderInFlight.Name, 1)
		assert.Equal(t, hooks.Active, r.facts("producer").Sender.State)

		time.Sleep(30 * time.Second)
		r.RequireMetric(metrics.RequestErrors.Name, 1, api("Produce"), errorType("no_response"))
		r.RequireMetric(metrics.ProduceDuration.Name, 1)
		r.RequireMetric(metrics.SenderAlive.Name, 0)
	})
}

func TestFailedRecordsAreCountedByError(t *testing.T) {
	virtual(t, func(t *testing.T, r fixture) {
		cl := r.producer()
		r.FailPartition(topic, 0, kerr.InvalidRecord)
		huge := workload.Record(topic, 1)
		huge.Value = make([]byte, 2<<20)
		results := cl.ProduceSync(t.Context(), workload.Record(topic, 0), workload.Record(topic, 0), huge, workload.Record("bad\xff", 0))
		for _, result := range results {
			require.Error(t, result.Err)
		}
		r.RequireMetric(metrics.RecordErrors.Name, 2, errorType("INVALID_RECORD"))
		r.RequireMetric(metrics.RecordErrors.Name, 1, errorType("MESSAGE_TOO_LARGE"))
		r.RequireMetric(metrics.RecordErrors.Name, 1, metrics.KeyTopic.String("bad\uFFFD"))
		r.RequireMetric(metrics.SentMessages.Name, 2, errorType("INVALID_RECORD"))
		r.RequireMetric(metrics.SentMessages.Name, 2)
		r.RequireMetric(metrics.SenderAlive.Name, 1)
	})
}

func TestABlockedPromiseIsToldFromAStalledBroker(t *testing.T) {
	for name, further := range map[string]int{"the last record's": 0, "with more behind it": 3} {
		t.Run(name, func(t *testing.T) {
			virtual(t, func(t *testing.T, r fixture) {
				cl, gate := r.producer(), workload.NewGate(t)
				gate.Shut()
				cl.Produce(context.Background(), workload.Record(topic, 0), func(*kgo.Record, error) { gate.Pass() })
				for range further {
					cl.Produce(context.Background(), workload.Record(topic, 0), nil)
				}
				time.Sleep(33 * time.Second)
				require.EqualValues(t, 1, gate.Held.Load())
				r.RequireMetric(metrics.SenderAlive.Name, 0)
				sender := r.facts("producer").Sender
				assert.NotZero(t, sender.BlockedSince)
				assert.Empty(t, sender.Stalled)

				gate.Open()
				r.RequireMetric(metrics.SenderAlive.Name, 1)
			})
		})
	}
}

// With manual flushing records wait by design, so only the count of promises can tell.
func TestABlockedPromiseInAFlush(t *testing.T) {
	for _, c := range []struct{ records, blocked int }{{5, 0}, {5, 3}, {255, 253}, {256, 0}, {256, 247}, {3001, 1500}, {3001, 2991}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			virtual(t, func(t *testing.T, r fixture) {
				cl, gate := r.producer(kgo.ManualFlushing()), workload.NewGate(t)
				gate.Shut()
				for range c.records {
					cl.Produce(context.Background(), workload.Record(topic, 0), func(record *kgo.Record, _ error) {
						if record.Offset == int64(c.blocked) {
							gate.Pass()
						}
					})
				}
				flushed := make(chan error)
				go func() { flushed <- cl.Flush(t.Context()) }()
				time.Sleep(33 * time.Second)
				assert.EqualValues(t, 1, gate.Held.Load())
				assert.NotZero(t, r.facts("producer").Sender.BlockedSince)
				gate.Open()
				require.NoError(t, <-flushed)
			})
		})
	}
}

func TestFinishedPromisesAreNeverBlamedWhateverTheBatches(t *testing.T) {
	for name, acks := range map[string]kgo.Acks{"acks": kgo.LeaderAck(), "no acks": kgo.NoAck()} {
		t.Run(name, func(t *testing.T) {
			virtual(t, func(t *testing.T, r fixture) {
				cl, rng := r.producer(kgo.ManualFlushing(), kgo.RequiredAcks(acks), kgo.DisableIdempotentWrite()), rand.New(rand.NewPCG(1, 0))
				for range 30 {
					for partition := range 1 + rng.Int32N(6) {
						for range rng.IntN(900) {
							cl.Produce(context.Background(), workload.Record(topic, partition), nil)
						}
					}
					require.NoError(t, cl.Flush(t.Context()))
					// One more keeps the buffer from being seen empty, if the flush does not take it along.
					synctest.Wait()
					cl.Produce(context.Background(), workload.Record(topic, 0), nil)
					time.Sleep(33 * time.Second)
					require.Equal(t, hooks.Waiting, r.facts("producer").Sender.State)
				}
			})
		})
	}
}

func TestHeldBackRecordsAreWaitingNotStuck(t *testing.T) {
	for name, opt := range map[string]kgo.Opt{"linger": kgo.ProducerLinger(time.Minute), "manual flushing": kgo.ManualFlushing()} {
		t.Run(name, func(t *testing.T) {
			virtual(t, func(t *testing.T, r fixture) {
				r.producer(opt).Produce(context.Background(), workload.Record(topic, 0), nil)
				time.Sleep(59 * time.Second)
				r.RequireMetric(metrics.BufferRecords.Name, 1)
				r.RequireMetric(metrics.SenderAlive.Name, 1)
				assert.Equal(t, hooks.Waiting, r.facts("producer").Sender.State)
			})
		})
	}
}

func TestThrottlesAndFailedDialsAreMeasured(t *testing.T) {
	virtual(t, func(t *testing.T, r fixture) {
		cl := r.producer()
		throttle := r.Throttle(0, 1500*time.Millisecond)
		workload.Send(t, cl, topic, 0, 1)
		workload.Send(t, cl, topic, 0, 1)
		require.Equal(t, 2, throttle.Hits())
		assert.InDelta(t, 3, r.HistogramSum(metrics.ThrottleDuration.Name, onBroker("0")), 1e-9)
		assert.InDelta(t, 1.5, r.HistogramSum(metrics.ProduceWait.Name), 0.02)
		assert.Zero(t, r.HistogramSum(metrics.ProduceDuration.Name), "the wait is no part of the round trip")

		r.RefuseDials(2)
		cl.Produce(context.Background(), workload.Record(topic, 2), nil)
		time.Sleep(time.Second)
		assert.Positive(t, r.Metric(metrics.ConnectErrors.Name, onBroker("2"), errorType("dial_failed")))
	})
}

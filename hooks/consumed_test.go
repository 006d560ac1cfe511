//go:build synctests

package hooks_test

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/workload"
)

// consumerKinds are the options of each kind of consumer.
func consumerKinds() map[string][]kgo.Opt {
	return map[string][]kgo.Opt{
		"direct":  nil,
		"classic": {kgo.ConsumerGroup(group)},
		"KIP-848": {kgo.ConsumerGroup(group), kgo.ServerSideBalancer()},
		"share":   {kgo.ShareGroup(group)},
	}
}

func eachConsumerKind(t *testing.T, test func(t *testing.T, r fixture, kind []kgo.Opt)) {
	for name, kind := range consumerKinds() {
		t.Run(name, func(t *testing.T) {
			virtual(t, func(t *testing.T, r fixture) { test(t, r, kind) })
		})
	}
}

func (r fixture) reader(opts ...kgo.Opt) *kgo.Client {
	r.Kfake().SetGroupConfigs(group, map[string]string{"share.auto.offset.reset": "earliest"})
	return r.NewClient(append([]kgo.Opt{kgo.ClientID("reader"), kgo.ConsumeTopics(topic)}, opts...)...)
}

func (r fixture) fill(recordsEach int) {
	producer := r.producer()
	for partition := range int32(6) {
		workload.Send(r.t, producer, topic, partition, recordsEach)
	}
}

// take polls exactly that many records, at most limit at a time.
func take(t *testing.T, cl *kgo.Client, records, limit int) {
	for records > 0 {
		fetches := cl.PollRecords(t.Context(), min(records, limit))
		require.NoError(t, fetches.Err())
		records -= fetches.NumRecords()
	}
}

func TestAJobThatPollsAndEndsIsCounted(t *testing.T) {
	for name, end := range map[string]func(fixture, *kgo.Client, context.CancelFunc){
		"the client closes":  func(_ fixture, cl *kgo.Client, _ context.CancelFunc) { cl.Close() },
		"the Monitor closes": func(r fixture, _ *kgo.Client, _ context.CancelFunc) { r.Monitor.Close() },
		"the context ends":   func(_ fixture, _ *kgo.Client, cancel context.CancelFunc) { cancel() },
	} {
		t.Run(name, func(t *testing.T) {
			eachConsumerKind(t, func(t *testing.T, r fixture, kind []kgo.Opt) {
				workload.Send(t, r.producer(), topic, 0, 1000)
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				cl := r.reader(append(kind, kgo.WithContext(ctx))...)
				for polled := 0; polled < 1000; {
					polled += cl.PollFetches(ctx).NumRecords()
				}
				end(r, cl, cancel)
				r.RequireMetric(metrics.ConsumedMessages.Name, 1000)
			})
		})
	}
}

func TestWhatCloseDiscardsIsNotCounted(t *testing.T) {
	for _, limit := range []int{7, 300, 1000} {
		t.Run(strconv.Itoa(limit), func(t *testing.T) {
			eachConsumerKind(t, func(t *testing.T, r fixture, kind []kgo.Opt) {
				r.fill(3000)
				cl := r.reader(kind...)
				time.Sleep(10 * time.Second)
				records := 1000 - 1000%min(limit, 100)
				take(t, cl, records, limit)
				require.Positive(t, cl.BufferedFetchRecords())
				cl.Close()
				r.RequireMetric(metrics.ConsumedMessages.Name, float64(records))
			})
		})
	}
}

func TestAPollThatReturnsNothingCountsNothing(t *testing.T) {
	for name, poll := range map[string]func(fixture, *kgo.Client){
		"it times out before the records come": func(r fixture, cl *kgo.Client) {
			ctx, cancel := context.WithTimeout(r.t.Context(), time.Second)
			defer cancel()
			require.Zero(r.t, cl.PollFetches(ctx).NumRecords())
			r.fill(10)
			time.Sleep(100 * time.Millisecond)
		},
		"its context has ended": func(r fixture, cl *kgo.Client) {
			r.fill(10)
			time.Sleep(time.Second)
			ctx, cancel := context.WithCancel(r.t.Context())
			cancel()
			require.Zero(r.t, cl.PollFetches(ctx).NumRecords())
		},
	} {
		t.Run(name, func(t *testing.T) {
			virtual(t, func(t *testing.T, r fixture) {
				cl := r.reader()
				poll(r, cl)
				require.Positive(t, cl.BufferedFetchRecords())
				cl.Close()
				r.RequireMetric(metrics.ConsumedMessages.Name, 0)
			})
		})
	}
}

func TestPollsOfSeveralGoroutinesAreCounted(t *testing.T) {
	eachConsumerKind(t, func(t *testing.T, r fixture, kind []kgo.Opt) {
		cl := r.reader(kind...)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var polled atomic.Int64
		var pollers sync.WaitGroup
		for _, limit := range []int{0, 7, 40} {
			pollers.Go(func() {
				for ctx.Err() == nil {
					polled.Add(int64(cl.PollRecords(ctx, limit).NumRecords()))
					time.Sleep(10 * time.Millisecond)
				}
			})
		}
		for range 5 {
			r.fill(100)
			time.Sleep(10 * time.Second)
		}
		cancel()
		pollers.Wait()
		cl.Close()
		require.GreaterOrEqual(t, polled.Load(), int64(3000))
		r.RequireMetric(metrics.ConsumedMessages.Name, float64(polled.Load()))
	})
}

func TestRecordsTakenFromAFullBufferAreCounted(t *testing.T) {
	virtual(t, func(t *testing.T, r fixture) {
		r.fill(3000)
		cl := r.reader()
		time.Sleep(10 * time.Second)
		require.EqualValues(t, 18000, cl.BufferedFetchRecords())
		take(t, cl, 4800, 100)
		r.RequireMetric(metrics.ConsumedMessages.Name, 4800)
	})
}

func TestRecordsThatAPauseDropsAreNotCounted(t *testing.T) {
	eachConsumerKind(t, func(t *testing.T, r fixture, kind []kgo.Opt) {
		workload.Send(t, r.producer(), topic, 0, 100)
		cl := r.reader(kind...)
		time.Sleep(10 * time.Second)
		take(t, cl, 30, 30)
		cl.PauseFetchPartitions(map[string][]int32{topic: {0}})
		require.EqualValues(t, 70, cl.BufferedFetchRecords())
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.Zero(t, cl.PollFetches(ctx).NumRecords())
		r.RequireMetric(metrics.ConsumedMessages.Name, 30)

		cl.ResumeFetchPartitions(map[string][]int32{topic: {0}})
		take(t, cl, 70, 70)
		cl.PauseFetchPartitions(map[string][]int32{topic: {0}})
		r.RequireMetric(metrics.ConsumedMessages.Name, 100)
		r.RequireMetric(metrics.FetchRecords.Name, 170)
	})
}

func TestAbortedTransactionsCountWhatTheyWereHanded(t *testing.T) {
	virtual(t, func(t *testing.T, r fixture) {
		workload.Send(t, r.producer(), topic, 0, 100)
		opts, err := r.Monitor.Wrap(append(r.ClientOptions(), kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.TransactionalID("txn"))...)
		require.NoError(t, err)
		session, err := kgo.NewGroupTransactSession(opts...)
		require.NoError(t, err)
		defer session.Close()
		for range 10 {
			require.Equal(t, 60, session.PollRecords(t.Context(), 60).NumRecords())
			require.NoError(t, session.Begin())
			committed, err := session.End(t.Context(), kgo.TryAbort)
			require.NoError(t, err)
			require.False(t, committed)
		}
		r.RequireMetric(metrics.ConsumedMessages.Name, 600)
	})
}

func TestAShareMemberFetchesOnlyWhatItAcquires(t *testing.T) {
	virtual(t, func(t *testing.T, r fixture) {
		workload.Send(t, r.producer(), topic, 0, 1000)
		cl := r.reader(kgo.ShareGroup(group), kgo.ShareMaxRecords(50), kgo.ShareMaxRecordsStrict())
		take(t, cl, 1000, 1000)
		r.RequireMetric(metrics.FetchBatches.Name, 20)
		r.RequireMetric(metrics.FetchRecords.Name, 1000)
		r.RequireMetric(metrics.ConsumedMessages.Name, 1000)
	})
}

func TestAFetchFromTheMiddleOfABatchCountsOnlyTheRest(t *testing.T) {
	virtual(t, func(t *testing.T, r fixture) {
		workload.Send(t, r.producer(), topic, 0, 100)
		cl := r.NewClient(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {0: kgo.NewOffset().At(70)}}))
		require.Equal(t, 30, cl.PollFetches(t.Context()).NumRecords())
		r.RequireMetric(metrics.FetchBatches.Name, 1)
		r.RequireMetric(metrics.FetchRecords.Name, 30)
		r.RequireMetric(metrics.ConsumedMessages.Name, 30)
	})
}

func TestMarkersCountIfTheApplicationAsksForThem(t *testing.T) {
	virtual(t, func(t *testing.T, r fixture) {
		producer := r.producer(kgo.TransactionalID("txn"))
		require.NoError(t, producer.BeginTransaction())
		workload.Send(t, producer, topic, 0, 10)
		require.NoError(t, producer.EndTransaction(t.Context(), kgo.TryCommit))
		take(t, r.reader(kgo.KeepControlRecords()), 11, 100)
		r.RequireMetric(metrics.ConsumedMessages.Name, 11)
	})
}

func TestACompactedBatchIsCountedFromAnyOffset(t *testing.T) {
	const compacted = "compacted"
	for start, want := range map[int64]int{0: 60, 50: 51} {
		virtual(t, func(t *testing.T, r fixture) {
			require.NoError(t, r.Kfake().CreateTopic(compacted, 1, map[string]string{"cleanup.policy": "compact"}))
			producer := r.producer()
			var records []*kgo.Record
			for i := range 100 {
				records = append(records, &kgo.Record{Topic: compacted, Key: []byte(strconv.Itoa(max(i, 41))), Value: []byte("value")})
			}
			require.NoError(t, producer.ProduceSync(t.Context(), records...).FirstErr())
			require.NoError(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: compacted, Key: []byte("last"), Value: []byte("value")}).FirstErr())
			r.Kfake().Compact()

			cl := r.NewClient(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{compacted: {0: kgo.NewOffset().At(start)}}))
			time.Sleep(100 * time.Millisecond)
			assert.Equal(t, want, cl.PollFetches(t.Context()).NumRecords())
			r.RequireMetric(metrics.ConsumedMessages.Name, float64(want))
		})
	}
}

//go:build synctests

package kmontest_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"example.com/kmon/kmon/kmontest"
)

// loopTime is how long each loop runs. If the clock froze, its test would never end.
const loopTime = 30 * time.Second

// spin repeats a step without sleeping for loopTime, and returns the number of steps.
func spin(t *testing.T, step func(context.Context)) (steps int) {
	for ctx := within(t, loopTime); ctx.Err() == nil; steps++ {
		step(ctx)
	}
	return steps
}

func TestTheClockMovesAfterATopicIsRecreated(t *testing.T) {
	for name, join := range map[string][]kgo.Opt{
		"direct":  nil,
		"classic": {kgo.ConsumerGroup(group)},
		"KIP-848": {kgo.ConsumerGroup(group), kgo.ServerSideBalancer()},
		"share":   {kgo.ShareGroup(group)},
	} {
		t.Run(name, func(t *testing.T) {
			kmontest.Virtual(t, func(t *testing.T) {
				c := newCluster(t)
				cl := newClient(t, append(c.ClientOptions(), kgo.ConsumeTopics(topic)), join...)
				pollFor(t, cl, time.Minute)
				writeBatches(t, c, 3)
				offsets, _ := pollFor(t, cl, time.Minute)
				require.Len(t, offsets, 9)

				require.NoError(t, c.Kfake().DeleteTopic(topic))
				require.NoError(t, c.Kfake().CreateTopic(topic, 6, nil))
				writeBatches(t, c, 1)
				pollFor(t, cl, 2*time.Minute)
			})
		})
	}
}

func TestTheClockMovesThroughErrorsFromAControlFunction(t *testing.T) {
	for name, test := range map[string]struct {
		key     kmsg.Key
		respond func(kmsg.Request) (kmsg.Response, error)
	}{
		"a heartbeat that forces a rejoin": {kmsg.Heartbeat, func(req kmsg.Request) (kmsg.Response, error) {
			return &kmsg.HeartbeatResponse{Version: req.GetVersion(), ErrorCode: kerr.RebalanceInProgress.Code}, nil
		}},
		"a join that is repeated": {kmsg.JoinGroup, func(req kmsg.Request) (kmsg.Response, error) {
			return &kmsg.JoinGroupResponse{Version: req.GetVersion(), ErrorCode: kerr.MemberIDRequired.Code, MemberID: "a"}, nil
		}},
		"a fetch that is out of range": {kmsg.Fetch, func(req kmsg.Request) (kmsg.Response, error) {
			resp := &kmsg.FetchResponse{Version: req.GetVersion()}
			for _, asked := range req.(*kmsg.FetchRequest).Topics {
				failed := kmsg.FetchResponseTopic{TopicID: asked.TopicID}
				for _, p := range asked.Partitions {
					partition := kmsg.NewFetchResponseTopicPartition()
					partition.Partition = p.Partition
					partition.ErrorCode = kerr.OffsetOutOfRange.Code
					failed.Partitions = append(failed.Partitions, partition)
				}
				resp.Topics = append(resp.Topics, failed)
			}
			return resp, nil
		}},
		"a fetch that ends its connection": {kmsg.Fetch, func(kmsg.Request) (kmsg.Response, error) {
			return nil, errors.New("hang up")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			kmontest.Virtual(t, func(t *testing.T) {
				c := newCluster(t)
				var hits atomic.Int64
				c.Kfake().ControlKey(test.key.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
					c.Kfake().KeepControl()
					hits.Add(1)
					resp, err := test.respond(req)
					return resp, err, true
				})
				cl := newClient(t, c.ClientOptions(), kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic))
				pollFor(t, cl, loopTime)
				assert.Positive(t, hits.Load())
				assert.Less(t, hits.Load(), int64(10_000))
			})
		})
	}
}

func TestTheClockMovesWhileAnApplicationSeeksBack(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		c := newCluster(t)
		writeBatches(t, c, 3)
		cl := newClient(t, c.ClientOptions(), kgo.ConsumeTopics(topic))
		polls := spin(t, func(ctx context.Context) {
			cl.PollFetches(ctx)
			cl.SetOffsets(map[string]map[int32]kgo.EpochOffset{topic: {0: {Epoch: -1, Offset: 1}}})
		})
		assert.Greater(t, polls, 1000)
		assert.Less(t, polls, 5000)
	})
}

func TestTheClockMovesWhileACorruptBatchIsFetchedAgainAtOnce(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		c := newCluster(t)
		writeBatches(t, c, 1)
		fault := c.CorruptBatch(topic, 0, 0)
		leader := newClient(t, c.ClientOptions()).Broker(0)
		partition := kmsg.NewFetchRequestTopicPartition()
		partition.PartitionMaxBytes = 1 << 20
		fetch := kmsg.NewPtrFetchRequest()
		fetch.Topics = []kmsg.FetchRequestTopic{{
			TopicID:    c.Kfake().TopicInfo(topic).TopicID,
			Partitions: []kmsg.FetchRequestTopicPartition{partition},
		}}
		spin(t, func(context.Context) {
			_, err := fetch.RequestWith(t.Context(), leader)
			require.NoError(t, err)
		})
		assert.Greater(t, fault.Hits(), 1000)
		assert.Less(t, fault.Hits(), 5000)
	})
}

func TestTheClockMovesWhileEveryTransactionAborts(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		c := newCluster(t)
		writeBatches(t, c, 1)
		session, err := kgo.NewGroupTransactSession(append(c.ClientOptions(),
			kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.TransactionalID("ledger"), kgo.ProducerLinger(0))...)
		require.NoError(t, err)
		defer session.Close()
		require.NoError(t, c.Kfake().CreateTopic("output", 1, nil))

		aborts := spin(t, func(ctx context.Context) {
			session.PollFetches(ctx)
			require.NoError(t, session.Begin())
			require.NoError(t, session.ProduceSync(t.Context(), &kgo.Record{Topic: "output"}).FirstErr())
			_, err := session.End(t.Context(), kgo.TryAbort)
			require.NoError(t, err)
		})
		assert.Greater(t, aborts, 500)
		assert.Less(t, aborts, 5000)
	})
}

func TestTheClockMovesThroughALoopThatNeverRepeatsItself(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes 100,000 requests to tell this loop from heavy traffic")
	}
	kmontest.Virtual(t, func(t *testing.T) {
		cl := newClient(t, newCluster(t).ClientOptions())
		written := spin(t, func(context.Context) {
			require.NoError(t, cl.ProduceSync(t.Context(), &kgo.Record{Topic: topic}).FirstErr())
		})
		assert.InDelta(t, 105_000, written, 5000)

		time.Sleep(time.Minute)
		start := time.Now()
		for range 1000 {
			require.NoError(t, produce(t, cl, 0))
		}
		assert.Zero(t, time.Since(start), "the loop is forgotten once it has ended")
	})
}

func TestHeavyTrafficAtOneInstantIsNotDelayed(t *testing.T) {
	// Before Kafka 4.0, all of a producer's transactions begin and end with the same requests.
	for name, versions := range map[string]*kversion.Versions{"latest": kversion.Stable(), "3.9": kversion.V3_9_0()} {
		t.Run(name, func(t *testing.T) {
			kmontest.Virtual(t, func(t *testing.T) {
				c := newCluster(t, kmontest.WithKfakeOptions(kfake.MaxVersions(versions)))
				producer := newClient(t, c.ClientOptions(), kgo.TransactionalID("ledger"))
				consumer := newClient(t, c.ClientOptions(), kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit())
				pollFor(t, consumer, time.Minute)

				start := time.Now()
				for range 1500 {
					require.NoError(t, producer.BeginTransaction())
					require.NoError(t, produce(t, producer, 0))
					require.NoError(t, producer.EndTransaction(t.Context(), kgo.TryCommit))
					records := consumer.PollFetches(t.Context()).Records()
					require.Len(t, records, 1)
					require.NoError(t, consumer.CommitRecords(t.Context(), records...))
				}
				assert.Zero(t, time.Since(start))
			})
		})
	}
}

func TestACrowdThatAsksTheSameIsNotDelayed(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		c := newCluster(t, kmontest.WithBrokers(1))
		writeBatches(t, c, 1)
		start := time.Now()
		// A first fetch for only the empty partitions would wait for its records.
		first := kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {0: kgo.NewOffset().AtStart()}})
		var reading sync.WaitGroup
		for range 1100 {
			cl := newClient(t, c.ClientOptions(), first, kgo.DisableClientMetrics())
			reading.Go(func() { assert.Equal(t, 3, cl.PollFetches(t.Context()).NumRecords()) })
		}
		reading.Wait()
		assert.Zero(t, time.Since(start))
	})
}

//go:build synctests

package kmontest_test

import (
	"context"
	"net"
	"syscall"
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

// inEachGroupKind runs test in virtual time with the options that join the group.
func inEachGroupKind(t *testing.T, test func(t *testing.T, join ...kgo.Opt)) {
	for kind, join := range map[string][]kgo.Opt{
		"classic": {kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic)},
		"KIP-848": {kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.ServerSideBalancer()},
		"share":   {kgo.ShareGroup(group), kgo.ConsumeTopics(topic)},
	} {
		t.Run(kind, func(t *testing.T) {
			kmontest.Virtual(t, func(t *testing.T) { test(t, join...) })
		})
	}
}

func members(c *kmontest.Cluster) []string {
	var ids []string
	for _, m := range c.Kfake().GroupInfo(group).Members {
		ids = append(ids, m.ClientID)
	}
	return ids
}

func timeToProduce(t *testing.T, cl *kgo.Client, partition int32) time.Duration {
	t.Helper()
	start := time.Now()
	require.NoError(t, produce(t, cl, partition))
	return time.Since(start)
}

func TestSilenceBroker(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		c := newCluster(t)
		cl := newClient(t, c.ClientOptions())
		fault := c.SilenceBroker(1, kmsg.Produce)

		outcome := send(t, cl, 1)
		time.Sleep(5 * time.Minute)
		assert.Empty(t, outcome)
		assert.Greater(t, fault.Hits(), 1, "the client times out and retries")
		require.NoError(t, produce(t, cl, 0), "other brokers answer")
		_, err := cl.Broker(1).Request(t.Context(), kmsg.NewPtrMetadataRequest())
		require.NoError(t, err, "other requests are answered")
		assert.Zero(t, c.Kfake().PartitionInfo(topic, 1).HighWatermark)

		fault.Undo()
		fault.Undo()
		require.NoError(t, <-outcome)
		assert.EqualValues(t, 1, c.Kfake().PartitionInfo(topic, 1).HighWatermark)
	})
}

func TestSilenceHoldsAFetchThatWasAlreadyWaiting(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		c := newCluster(t)
		cl := newClient(t, c.ClientOptions(), kgo.ConsumeTopics(topic))
		time.Sleep(time.Second)
		fault := c.SilenceBroker(kmontest.AllBrokers, kmsg.Fetch)

		for p := range int32(3) {
			require.NoError(t, produce(t, cl, p))
		}
		assert.Zero(t, cl.PollFetches(within(t, time.Second)).NumRecords())
		assert.Equal(t, 3, fault.Hits())

		fault.Undo()
		time.Sleep(time.Millisecond)
		assert.Equal(t, 3, cl.PollFetches(within(t, time.Second)).NumRecords())
	})
}

func TestSlowBroker(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		opts, _, login := secured(t)
		c := newCluster(t, opts...)
		// Client metrics would open a connection, whose slow handshake holds up produces.
		cl := newClient(t, c.ClientOptions(), login, kgo.DisableClientMetrics())
		require.NoError(t, produce(t, cl, 1))

		fault := c.SlowBroker(1, 2*time.Second)
		assert.Equal(t, 2*time.Second, timeToProduce(t, cl, 1))
		assert.Zero(t, timeToProduce(t, cl, 0))
		assert.Positive(t, fault.Hits())

		fault.Undo()
		assert.Zero(t, timeToProduce(t, cl, 1))
	})
}

func TestThrottle(t *testing.T) {
	for name, versions := range map[string]*kversion.Versions{"latest": kversion.Stable(), "2.1": kversion.V2_1_0()} {
		t.Run(name, func(t *testing.T) {
			kmontest.Virtual(t, func(t *testing.T) {
				c := newCluster(t)
				announced := make(throttles, 10)
				cl := newClient(t, c.ClientOptions(), kgo.WithHooks(announced), kgo.MaxVersions(versions))
				fault := c.Throttle(1, 1500*time.Millisecond)

				require.NoError(t, produce(t, cl, 0))
				require.NoError(t, produce(t, cl, 1))
				assert.Equal(t, 1500*time.Millisecond, timeToProduce(t, cl, 1))
				assert.Equal(t, 2, fault.Hits())
				assert.Len(t, announced, 2)

				reader := newClient(t, c.ClientOptions(), kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {1: kgo.NewOffset().AtStart()}}))
				assert.Equal(t, 2, reader.PollFetches(within(t, time.Minute)).NumRecords(), "a throttled answer is real")
				assert.Greater(t, fault.Hits(), 2)

				fault.Undo()
				require.NoError(t, produce(t, cl, 1))
				assert.Zero(t, timeToProduce(t, cl, 1))
			})
		})
	}
}

func TestRefuseDials(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		c := newCluster(t)
		cl := newClient(t, c.ClientOptions())
		require.NoError(t, produce(t, cl, 1))

		one := c.RefuseDials(1)
		all := c.RefuseDials()
		dropped := one.Hits()
		assert.Positive(t, dropped)
		err := newClient(t, c.ClientOptions()).Ping(t.Context())
		require.ErrorIs(t, err, syscall.ECONNREFUSED)
		require.ErrorAs(t, err, new(*net.OpError))

		all.Undo()
		require.NoError(t, produce(t, cl, 0))
		outcome := send(t, cl, 1)
		time.Sleep(time.Minute)
		assert.Empty(t, outcome, "the other fault still holds")
		assert.Greater(t, one.Hits(), dropped)

		one.Undo()
		require.NoError(t, <-outcome)
	})
}

func TestKillMember(t *testing.T) {
	inEachGroupKind(t, func(t *testing.T, join ...kgo.Opt) {
		c := newCluster(t)
		newClient(t, append(c.ClientOptions(), kgo.ClientID("survivor")), join...)
		newClient(t, append(c.ClientOptions(), kgo.ClientID("victim")), join...)
		time.Sleep(time.Minute)

		fault := c.KillMember("victim")
		time.Sleep(35 * time.Second)
		assert.Len(t, members(c), 2, "no leave reaches the coordinator")
		time.Sleep(15 * time.Second)
		assert.Equal(t, []string{"survivor"}, members(c))
		assert.Positive(t, fault.Hits())

		fault.Undo()
		time.Sleep(time.Minute)
		assert.Len(t, members(c), 2)
	})
}

func TestFailPartitionOnProduce(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		c := newCluster(t)
		cl := newClient(t, c.ClientOptions())
		fault := c.FailPartition(topic, 3, kerr.InvalidRecord)

		require.ErrorIs(t, produce(t, cl, 3), kerr.InvalidRecord)
		require.NoError(t, produce(t, cl, 0), "the same broker's other partition")
		assert.Equal(t, 1, fault.Hits())
		for range 50 {
			assert.Zero(t, timeToProduce(t, cl, 0), "healthy requests are never taken for retries")
		}

		fault.Undo()
		require.NoError(t, produce(t, cl, 3))
	})
}

func TestFailPartitionOnFetch(t *testing.T) {
	for _, refusal := range []*kerr.Error{kerr.TopicAuthorizationFailed, kerr.KafkaStorageError, kerr.NotLeaderForPartition, kerr.UnknownServerError} {
		t.Run(refusal.Message, func(t *testing.T) {
			kmontest.Virtual(t, func(t *testing.T) {
				c := newCluster(t)
				cl := newClient(t, c.ClientOptions(), kgo.ConsumeTopics(topic))
				fault := c.FailPartition(topic, 3, refusal, kmsg.Fetch)
				require.NoError(t, produce(t, cl, 0))
				require.NoError(t, produce(t, cl, 3))
				pollForAMinute := func() (partitions []int32) {
					for ctx := within(t, time.Minute); ctx.Err() == nil; {
						cl.PollFetches(ctx).EachRecord(func(r *kgo.Record) { partitions = append(partitions, r.Partition) })
					}
					return partitions
				}

				assert.Equal(t, []int32{0}, pollForAMinute())
				assert.Greater(t, fault.Hits(), 1)
				fault.Undo()
				assert.Equal(t, []int32{3}, pollForAMinute())
			})
		})
	}
}

func TestFailHeartbeats(t *testing.T) {
	inEachGroupKind(t, func(t *testing.T, join ...kgo.Opt) {
		c := newCluster(t)
		newClient(t, c.ClientOptions(), join...)
		time.Sleep(time.Minute)

		fault := c.FailHeartbeats(group, kerr.CoordinatorLoadInProgress)
		elsewhere := c.FailHeartbeats("another", kerr.UnknownMemberID)
		_, err := c.Kfake().WaitGroupInfo(within(t, time.Minute), group, func(g *kfake.GroupInfo) bool {
			return g == nil || len(g.Members) == 0
		})
		require.NoError(t, err, "the session should expire")
		assert.Positive(t, fault.Hits())
		assert.Zero(t, elsewhere.Hits())

		fault.Undo()
		time.Sleep(time.Minute)
		assert.Len(t, members(c), 1)
	})
}

func TestRetriesWithoutBackoffLetTimePass(t *testing.T) {
	for _, refusal := range []*kerr.Error{kerr.UnknownMemberID, kerr.RebalanceInProgress} {
		t.Run(refusal.Message, func(t *testing.T) {
			inEachGroupKind(t, func(t *testing.T, join ...kgo.Opt) {
				c := newCluster(t)
				newClient(t, c.ClientOptions(), join...)
				time.Sleep(time.Second)

				fault := c.FailHeartbeats(group, refusal)
				time.Sleep(20 * time.Second)
				fault.Undo()
				assert.Positive(t, fault.Hits())
				assert.Less(t, fault.Hits(), 500)
			})
		})
	}
}

func TestRetriesOnNewConnectionsLetTimePass(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		c := newCluster(t)
		fault := c.FailRequests(kmsg.Fetch, kerr.OffsetOutOfRange)
		newClient(t, c.ClientOptions(), kgo.ConsumeTopics(topic))
		time.Sleep(3 * time.Second)
		fault.Undo()
		assert.Positive(t, fault.Hits())
		assert.Less(t, fault.Hits(), 5000)
	})
}

func TestHeartbeatsKeepKafkasPace(t *testing.T) {
	inEachGroupKind(t, func(t *testing.T, join ...kgo.Opt) {
		c := newCluster(t)
		newClient(t, append(c.ClientOptions(), kgo.HeartbeatInterval(5*time.Second)), join...)
		time.Sleep(time.Minute)
		keys := []kmsg.Key{kmsg.Heartbeat, kmsg.ConsumerGroupHeartbeat, kmsg.ShareGroupHeartbeat}
		seen := c.Kfake().Fault(kfake.Fault{Keys: keys, Observe: true, Count: -1})
		time.Sleep(time.Minute)
		assert.InDelta(t, 12, seen.Hits(), 1)
	})
}

func TestFailCommits(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		c := newCluster(t)
		cl := newClient(t, c.ClientOptions(), kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit())
		fault := c.FailCommits(group, kerr.GroupAuthorizationFailed)
		require.NoError(t, produce(t, cl, 0))
		records := cl.PollFetches(within(t, time.Minute)).Records()

		require.ErrorIs(t, cl.CommitRecords(t.Context(), records...), kerr.GroupAuthorizationFailed)
		assert.Equal(t, 1, fault.Hits())
		assert.Empty(t, c.Kfake().GroupInfo(group).Commits)

		fault.Undo()
		require.NoError(t, cl.CommitRecords(t.Context(), records...))
		assert.EqualValues(t, 1, c.Kfake().GroupInfo(group).Commits[topic][0].Offset)
	})
}

func TestFailRequests(t *testing.T) {
	for _, key := range []kmsg.Key{kmsg.ApiVersions, kmsg.Metadata, kmsg.FindCoordinator, kmsg.InitProducerID, kmsg.Produce, kmsg.EndTxn} {
		t.Run(key.Name(), func(t *testing.T) {
			kmontest.Virtual(t, func(t *testing.T) {
				c := newCluster(t)
				transact := func() error {
					cl := newClient(t, c.ClientOptions(), kgo.TransactionalID("ledger"))
					if err := cl.BeginTransaction(); err != nil {
						return err
					}
					if err := produce(t, cl, 0); err != nil {
						return err
					}
					return cl.EndTransaction(context.Background(), kgo.TryCommit)
				}

				fault := c.FailRequests(key, kerr.InvalidRequest)
				require.Error(t, transact())
				assert.Positive(t, fault.Hits())
				fault.Undo()
				require.NoError(t, transact())
			})
		})
	}
}

func TestMoveLeaders(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		c := newCluster(t)
		cl := newClient(t, c.ClientOptions())
		require.NoError(t, produce(t, cl, 0))

		fault := c.MoveLeaders()
		assert.Equal(t, []int32{1, 2, 0, 1, 2, 0}, leaders(c))
		assert.Equal(t, 6, fault.Hits())
		require.NoError(t, produce(t, cl, 0), "the client follows")

		fault.Undo()
		assert.Equal(t, []int32{0, 1, 2, 0, 1, 2}, leaders(c))
		require.NoError(t, produce(t, cl, 0))
	})
}

func TestAdvanceRetention(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		c := newCluster(t)
		producer := newClient(t, c.ClientOptions())
		for range 5 {
			require.NoError(t, produce(t, producer, 0))
		}

		fault := c.AdvanceRetention(topic, 0, 3)
		assert.Equal(t, 3, fault.Hits())
		fault.Undo()

		records := newClient(t, c.ClientOptions(), kgo.ConsumeTopics(topic)).PollFetches(within(t, time.Minute)).Records()
		require.Len(t, records, 2)
		assert.EqualValues(t, 3, records[0].Offset)
	})
}

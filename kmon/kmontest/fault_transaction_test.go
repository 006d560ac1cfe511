//go:build synctests

package kmontest_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"example.com/kmon/kmon/kmontest"
)

// pollFor returns the offsets and the errors that a client's polls give in a span of time.
func pollFor(t *testing.T, cl *kgo.Client, d time.Duration) (offsets []int64, errs []error) {
	ctx := within(t, d)
	for {
		fetches := cl.PollFetches(ctx)
		if ctx.Err() != nil {
			return offsets, errs
		}
		fetches.EachRecord(func(r *kgo.Record) { offsets = append(offsets, r.Offset) })
		fetches.EachError(func(_ string, _ int32, err error) { errs = append(errs, err) })
	}
}

func lastStableOffset(c *kmontest.Cluster, partition int32) int64 {
	return c.Kfake().PartitionInfo(topic, partition).LastStableOffset
}

func TestOpenTransaction(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		opts, _, login := secured(t)
		c := newCluster(t, append(opts, kmontest.WithKfakeOptions(kfake.EnableACLs()))...)
		cl := newClient(t, c.ClientOptions(), login, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
		require.NoError(t, produce(t, cl, 1))

		fault := c.OpenTransaction(topic, 1)
		require.NoError(t, produce(t, cl, 1))
		offsets, _ := pollFor(t, cl, 3*time.Hour)
		assert.EqualValues(t, 1, lastStableOffset(c, 1))
		assert.Equal(t, []int64{0}, offsets)
		assert.Equal(t, 1, fault.Hits())

		fault.Undo()
		fault.Undo()
		offsets, errs := pollFor(t, cl, time.Minute)
		assert.Equal(t, []int64{2}, offsets, "the aborted record is left out")
		assert.Empty(t, errs)

		offsets, errs = pollFor(t, newClient(t, c.ClientOptions(), login, kgo.ConsumeTopics(topic)), time.Minute)
		assert.Equal(t, []int64{0, 1, 2}, offsets, "read_uncommitted gets it")
		assert.Empty(t, errs)
	})
}

func TestOpenTransactionsOverlapWithOtherFaults(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		c := newCluster(t)
		c.RefuseDials()
		c.SilenceBroker(kmontest.AllBrokers)
		failing := c.FailPartition(topic, 0, kerr.NotEnoughReplicas)
		for _, key := range []kmsg.Key{kmsg.Metadata, kmsg.InitProducerID, kmsg.AddPartitionsToTxn, kmsg.EndTxn} {
			c.FailRequests(key, kerr.InvalidRequest)
		}

		first := c.OpenTransaction(topic, 0)
		second := c.OpenTransaction(topic, 0)
		c.MoveLeaders()
		c.Kfake().RehashCoordinators()
		assert.Zero(t, lastStableOffset(c, 0))
		first.Undo()
		assert.EqualValues(t, 1, lastStableOffset(c, 0))
		second.Undo()
		assert.EqualValues(t, 4, lastStableOffset(c, 0))
		assert.Zero(t, failing.Hits())
	})
}

func TestOpenTransactionKeepsTheLimitOnOtherTimeouts(t *testing.T) {
	for limit, configs := range map[time.Duration]map[string]string{
		15 * time.Minute: nil,
		time.Minute:      {"transaction.max.timeout.ms": "60000"},
	} {
		kmontest.Virtual(t, func(t *testing.T) {
			c := newCluster(t, kmontest.WithKfakeOptions(kfake.BrokerConfigs(configs)))
			c.OpenTransaction(topic, 0)
			initWith := func(timeout time.Duration) error {
				cl := newClient(t, c.ClientOptions(), kgo.TransactionalID("ledger"), kgo.TransactionTimeout(timeout))
				_, _, err := cl.ProducerID(t.Context())
				return err
			}
			require.NoError(t, initWith(limit))
			require.ErrorIs(t, initWith(limit+time.Second), kerr.InvalidTransactionTimeout)
		})
	}
}

func TestKfakesDefaultUserCanLogInBesideTheKitsOwn(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		c := newCluster(t, kmontest.WithKfakeOptions(kfake.EnableSASL()))
		login := kgo.SASL(scram.Auth{User: "admin", Pass: "admin"}.AsSha256Mechanism())
		require.NoError(t, produce(t, newClient(t, c.ClientOptions(), login), 0))
	})
}

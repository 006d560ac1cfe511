package integration

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	loadInterval   = 200 * time.Millisecond
	maxLoadBatches = 3000
)

// background runs work until the returned function is called or the test ends.
func background(t *testing.T, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// startLoad keeps writing to every partition of the topics, on a client of its own.
func (c *cluster) startLoad(records *recordTracker, topics ...string) (stop func()) {
	c.t.Helper()
	client := c.newClient(
		kgo.ClientID("load"),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		// Otherwise stopping would wait for a broker that is down.
		kgo.AllowIdempotentProduceCancellation(),
	)
	return c.startLoadOn(client, records, topics...)
}

// startLoadOn is startLoad on the given client, which must partition manually.
// By default franz-go does not abandon a record in flight, so the recordTracker misses none.
func (c *cluster) startLoadOn(client *kgo.Client, records *recordTracker, topics ...string) (stop func()) {
	partitions := c.partitionsOf(topics...)
	return background(c.t, func(ctx context.Context) {
		pace := time.NewTicker(loadInterval)
		defer pace.Stop()
		for range maxLoadBatches {
			var batch []*kgo.Record
			for _, p := range partitions {
				batch = append(batch, &kgo.Record{Topic: p.topic, Partition: p.partition, Value: []byte("load")})
			}
			for _, result := range client.ProduceSync(ctx, batch...) {
				if result.Err == nil {
					records.noteAcknowledged(idOf(result.Record))
				} else if ctx.Err() == nil {
					assert.NoError(c.t, result.Err, "producing the load")
					return
				}
			}
			select {
			case <-pace.C:
			case <-ctx.Done():
				return
			}
		}
	})
}

// send writes the same number of records to every partition of the topics, waits for the
// acknowledgements and returns their number. The client must partition manually.
func (c *cluster) send(client *kgo.Client, records *recordTracker, each int, topics ...string) int {
	c.t.Helper()
	var batch []*kgo.Record
	for _, p := range c.partitionsOf(topics...) {
		for range each {
			batch = append(batch, &kgo.Record{Topic: p.topic, Partition: p.partition, Value: []byte("counted")})
		}
	}
	ctx, cancel := context.WithTimeout(c.t.Context(), waitTimeout)
	defer cancel()
	require.NoError(c.t, client.ProduceSync(ctx, batch...).FirstErr())
	for _, record := range batch {
		records.noteAcknowledged(idOf(record))
	}
	return len(batch)
}

func (c *cluster) partitionsOf(topics ...string) []topicPartition {
	var partitions []topicPartition
	for _, topic := range topics {
		for partition := range c.topics[topic] {
			partitions = append(partitions, topicPartition{topic, partition})
		}
	}
	return partitions
}

// consume polls a client, and notes each record as received. Stopping leaves the client open.
func consume(t *testing.T, client *kgo.Client, records *recordTracker) (stop func()) {
	clientID := client.OptValue(kgo.ClientID).(string)
	return background(t, func(ctx context.Context) {
		for ctx.Err() == nil {
			fetches := client.PollFetches(ctx)
			if fetches.IsClientClosed() {
				return
			}
			fetches.EachRecord(func(record *kgo.Record) { records.noteReceived(clientID, idOf(record)) })
			fetches.EachError(func(topic string, partition int32, err error) {
				if !errors.Is(err, context.Canceled) {
					t.Logf("%s: polling %q %d: %v", clientID, topic, partition, err)
				}
			})
		}
	})
}

package integration

import (
	"maps"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

type recordID struct {
	topicPartition
	offset int64
}

func idOf(record *kgo.Record) recordID {
	return recordID{topicPartition{record.Topic, record.Partition}, record.Offset}
}

// A recordTracker compares the records that the brokers acknowledged with those that consumers received.
type recordTracker struct {
	mu           sync.Mutex // guards the fields below
	acknowledged []recordID
	received     map[recordID]bool
	deliveries   int                       // a record that is received twice counts twice
	readers      map[topicPartition]string // the latest reader's client ID
}

func newRecordTracker() *recordTracker {
	return &recordTracker{received: map[recordID]bool{}, readers: map[topicPartition]string{}}
}

func (r *recordTracker) noteAcknowledged(id recordID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.acknowledged = append(r.acknowledged, id)
}

func (r *recordTracker) noteReceived(clientID string, id recordID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.received[id] = true
	r.deliveries++
	r.readers[id.topicPartition] = clientID
}

// forgetAcknowledged stops expecting consumers to receive what has been written so far.
func (r *recordTracker) forgetAcknowledged() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.acknowledged = nil
}

func (r *recordTracker) totals() (acknowledged, delivered int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.acknowledged), r.deliveries
}

// awaitReaders waits until, from now on, each partition has given a record to its owner.
func (r *recordTracker) awaitReaders(t *testing.T, want owners) {
	t.Helper()
	r.mu.Lock()
	clear(r.readers)
	r.mu.Unlock()
	eventually(t, "every partition is read by its owner", func(t *assert.CollectT) {
		r.mu.Lock()
		defer r.mu.Unlock()
		require.Equal(t, want, owners(maps.Clone(r.readers)))
	})
}

// awaitAllReceived waits until no acknowledged record is missing. Stop the load first.
func (r *recordTracker) awaitAllReceived(t *testing.T) {
	t.Helper()
	eventually(t, "every acknowledged record is received", func(t *assert.CollectT) {
		r.mu.Lock()
		defer r.mu.Unlock()
		require.NotEmpty(t, r.acknowledged)
		for _, id := range r.acknowledged {
			require.True(t, r.received[id], "%+v is missing", id)
		}
	})
}

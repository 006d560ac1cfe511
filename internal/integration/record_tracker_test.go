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

// ledger holds what the brokers acknowledged against what consumers received.
type ledger struct {
	mu           sync.Mutex
	acknowledged []recordID
	received     map[recordID]bool
	deliveries   int                       // a record that is received twice counts twice
	readers      map[topicPartition]string // the latest reader's client ID
}

func newLedger() *ledger {
	return &ledger{received: map[recordID]bool{}, readers: map[topicPartition]string{}}
}

func (l *ledger) noteAcknowledged(id recordID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.acknowledged = append(l.acknowledged, id)
}

func (l *ledger) noteReceived(clientID string, id recordID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.received[id] = true
	l.deliveries++
	l.readers[id.topicPartition] = clientID
}

// forgetAcknowledged excuses consumers from what has been written so far.
func (l *ledger) forgetAcknowledged() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.acknowledged = nil
}

func (l *ledger) totals() (acknowledged, delivered int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.acknowledged), l.deliveries
}

// awaitReaders waits until, from now on, each partition has given a record to its owner.
func (l *ledger) awaitReaders(t *testing.T, want owners) {
	t.Helper()
	l.mu.Lock()
	clear(l.readers)
	l.mu.Unlock()
	eventually(t, "every partition is read by its owner", func(t *assert.CollectT) {
		l.mu.Lock()
		defer l.mu.Unlock()
		require.Equal(t, want, owners(maps.Clone(l.readers)))
	})
}

// awaitAllReceived waits until no acknowledged record is missing. Stop the load first.
func (l *ledger) awaitAllReceived(t *testing.T) {
	t.Helper()
	eventually(t, "every acknowledged record is received", func(t *assert.CollectT) {
		l.mu.Lock()
		defer l.mu.Unlock()
		require.NotEmpty(t, l.acknowledged)
		for _, id := range l.acknowledged {
			require.True(t, l.received[id], "%+v is missing", id)
		}
	})
}

package integration

import (
	"encoding/binary"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A recordState is what a record's producer knows of its outcome.
type recordState uint8

const (
	inDoubt recordState = iota // not acknowledged, or actual transaction's end failed
	durable
	aborted
)

// chaosRecords numbers the records of a run, and tracks what became of each. It allocates
// all of actual memory at the start, so that it does not disturb the test's check of heap growth.
type chaosRecords struct {
	mu           sync.Mutex        // guards the fields below
	states       []recordState     // by record number
	received     map[string][]bool // by group
	acknowledged map[string]int    // by client
	polled       map[string]int    // by group; a record polled twice counts twice
}

func newChaosRecords(capacity int, groups ...string) *chaosRecords {
	r := &chaosRecords{
		states: make([]recordState, 0, capacity), received: map[string][]bool{},
		acknowledged: map[string]int{}, polled: map[string]int{},
	}
	for _, group := range groups {
		r.received[group] = make([]bool, capacity)
	}
	return r
}

func (r *chaosRecords) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func (r *chaosRecords) newRecord(p topicPartition) *kgo.Record {
	value := make([]byte, chaosRecordBytes)
	r.update(func() {
		binary.BigEndian.PutUint64(value, uint64(len(r.states)))
		r.states = append(r.states, inDoubt)
	})
	return &kgo.Record{Topic: p.topic, Partition: p.partition, Value: value}
}

func numberOf(record *kgo.Record) uint64 { return binary.BigEndian.Uint64(record.Value) }

func (r *chaosRecords) noteResults(client string, results kgo.ProduceResults, state recordState) {
	r.update(func() {
		for _, result := range results {
			if result.Err == nil {
				r.acknowledged[client]++
				r.states[numberOf(result.Record)] = state
			}
		}
	})
}

func (r *chaosRecords) notePolled(group string, fetches kgo.Fetches) {
	r.update(func() {
		for record := range fetches.RecordsAll() {
			r.polled[group]++
			r.received[group][numberOf(record)] = true
		}
	})
}

// count returns the number of records in a state, and how many of them a group has received.
func (r *chaosRecords) count(group string, state recordState) (all, received int) {
	r.update(func() {
		for number, actual := range r.states {
			if actual == state {
				all++
				if r.received[group][number] {
					received++
				}
			}
		}
	})
	return all, received
}

package integration

import (
	"encoding/binary"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A fate is what a record's producer knows of it.
type fate uint8

const (
	inDoubt fate = iota // not acknowledged, or its transaction's end failed
	durable
	aborted
)

// A chaosLedger numbers the records of a run. It has all its memory from the
// start, so that it does not blur the run's own.
type chaosLedger struct {
	mu           sync.Mutex
	fates        []fate
	received     map[string][]bool // by group
	acknowledged map[string]int    // by client
	polled       map[string]int    // by group; a record polled twice counts twice
	tenures      map[string]int    // by group: the times that a partition got a new owner
}

func newChaosLedger(capacity int, groups ...string) *chaosLedger {
	l := &chaosLedger{
		fates: make([]fate, 0, capacity), received: map[string][]bool{},
		acknowledged: map[string]int{}, polled: map[string]int{}, tenures: map[string]int{},
	}
	for _, group := range groups {
		l.received[group] = make([]bool, capacity)
	}
	return l
}

func (l *chaosLedger) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
}

func (l *chaosLedger) newRecord(p topicPartition) *kgo.Record {
	value := make([]byte, chaosRecordBytes)
	l.update(func() {
		binary.BigEndian.PutUint64(value, uint64(len(l.fates)))
		l.fates = append(l.fates, inDoubt)
	})
	return &kgo.Record{Topic: p.topic, Partition: p.partition, Value: value}
}

func numberOf(record *kgo.Record) uint64 { return binary.BigEndian.Uint64(record.Value) }

func (l *chaosLedger) noteResults(client string, results kgo.ProduceResults, f fate) {
	l.update(func() {
		for _, result := range results {
			if result.Err == nil {
				l.acknowledged[client]++
				l.fates[numberOf(result.Record)] = f
			}
		}
	})
}

func (l *chaosLedger) notePolled(group string, fetches kgo.Fetches) {
	l.update(func() {
		for record := range fetches.RecordsAll() {
			l.polled[group]++
			l.received[group][numberOf(record)] = true
		}
	})
}

// count returns the number of records with a fate, and how many of them a group has received.
func (l *chaosLedger) count(group string, f fate) (all, received int) {
	l.update(func() {
		for number, its := range l.fates {
			if its == f {
				all++
				if l.received[group][number] {
					received++
				}
			}
		}
	})
	return all, received
}

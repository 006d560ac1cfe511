//go:build synctests

package kmon_test

import (
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A recordLedger is the oracle's record of what was produced and handled. It knows nothing of kmon.
type recordLedger struct {
	mu sync.Mutex
	// entries are in the order of sending. A record's key is its index.
	entries []entry
}

type entry struct {
	partition int32
	offset    int64 // -1 until the broker acknowledges the record
	sentAt    time.Time
	// readableAt is zero until the record is acknowledged and, for a read_committed consumer, committed.
	readableAt time.Time
	done       bool
}

// add notes a record that is about to be produced, and gives it its key.
func (l *recordLedger) add(r *kgo.Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	r.Key = strconv.AppendInt(nil, int64(len(l.entries)), 10)
	l.entries = append(l.entries, entry{partition: r.Partition, offset: -1, sentAt: time.Now()})
}

// update ignores records that the upstream producer did not send.
func (l *recordLedger) update(records []*kgo.Record, change func(*entry, *kgo.Record)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range records {
		if i, err := strconv.Atoi(string(r.Key)); err == nil {
			change(&l.entries[i], r)
		}
	}
}

func (l *recordLedger) acknowledged(records []*kgo.Record) {
	l.update(records, func(e *entry, r *kgo.Record) { e.offset = r.Offset })
}

func (l *recordLedger) readable(records []*kgo.Record) {
	l.update(records, func(e *entry, _ *kgo.Record) { e.readableAt = time.Now() })
}

func (l *recordLedger) finished(records []*kgo.Record) {
	l.update(records, func(e *entry, _ *kgo.Record) { e.done = true })
}

// first returns the earliest entry that matches.
func (l *recordLedger) first(matches func(entry) bool) (entry, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.IndexFunc(l.entries, matches)
	if i < 0 {
		return entry{}, false
	}
	return l.entries[i], true
}

func (l *recordLedger) has(matches func(entry) bool) bool {
	_, ok := l.first(matches)
	return ok
}

// leadsToFirstUnfinished reports whether reading a partition from offset gives its first unfinished
// record first. That is so for the record's own offset, and for transaction markers just before it.
func (l *recordLedger) leadsToFirstUnfinished(partition int32, offset int64) bool {
	unfinished, ok := l.first(func(e entry) bool { return e.partition == partition && !e.done })
	read, _ := l.first(func(e entry) bool { return e.partition == partition && e.offset >= offset })
	return ok && read == unfinished
}

func (e entry) waiting() bool { return !e.readableAt.IsZero() && !e.done }

// waitingSince returns when the oldest unfinished record became readable.
func (l *recordLedger) waitingSince() (time.Time, bool) {
	e, ok := l.first(entry.waiting)
	return e.readableAt, ok
}

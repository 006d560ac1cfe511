package worklist

import (
	"cmp"
	"slices"
	"time"

	"example.com/kmon/internal/stacktag"
)

// A Snapshot describes a client's jobs. The zero value has none.
type Snapshot struct {
	Unfinished int64
	// Age is the time since the oldest unfinished record was added.
	Age time.Duration
	// Waiting has the record that holds up each partition.
	Waiting []Record
	Unsafe  []UnsafeCommit
	// OverLimit is set if jobs have lately been folded, which began at OverLimitSince.
	OverLimit      bool
	OverLimitSince time.Duration
}

// A Record is the one that holds up a partition.
type Record struct {
	Topic     string
	Partition int32
	Offset    int64
	// Finished is the offset below which all of the partition's jobs have finished.
	Finished int64
	// Since is when it was first tried or, if that was earlier, when it ceased to wait behind other records.
	Since     time.Duration
	Attempts  int
	ErrorType string // of the last attempt that failed
	// Running is set while an attempt is under way, which began at RunningSince and has that Tag.
	Running      bool
	RunningSince time.Duration
	Tag          stacktag.Tag
}

// An UnsafeCommit has passed the record at Offset before that was finished.
type UnsafeCommit struct {
	Topic     string
	Partition int32
	Offset    int64
	Since     time.Duration
}

// Describe adds the List's jobs to a Snapshot.
func (l *List) Describe(s *Snapshot, now time.Duration) {
	ttl := l.config.FaultTTL
	s.Unfinished += l.unfinished
	if l.overLimit.isRecent(ttl, now) && (!s.OverLimit || l.overLimit.since < s.OverLimitSince) {
		s.OverLimit = true
		s.OverLimitSince = l.overLimit.since
	}
	for _, p := range l.partitions {
		if p.oldest != nil {
			s.Age = max(s.Age, now-p.oldest.addedAt)
		}
		if record, ok := p.waiting(now); ok {
			s.Waiting = append(s.Waiting, record)
		}
		if p.unsafe.isRecent(ttl, now) {
			s.Unsafe = append(s.Unsafe, UnsafeCommit{Topic: p.topic, Partition: p.index, Offset: p.passed, Since: p.unsafe.since})
		}
	}
}

// Sort orders the Snapshot's lists by topic and partition.
func (s *Snapshot) Sort() {
	slices.SortFunc(s.Waiting, func(a, b Record) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	slices.SortFunc(s.Unsafe, func(a, b UnsafeCommit) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
}

// Waiting returns the record that holds up one partition, if there is one.
func (l *List) Waiting(topic string, index int32, now time.Duration) (Record, bool) {
	p := l.partitions[partitionID{topic, index}]
	if p == nil {
		return Record{}, false
	}
	return p.waiting(now)
}

// waiting prefers a record that keeps being gone back to over those that are only repeated with it.
func (p *partition) waiting(now time.Duration) (Record, bool) {
	record := Record{Topic: p.topic, Partition: p.index, Finished: p.finished().Offset}
	e := p.oldestKnown()
	if r := p.repeated; r.isRecent(now) && (e == nil || e.offset < r.offset) {
		record.Offset = r.offset
		record.Since = r.firstAt
		record.Attempts = int(r.count)
		record.ErrorType = r.errorType
		return record, true
	}
	// The application has no reason to start on a record that will come again.
	if e == nil || !e.started && p.comesAgain(e.offset) {
		return record, false
	}
	record.Offset = e.offset
	record.Since = p.oldestSince
	if e.count > 0 {
		record.Since = min(record.Since, e.firstAt)
	}
	record.Attempts = int(e.count)
	record.ErrorType = e.errorType
	if e.running > 0 {
		record.Running = true
		record.RunningSince = e.runningSince
		record.Tag = e.tag
	}
	return record, true
}

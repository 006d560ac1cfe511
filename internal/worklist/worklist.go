// Package worklist is the state machine of the records that an application has taken on
// and not yet finished. It says what is safe to commit, and which record has waited longest.
//
// It never reads the clock. Its times are durations since a start of the caller's
// choice, because they are cheaper to get and to keep than a time.Time.
//
// job.go has what the application tells it, position.go and commit.go what the wire
// shows, and finished.go what franz-go's own offsets add to that.
package worklist

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"
)

// Config is what a List must know of its client.
type Config struct {
	// ShareGroup is set if records come in any order, and have no offset to commit.
	ShareGroup bool
	// Limit is how many unfinished records are followed one by one, in all of the client's Lists.
	Limit int64
	// FaultTTL is how long an unsafe commit or a time over the limit is still reported after it has ended.
	FaultTTL time.Duration
}

// Totals are what the Lists of one client share. The zero value is ready.
type Totals struct {
	added   atomic.Uint64 // jobs, which gives each its serial number
	entries atomic.Int64
}

// A List is the state of a client's jobs in some of its partitions. The caller serializes all calls to one List.
type List struct {
	config     Config
	totals     *Totals
	partitions map[partitionID]*partition
	latest     *partition // the last that was looked up, or nil

	unfinished int64 // jobs, including the folded ones
	folded     int64
	progress   Progress // since the last MoveProgress
	overLimit  fault
	// beforeGain is how many jobs had been added when the member last gained some partition.
	beforeGain uint64

	// spare belongs to one List, since a Job may still look at an entry that is reused.
	spare sync.Pool
}

type partitionID struct {
	topic string
	index int32
}

// A fault is a condition that is reported for a while after it last held. The zero value never has.
type fault struct {
	happened bool
	since    time.Duration
	last     time.Duration
}

func (f *fault) note(ttl, now time.Duration) {
	if !f.isRecent(ttl, now) {
		*f = fault{happened: true, since: now}
	}
	f.last = now
}

func (f *fault) isRecent(ttl, now time.Duration) bool { return f.happened && now-f.last < ttl }

// New returns a List with no jobs.
func New(config Config, totals *Totals) *List {
	l := &List{config: config, totals: totals, partitions: map[partitionID]*partition{}}
	l.spare.New = func() any { return new(entry) }
	return l
}

// partition returns a partition's state, which it adds if there is none.
func (l *List) partition(topic string, index int32) *partition {
	if p := l.latest; p != nil && p.index == index && p.topic == topic {
		return p
	}
	id := partitionID{topic, index}
	p := l.partitions[id]
	if p == nil {
		p = &partition{partitionID: id}
		l.partitions[id] = p
	}
	l.latest = p
	return p
}

// Progress tells of the jobs that have finished in some time. The zero value has none.
type Progress struct{ lowestSerial uint64 }

// Made reports whether any job has finished.
func (p *Progress) Made() bool { return p.lowestSerial != 0 }

func (p *Progress) add(serial uint64) {
	if !p.Made() || serial < p.lowestSerial {
		p.lowestSerial = serial
	}
}

// MoveProgress adds the jobs that have finished since its last call to total.
func (l *List) MoveProgress(total *Progress) {
	if l.progress.Made() {
		total.add(l.progress.lowestSerial)
	}
	l.progress = Progress{}
}

// Tick is called once a period, with that period's progress in all of the client's Lists.
func (l *List) Tick(progress Progress, now time.Duration) {
	for _, p := range l.partitions {
		if p.waitsItsTurn(progress) {
			p.oldestSince = now
		}
		l.checkCommit(p, now)
	}
	if l.folded > 0 {
		l.overLimit.note(l.config.FaultTTL, now)
	}
}

// TopicsForgotten drops the partitions that have no jobs, of the topics that the client no longer uses.
func (l *List) TopicsForgotten(isUsed func(topic string) bool) {
	maps.DeleteFunc(l.partitions, func(id partitionID, p *partition) bool { return p.oldest == nil && !isUsed(id.topic) })
	l.latest = nil
}

// Resumed keeps a time in which the process did not run from counting against the jobs.
func (l *List) Resumed(suspended, now time.Duration) {
	postpone := func(t *time.Duration) { *t = min(*t+suspended, now) }
	for _, p := range l.partitions {
		postpone(&p.oldestSince)
		for e := p.oldest; e != nil; e = e.next {
			postpone(&e.firstAt)
			postpone(&e.runningSince)
		}
		if p.repeated != nil {
			postpone(&p.repeated.firstAt)
		}
	}
}

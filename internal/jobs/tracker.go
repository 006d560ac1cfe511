// Package jobs follows records through the application's own workers. It puts a lock, a clock,
// metrics and franz-go's offsets around the state machine in package worklist.
package jobs

import (
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/stacktag"
	"example.com/kmon/internal/worklist"
)

// Limit is how many unfinished records of one client are followed one by one.
const Limit = 250_000

// Config is what a Tracker must know of its client.
type Config struct {
	Client *kgo.Client
	Name   string
	Group  string // safe to export; empty without a group
	Grace  time.Duration

	// InGroup is set for a member of a consumer group, and ShareGroup for one of a share group.
	InGroup    bool
	ShareGroup bool
	// CommitsPolls is set if franz-go commits what polls have returned, finished or not.
	CommitsPolls bool
	// Observed reports whether all calls of Gained and Arrived are being made. It is called without the Tracker's lock.
	Observed func() bool
	OnPanic  func(Panic)

	Meter  *metrics.Meter
	Series *metrics.Series // names the client and its group
	// TopicLabel returns the value that stands for a topic in a histogram's series.
	TopicLabel func(topic string) string
}

// A Tracker follows the jobs of one client. It is safe for concurrent use. It has a lock of its
// own, so that workers and the client's connections do not wait for each other, and that may be
// taken under the client's.
type Tracker struct {
	config Config
	start  time.Time // the times of list count from it

	mu     sync.Mutex // guards the fields below
	list   *worklist.List
	tags   tags
	timers timers
}

// New returns a Tracker with no jobs.
func New(config Config) *Tracker {
	t := &Tracker{
		config: config,
		start:  time.Now(),
		list:   worklist.New(worklist.Config{ShareGroup: config.ShareGroup, Limit: Limit, FaultTTL: 2 * config.Grace}),
	}
	t.timers = timers{config: &t.config}
	t.tags.renew()
	return t
}

func (t *Tracker) now() time.Duration { return time.Since(t.start) }

// Time converts one of the times in a snapshot.
func (t *Tracker) Time(at time.Duration) time.Time { return t.start.Add(at) }

// Add starts to follow a record.
func (t *Tracker) Add(r *kgo.Record) worklist.Job {
	now := t.now()
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.list.Add(r, now)
}

// Drop finishes a job without an attempt.
func (t *Tracker) Drop(job worklist.Job) {
	now := t.now()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.list.Finish(job, now)
}

// Finished returns what is safe to commit.
func (t *Tracker) Finished() worklist.Offsets {
	sample := t.Sample()
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.list.Finished(sample.candidates, sample.member, t.now())
}

// A Sample is the finished offsets, and then franz-go's own.
type Sample struct {
	candidates []worklist.Candidate
	member     *worklist.Member // nil if the client is in no consumer group, or has no candidates
}

// Sample must be called without the client's lock.
func (t *Tracker) Sample() Sample {
	t.mu.Lock()
	candidates := t.list.Candidates()
	t.mu.Unlock()
	if !t.config.InGroup || len(candidates) == 0 {
		return Sample{candidates: candidates}
	}
	member := &worklist.Member{Unobserved: !t.config.Observed(), CommitsPolls: t.config.CommitsPolls}
	member.Polled = t.config.Client.UncommittedOffsets()
	member.Committed = t.config.Client.CommittedOffsets()
	return Sample{candidates: candidates, member: member}
}

// Tick is called once a period, and reports whether any job has finished since the last. owns
// says whether the wire shows the member to have a partition.
func (t *Tracker) Tick(sample Sample, owns func(topic string, index int32) bool) (progressed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.now()
	t.list.MemberSampled(sample.candidates, sample.member, owns, now)
	progressed = t.list.Tick(now)
	t.timers.waits = 0
	t.tags.tick(t.list.Snapshot(now).Waiting, now)
	return progressed
}

// Update runs f under the lock, for the events and readings that need nothing else.
func (t *Tracker) Update(f func(list *worklist.List, now time.Duration)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	f(t.list, t.now())
}

// Snapshot describes the jobs as they are now.
func (t *Tracker) Snapshot() (s worklist.Snapshot) {
	t.Update(func(list *worklist.List, now time.Duration) { s = list.Snapshot(now) })
	return s
}

// TagOf returns the stack tag of the attempt at the record that holds up a partition, and how many
// attempts share it. It returns None unless that is the given record, and an attempt is under way.
func (t *Tracker) TagOf(topic string, index int32, offset int64) (tag stacktag.Tag, attempts int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	record, waits := t.list.Waiting(topic, index, t.now())
	if !waits || record.Offset != offset || !record.Running {
		return stacktag.None, 0
	}
	return record.Tag, int(t.tags.running[record.Tag])
}

// Gained takes a partition that the member is about to start on.
func (t *Tracker) Gained(topic string, index int32) {
	t.Update(func(list *worklist.List, now time.Duration) { list.Gained(topic, index, now) })
}

// Arrived takes the offsets in [from, to).
func (t *Tracker) Arrived(topic string, index int32, from, to int64) {
	t.Update(func(list *worklist.List, now time.Duration) { list.Arrived(topic, index, from, to, now) })
}

// Committed takes an offset that the coordinator has accepted.
func (t *Tracker) Committed(topic string, index int32, offset int64) {
	t.Update(func(list *worklist.List, now time.Duration) { list.Committed(topic, index, offset, now) })
}

// Detach is for a client that is no longer watched. Its jobs go on working.
func (t *Tracker) Detach() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tags.stop()
}

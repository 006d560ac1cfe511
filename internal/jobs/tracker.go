// Package jobs follows records through the application's own workers. It puts locks, a clock,
// metrics and franz-go's offsets around the state machine in package worklist.
package jobs

import (
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/stacktag"
	"example.com/kmon/internal/task"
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
	// Observed reports whether all calls of Gained and Arrived are being made. It is called without the Tracker's locks.
	Observed func() bool
	Logger   func() *slog.Logger

	Meter  *metrics.Meter
	Series *metrics.Series // names the client and its group
	// TopicSeries returns Series with a topic, or with what stands for it in a histogram.
	TopicSeries func(topic string) *metrics.Series
}

// A Tracker follows the jobs of one client. It is safe for concurrent use. It has locks of its
// own, so that workers and the client's connections do not wait for each other, and they may be
// taken under the client's.
type Tracker struct {
	config Config
	start  time.Time // the times of the lists count from it
	tags   tags
	timers timers
	shards [shardCount]shard
	closed atomic.Bool // ClientClosed has been called
}

// New returns a Tracker with no jobs.
func New(config Config) *Tracker {
	t := &Tracker{config: config, start: time.Now()}
	lists := worklist.Config{ShareGroup: config.ShareGroup, Limit: Limit, FaultTTL: 2 * config.Grace}
	totals := new(worklist.Totals)
	for i := range t.shards {
		t.shards[i].tracker = t
		t.shards[i].list = worklist.New(lists, totals)
	}
	t.timers.config = &t.config
	t.tags.attemptsUnder = t.attemptsUnder
	t.tags.renew()
	return t
}

func (t *Tracker) now() time.Duration { return time.Since(t.start) }

// Time converts one of the times in a snapshot.
func (t *Tracker) Time(at time.Duration) time.Time { return t.start.Add(at) }

// Update runs f for each of the lists, under its lock.
func (t *Tracker) Update(f func(list *worklist.List, now time.Duration)) {
	for i := range t.shards {
		t.shards[i].update(f)
	}
}

// Finished returns what is safe to commit.
func (t *Tracker) Finished() worklist.Offsets {
	sample := t.Sample()
	finished := worklist.Offsets{}
	t.updateSampled(&sample, func(list *worklist.List, candidates []worklist.Candidate, now time.Duration) {
		list.AddFinished(finished, candidates, sample.member, now)
	})
	return finished
}

// PollStarted looks for a seek back that the wire will not show, before the poll moves franz-go's offsets on again.
func (t *Tracker) PollStarted() {
	defer task.Recover("looking for a seek")
	if t.config.InGroup && !t.config.Observed() {
		t.Finished()
	}
}

// A Sample is the finished offsets, and then franz-go's own.
type Sample struct {
	candidates [shardCount][]worklist.Candidate
	member     *worklist.Member // nil if the client is in no consumer group, or has no candidates
}

// Sample must be called without the client's lock.
func (t *Tracker) Sample() Sample {
	var sample Sample
	var candidates int
	for i := range t.shards {
		s := &t.shards[i]
		s.mu.Lock()
		sample.candidates[i] = s.list.Candidates()
		s.mu.Unlock()
		candidates += len(sample.candidates[i])
	}
	if !t.config.InGroup || candidates == 0 {
		return sample
	}
	sample.member = &worklist.Member{Unobserved: !t.config.Observed(), CommitsPolls: t.config.CommitsPolls}
	sample.member.Polled = t.config.Client.UncommittedOffsets()
	sample.member.Committed = t.config.Client.CommittedOffsets()
	return sample
}

// updateSampled runs f for each list that has candidates, under its lock.
func (t *Tracker) updateSampled(sample *Sample, f func(*worklist.List, []worklist.Candidate, time.Duration)) {
	for i, candidates := range sample.candidates {
		if len(candidates) > 0 {
			t.shards[i].update(func(list *worklist.List, now time.Duration) { f(list, candidates, now) })
		}
	}
}

// Tick is called once a period, and reports whether any job has finished since the last. owns
// says whether the wire shows the member to have a partition.
func (t *Tracker) Tick(sample *Sample, owns func(topic string, index int32) bool) (progressed bool) {
	t.updateSampled(sample, func(list *worklist.List, candidates []worklist.Candidate, now time.Duration) {
		list.MemberSampled(candidates, sample.member, owns, now)
	})
	var progress worklist.Progress
	t.Update(func(list *worklist.List, _ time.Duration) { list.MoveProgress(&progress) })
	t.Update(func(list *worklist.List, now time.Duration) { list.Tick(progress, now) })
	t.timers.sampledWaits.Store(0)
	t.tags.tick(t.Snapshot().Waiting, t.now())
	return progress.Made()
}

// Snapshot describes the jobs as they are now.
func (t *Tracker) Snapshot() worklist.Snapshot {
	var snapshot worklist.Snapshot
	t.Update(func(list *worklist.List, now time.Duration) { list.Describe(&snapshot, now) })
	snapshot.Sort()
	return snapshot
}

// Waiting returns the record that holds up one partition, if there is one.
func (t *Tracker) Waiting(topic string, index int32) (record worklist.Record, waits bool) {
	t.shard(index).update(func(list *worklist.List, now time.Duration) { record, waits = list.Waiting(topic, index, now) })
	return record, waits
}

// TagOf returns the stack tag of the attempt at the record that holds up a partition, and how many
// attempts share it. It returns None unless that is the given record, and an attempt is under way.
func (t *Tracker) TagOf(topic string, index int32, offset int64) (tag stacktag.Tag, attempts int) {
	record, waits := t.Waiting(topic, index)
	if !waits || record.Offset != offset || !record.Running {
		return stacktag.None, 0
	}
	return record.Tag, t.attemptsUnder(record.Tag)
}

// Gained takes a partition that the member is about to start on.
func (t *Tracker) Gained(topic string, index int32) {
	t.shard(index).update(func(list *worklist.List, now time.Duration) { list.Gained(topic, index, now) })
}

// Arrived takes the offsets in [from, to).
func (t *Tracker) Arrived(topic string, index int32, from, to int64) {
	t.shard(index).update(func(list *worklist.List, now time.Duration) { list.Arrived(topic, index, from, to, now) })
}

// Committed takes an offset that the coordinator has accepted.
func (t *Tracker) Committed(topic string, index int32, offset int64) {
	t.shard(index).update(func(list *worklist.List, now time.Duration) { list.Committed(topic, index, offset, now) })
}

// Detach is for a client that is no longer watched. Its jobs go on working.
func (t *Tracker) Detach() { t.tags.stop() }

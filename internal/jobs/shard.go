package jobs

import (
	"sync"
	"time"

	"example.com/kmon/internal/stacktag"
	"example.com/kmon/internal/worklist"
)

// shardCount is how many locks a client's partitions are spread over. Under a single lock,
// a record takes longer with many workers than with one.
const shardCount = 16

// A shard has the jobs of the partitions whose numbers leave the same remainder.
type shard struct {
	tracker *Tracker

	mu      sync.Mutex // guards the fields below
	list    *worklist.List
	running [stacktag.Count]int32 // attempts whose first job is here, by tag
	added   int                   // jobs
	clock   time.Duration         // the latest reading, which each tick renews
	timers  *topicTimers          // the last that were used, or nil
}

func (t *Tracker) shard(index int32) *shard { return &t.shards[uint32(index)%shardCount] }

func (s *shard) update(f func(list *worklist.List, now time.Duration)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clock = s.tracker.now()
	f(s.list, s.clock)
}

// timersOf needs the lock.
func (s *shard) timersOf(topic string) *topicTimers {
	if s.timers == nil || s.timers.name != topic {
		s.timers = s.tracker.timers.topic(topic)
	}
	return s.timers
}

// attemptsUnder counts those that are running. It must be called without a shard's lock.
func (t *Tracker) attemptsUnder(tag stacktag.Tag) (attempts int) {
	for i := range t.shards {
		s := &t.shards[i]
		s.mu.Lock()
		attempts += int(s.running[tag])
		s.mu.Unlock()
	}
	return attempts
}

package jobs

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/worklist"
)

// A Job is one added record. It is passed by pointer, because it is too large for registers and its copies
// showed in profiles.
type Job struct {
	shard     *shard
	place     worklist.Job
	isSampled bool // its wait is to be recorded
}

// Add starts to follow a record, and sets job to it.
func (t *Tracker) Add(r *kgo.Record, job *Job) {
	s := t.shard(r.Partition)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.added++
	job.shard = s
	job.isSampled = t.timers.samplesWait(s.added)
	// Reading the clock takes as long as the rest of Add, and only a recorded wait needs an exact time.
	if job.isSampled {
		s.clock = t.now()
	}
	job.place = s.list.Add(r, s.clock)
}

// Tracker returns nil for the zero Job, on which no other method may be called.
func (j *Job) Tracker() *Tracker {
	if j.shard == nil {
		return nil
	}
	return j.shard.tracker
}

// Drop finishes the job without an attempt.
func (j *Job) Drop() {
	j.shard.update(func(list *worklist.List, now time.Duration) { list.Finish(&j.place, now) })
}

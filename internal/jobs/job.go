package jobs

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/worklist"
)

// A Job is one added record. It is passed by pointer, because it is too large for registers and its copies
// showed in profiles.
type Job struct {
	shard *shard
	place worklist.Job
}

// Add starts to follow a record, and sets job to it.
func (t *Tracker) Add(r *kgo.Record, job *Job) {
	now := t.now()
	s := t.shard(r.Partition)
	s.mu.Lock()
	defer s.mu.Unlock()
	job.shard = s
	job.place = s.list.Add(r, now)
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
	now := j.shard.tracker.now()
	j.shard.mu.Lock()
	defer j.shard.mu.Unlock()
	j.shard.list.Finish(&j.place, now)
}

package hooks

import (
	"time"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/jobs"
	"example.com/kmon/internal/text"
	"example.com/kmon/internal/timing"
	"example.com/kmon/internal/worklist"
)

// jobFacts returns nil for a client whose records are not tracked. It needs the lock.
func (c *client) jobFacts(now time.Time) *Jobs {
	tracker := c.jobs.Load()
	if tracker == nil {
		return nil
	}
	s := tracker.Snapshot()
	f := &Jobs{
		Unfinished:    s.Unfinished,
		Waiting:       convertAll(s.Waiting, func(r worklist.Record) Job { return publicJob(tracker, r) }),
		UnsafeCommits: unsafeCommits(tracker, s.Unsafe, c.commitCause()),
	}
	if s.Unfinished > 0 {
		f.OldestAddedAt = now.Add(-s.Age)
	}
	if s.OverLimit {
		f.OverLimitSince = tracker.Time(s.OverLimitSince)
	}
	return f
}

func publicJob(tracker *jobs.Tracker, r worklist.Record) Job {
	job := Job{
		Topic:     text.Clean(r.Topic),
		Partition: r.Partition,
		Offset:    r.Offset,
		Since:     tracker.Time(r.Since),
		Attempts:  r.Attempts,
		ErrorType: text.Clean(r.ErrorType),
	}
	if r.Running {
		job.RunningSince = tracker.Time(r.RunningSince)
	}
	return job
}

// commitCause says how the client's commits come about.
func (c *client) commitCause() string {
	switch {
	case !c.settings.Autocommits():
		return causes.ManualCommit
	case c.settings.CommitsMarks:
		return causes.MarkedRecords
	default:
		return causes.PolledRecords
	}
}

// unsafeCommits joins the partitions of each topic, which are next to each other.
func unsafeCommits(tracker *jobs.Tracker, commits []worklist.UnsafeCommit, cause string) []Failure {
	var failures []Failure
	for i, commit := range commits {
		if i == 0 || commit.Topic != commits[i-1].Topic {
			failures = append(failures, Failure{Cause: cause, Topic: text.Clean(commit.Topic), Offset: new(commit.Offset)})
		}
		f := &failures[len(failures)-1]
		f.Partitions = append(f.Partitions, commit.Partition)
		f.Since = timing.Earliest(f.Since, tracker.Time(commit.Since))
	}
	return failures
}

package jobs

import (
	"log/slog"
	"runtime"
	"time"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/stacktag"
	"example.com/kmon/internal/task"
)

// These stand for the error's type when the application's function does not return.
const (
	panicked = "panic"
	exited   = "goexit"
)

// An attempt is one call of the application's function.
type attempt struct {
	tag     stacktag.Tag
	beganAt time.Duration
	timers  *topicTimers

	endedAt   time.Duration
	errorType string // empty for a success
}

// Do calls work, and finishes the job and the others unless that fails.
func (j *Job) Do(others []Job, work func() error) error {
	var a attempt
	a.begin(j, others)
	var returned bool
	// Recovering and panicking again would alter the crash's trace, so this only looks on.
	defer func() {
		if !returned {
			a.interrupted(j, others, isPanicking())
		}
	}()
	err := a.tag.Call(work)
	returned = true

	if err != nil {
		a.errorType = typeOf(err)
	}
	a.end(j, others)
	return err
}

// isPanicking tells a panic from runtime.Goexit. It must be called directly by a deferred function.
func isPanicking() bool {
	const skipped = 2 // this function and the deferred one
	pc, _, _, _ := runtime.Caller(skipped)
	return runtime.FuncForPC(pc).Name() != "runtime.Goexit"
}

func (a *attempt) begin(first *Job, others []Job) {
	t := first.shard.tracker
	a.beganAt = t.now()
	a.timers = a.beginJob(first, true)
	for i := range others {
		timers := a.beginJob(&others[i], false)
		if timers.name != a.timers.name && a.timers.name != severalTopics {
			a.timers = t.timers.topic(severalTopics)
		}
	}
}

// beginJob returns the timers of the job's topic.
func (a *attempt) beginJob(j *Job, isFirst bool) *topicTimers {
	timers, waited, endsWait := a.noteBegin(j, isFirst)
	if endsWait && j.isSampled {
		record(timers.wait, waited)
	}
	return timers
}

// noteBegin counts the attempt in the shard of its first job.
func (a *attempt) noteBegin(j *Job, isFirst bool) (timers *topicTimers, waited time.Duration, endsWait bool) {
	s := j.shard
	s.mu.Lock()
	defer s.mu.Unlock()
	if isFirst {
		a.tag = s.tracker.tags.current()
		s.running[a.tag]++
	}
	waited, endsWait = s.list.Began(&j.place, a.tag, a.beganAt)
	return s.timersOf(j.place.Topic()), waited, endsWait
}

func (a *attempt) end(first *Job, others []Job) {
	t := first.shard.tracker
	a.endedAt = t.now()
	a.endJob(first, true)
	for i := range others {
		a.endJob(&others[i], false)
	}
	t.tags.ended(a.tag)
	record(t.timers.process(a.timers, a.errorType), a.endedAt-a.beganAt)
}

func (a *attempt) endJob(j *Job, isFirst bool) {
	s := j.shard
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clock = max(s.clock, a.endedAt)
	if isFirst {
		s.running[a.tag]--
	}
	if a.errorType == "" {
		s.list.Finish(&j.place, a.endedAt)
	} else {
		s.list.Failed(&j.place, a.tag, a.errorType, a.endedAt)
	}
}

func (a *attempt) interrupted(first *Job, others []Job, byPanic bool) {
	if !byPanic {
		a.errorType = exited
		a.end(first, others)
		return
	}
	a.errorType = panicked
	a.end(first, others)
	// The panic's value is left out, since it may hold the record's contents.
	first.shard.tracker.log(slog.LevelError, "kmon: panic while working on a record",
		first.place.Topic(), first.place.Partition(), first.place.Offset(), 1+len(others))
}

// record keeps a MeterProvider's panic from the application, which would take it for its own.
// It is called without a lock, since the SDK takes longer than all the rest.
func record(timer *metrics.Timer, d time.Duration) {
	defer task.Recover("timing a job")
	timer.Record(d)
}

package jobs

import (
	"runtime"
	"time"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/stacktag"
	"example.com/kmon/internal/task"
	"example.com/kmon/internal/text"
	"example.com/kmon/internal/worklist"
)

// These stand for the error's type when the application's function does not return.
const (
	panicked = "panic"
	exited   = "goexit"
)

// A Batch is the jobs of one attempt. It is no slice, so that its caller need not allocate one.
type Batch struct {
	Len int // at least 1
	Job func(i int) worklist.Job
}

// A Panic says which records the application was working on. Its names are safe to export.
type Panic struct {
	Client string
	Group  string
	// Topic, Partition and Offset are those of the first of the records.
	Topic     string
	Partition int32
	Offset    int64
	Records   int
}

// An attempt is one call of the application's function.
type attempt struct {
	tag     stacktag.Tag
	beganAt time.Duration
	topic   string // empty if the jobs are of several
}

// Do calls work, and finishes the jobs unless that fails.
func (t *Tracker) Do(batch Batch, work func() error) error {
	a := t.begin(batch)
	var returned bool
	// Recovering and panicking again would alter the crash's trace, so this only looks on.
	defer func() {
		if !returned {
			t.interrupted(&a, batch, isPanicking())
		}
	}()
	err := a.tag.Call(work)
	returned = true

	var errorType string
	if err != nil {
		errorType = typeOf(err)
	}
	t.end(&a, batch, errorType)
	return err
}

// isPanicking tells a panic from runtime.Goexit. It must be called directly by a deferred function.
func isPanicking() bool {
	const skipped = 2 // this function and the deferred one
	pc, _, _, _ := runtime.Caller(skipped)
	return runtime.FuncForPC(pc).Name() != "runtime.Goexit"
}

func (t *Tracker) begin(batch Batch) attempt {
	a := attempt{beganAt: t.now(), topic: batch.Job(0).Topic()}
	t.mu.Lock()
	defer t.mu.Unlock()
	a.tag = t.tags.begin()
	for i := range batch.Len {
		job := batch.Job(i)
		if job.Topic() != a.topic {
			a.topic = ""
		}
		if waited, first := t.list.Began(job, a.tag, a.beganAt); first && t.timers.samplesWait() {
			record(t.timers.topic(job.Topic()).wait, waited)
		}
	}
	return a
}

// end takes an empty errorType for a success.
func (t *Tracker) end(a *attempt, batch Batch, errorType string) {
	now := t.now()
	timer := t.settle(a, batch, errorType, now)
	// The SDK takes longer than all the rest, so the other workers must not wait for it.
	record(timer, now-a.beganAt)
}

// settle returns the timer for the attempt.
func (t *Tracker) settle(a *attempt, batch Batch, errorType string, now time.Duration) *metrics.Timer {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tags.end(a.tag)
	for i := range batch.Len {
		if errorType == "" {
			t.list.Finish(batch.Job(i), now)
		} else {
			t.list.Failed(batch.Job(i), errorType)
		}
	}
	return t.timers.process(a.topic, errorType)
}

func (t *Tracker) interrupted(a *attempt, batch Batch, byPanic bool) {
	if !byPanic {
		t.end(a, batch, exited)
		return
	}
	t.end(a, batch, panicked)
	first := batch.Job(0)
	task.Run("logging a panic", func() {
		t.config.OnPanic(Panic{
			Client:    t.config.Name,
			Group:     t.config.Group,
			Topic:     text.Clean(first.Topic()),
			Partition: first.Partition(),
			Offset:    first.Offset(),
			Records:   batch.Len,
		})
	})
}

// record keeps a MeterProvider's panic from the application, which would take it for its own.
func record(timer *metrics.Timer, d time.Duration) {
	defer task.Recover("timing a job")
	timer.Record(d)
}

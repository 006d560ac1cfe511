package jobs

import (
	"errors"
	"reflect"
	"sync"
	"sync/atomic"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/text"
)

const (
	// maxErrorTypes bounds the series of a histogram, which never go away.
	maxErrorTypes = 10
	// maxTopics bounds the timers that are kept at hand. Their series have a lower limit.
	maxTopics = 1000

	// A second sample for each record would nearly double its cost. So past allWaits jobs in one period,
	// only every waitStride-th has its wait recorded. It is a prime, so as not to keep step with partitions or workers.
	allWaits   = 1000
	waitStride = 31
)

// severalTopics is the name under which a batch of more than one topic is timed.
const severalTopics = ""

// timers finds the histograms' series, and keeps them because that takes a lock which all clients share.
type timers struct {
	config       *Config
	sampledWaits atomic.Int32 // in this period, up to about allWaits

	mu         sync.Mutex              // guards the fields below, and may be taken under a shard's
	topics     map[string]*topicTimers // by name
	errorTypes map[string]bool         // those that have series of their own
}

type topicTimers struct {
	name      string
	series    *metrics.Series // of ProcessDuration
	wait      *metrics.Timer
	succeeded *metrics.Timer
	failed    map[string]*metrics.Timer // by the label of the error's type; needs the lock of timers
}

func (t *timers) topic(name string) *topicTimers {
	t.mu.Lock()
	defer t.mu.Unlock()
	if known := t.topics[name]; known != nil {
		return known
	}
	if t.topics == nil || len(t.topics) == maxTopics {
		t.topics = map[string]*topicTimers{}
	}
	series := t.config.Series
	if name != severalTopics {
		series = t.config.TopicSeries(text.Clean(name))
	}
	processing := series.With(metrics.KeySystem.String("kafka"), metrics.KeyOperation.String("process"))
	t.topics[name] = &topicTimers{
		name:      name,
		series:    processing,
		wait:      t.config.Meter.Timer(metrics.JobWait, series),
		succeeded: t.config.Meter.Timer(metrics.ProcessDuration, processing),
		failed:    map[string]*metrics.Timer{},
	}
	return t.topics[name]
}

// samplesWait reports whether to record the wait of a shard's nth job.
func (t *timers) samplesWait(n int) bool {
	if t.sampledWaits.Load() < allWaits {
		t.sampledWaits.Add(1)
		return true
	}
	return n%waitStride == 0
}

// process takes an empty errorType for a success.
func (t *timers) process(topic *topicTimers, errorType string) *metrics.Timer {
	if errorType == "" {
		return topic.succeeded
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	label := t.errorLabel(errorType)
	if topic.failed[label] == nil {
		topic.failed[label] = t.config.Meter.Timer(metrics.ProcessDuration, topic.series.With(metrics.KeyError.String(text.Clean(label))))
	}
	return topic.failed[label]
}

func (t *timers) errorLabel(errorType string) string {
	if t.errorTypes[errorType] {
		return errorType
	}
	if len(t.errorTypes) == maxErrorTypes {
		return text.Other
	}
	if t.errorTypes == nil {
		t.errorTypes = map[string]bool{}
	}
	t.errorTypes[errorType] = true
	return errorType
}

// typeOf names an error by its Go type, since its text may hold a record's contents. It
// looks through fmt.Errorf's wrapper, which would be the same for nearly all errors.
func typeOf(err error) string {
	name := reflect.TypeOf(err).String()
	if name != "*fmt.wrapError" {
		return name
	}
	if wrapped := errors.Unwrap(err); wrapped != nil {
		return typeOf(wrapped)
	}
	return name
}

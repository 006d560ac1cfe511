package jobs

import (
	"errors"
	"reflect"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/text"
)

const (
	// maxErrorTypes bounds the series of a histogram, which never go away.
	maxErrorTypes = 10
	// maxTopics bounds the timers that are kept at hand. Their series have a lower limit.
	maxTopics = 1000

	// A second sample for each record would nearly double its cost. So past allWaits in one period,
	// only every waitStride-th wait is recorded. It is a prime, so as not to keep step with partitions or workers.
	allWaits   = 1000
	waitStride = 31
)

// timers finds the histograms' series, and keeps them because that takes a lock which all clients share.
type timers struct {
	config     *Config
	topics     map[string]*topicTimers // by name; "" is for a batch of several topics
	latest     *topicTimers            // the last that was asked for, or nil
	errorTypes map[string]bool         // those that have series of their own
	waits      int                     // that have ended in this period
}

type topicTimers struct {
	name      string
	series    *metrics.Series // of ProcessDuration
	wait      *metrics.Timer
	succeeded *metrics.Timer            // nil until an attempt has
	failed    map[string]*metrics.Timer // by the label of the error's type
}

func (t *timers) topic(name string) *topicTimers {
	if t.latest != nil && t.latest.name == name {
		return t.latest
	}
	t.latest = t.topics[name]
	if t.latest == nil {
		t.latest = t.addTopic(name)
	}
	return t.latest
}

func (t *timers) addTopic(name string) *topicTimers {
	if t.topics == nil || len(t.topics) == maxTopics {
		t.topics = map[string]*topicTimers{}
	}
	series := t.config.Series
	if name != "" {
		series = series.With(metrics.KeyTopic.String(t.config.TopicLabel(text.Clean(name))))
	}
	t.topics[name] = &topicTimers{
		name:   name,
		series: series.With(metrics.KeySystem.String("kafka"), metrics.KeyOperation.String("process")),
		wait:   t.config.Meter.Timer(metrics.JobWait, series),
		failed: map[string]*metrics.Timer{},
	}
	return t.topics[name]
}

// samplesWait counts a wait, and reports whether to record it.
func (t *timers) samplesWait() bool {
	t.waits++
	return t.waits <= allWaits || t.waits%waitStride == 0
}

// process takes an empty errorType for a success.
func (t *timers) process(topicName, errorType string) *metrics.Timer {
	topic := t.topic(topicName)
	if errorType == "" {
		if topic.succeeded == nil {
			topic.succeeded = t.config.Meter.Timer(metrics.ProcessDuration, topic.series)
		}
		return topic.succeeded
	}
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

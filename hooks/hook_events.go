package hooks

import (
	"net"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/hooks/internal/network"
	"example.com/kmon/hooks/internal/producer"
	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/task"
	"example.com/kmon/internal/worklist"
)

// This file hands what franz-go's hooks tell to the state machines that it
// concerns. Each method takes the lock itself.

func (c *client) connectEnded(attempt network.Attempt) {
	c.update(func(now time.Time) {
		cause := c.network.ConnectEnded(attempt, now)
		c.recorder.connectEnded(attempt, cause)
		if broker := attempt.Broker; attempt.Err == nil && broker.NodeID >= 0 {
			c.fetcher.Connected(broker.NodeID, net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port))), now)
		}
	})
}

func (c *client) throttled(broker int32, pause time.Duration) {
	c.update(func(now time.Time) {
		c.network.Throttled(broker, pause, now)
		c.recorder.throttled(broker, pause)
	})
}

// requestAnswered runs for every request. It records outside the lock, which the
// connections would otherwise wait for while a run of samples goes to the SDK.
func (c *client) requestAnswered(broker int32, key kmsg.Key, e2e *kgo.BrokerE2E) {
	defer task.Recover("timing a request")
	wait, roundTrip := c.noteAnswer(broker, key, e2e)
	if wait != nil {
		c.recorder.record(wait, e2e.WriteWait)
	}
	if roundTrip != nil {
		c.recorder.record(roundTrip, e2e.DurationE2E())
	}
}

// noteAnswer returns the timers that apply to the request. Either may be nil.
func (c *client) noteAnswer(broker int32, key kmsg.Key, e2e *kgo.BrokerE2E) (wait, roundTrip *metrics.Timer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	gotAnswer := e2e.BytesRead > 0 // a Produce with acks=0 gets none
	if gotAnswer && c.network.Gaps.LostAll() {
		c.network.AnswerArrived(key, time.Now())
	}
	if key == kmsg.Metadata {
		c.sweepTopics(time.Now())
	}
	if key == kmsg.OffsetFetch {
		c.updateJobs(func(list *worklist.List, _ time.Duration) { list.GainedSome() })
	}
	if key != kmsg.Produce {
		return nil, c.recorder.requestTimer(key)
	}
	timers := c.recorder.broker(broker)
	if !gotAnswer {
		return timers.produceWait, nil
	}
	c.network.ProduceTimed(broker, e2e.DurationE2E())
	return timers.produceWait, timers.produceRoundTrip
}

// sweepTopics needs the lock.
func (c *client) sweepTopics(now time.Time) {
	period := max(c.settings.MetadataMaxAge, time.Minute)
	if c.topology.Sweep(period, now) {
		c.producer.TopicsForgotten()
		c.fetcher.TopicsForgotten()
		c.forgetUnusedJobTopics()
	}
}

// requestFailed takes a request that got no answer.
func (c *client) requestFailed(broker int32, key kmsg.Key, err error, took time.Duration) {
	c.update(func(now time.Time) {
		sentAt := now.Add(-took)
		cause := c.network.RequestFailed(broker, key, err, sentAt, now)
		if cause == "" {
			return
		}
		c.recorder.requestFailed(key, cause)
		c.producer.RequestFailed(key, cause, sentAt, now)
		c.fetcher.RequestFailed(broker, key, cause, sentAt, now)
		if c.member != nil {
			c.member.RequestFailed(key, cause, sentAt, now)
		}
	})
}

func (c *client) sessionFailed(err error) {
	if c.member != nil {
		c.update(func(now time.Time) { c.member.SessionFailed(causes.Of(err), now) })
	}
}

// promiseFailed is not inlined, or every success would have a larger stack frame to set up.
//
//go:noinline
func (c *client) promiseFailed(r *kgo.Record, err error) {
	c.update(func(now time.Time) {
		failed := producer.FailedRecord{Topic: r.Topic, Partition: r.Partition, Timestamp: r.Timestamp, Cause: causes.Of(err)}
		c.producer.PromiseFailed(failed, now)
	})
}

// batchRead is not inlined, for the same reason.
//
//go:noinline
func (c *client) batchRead(topic string, partition int32, decoded bool) {
	c.update(func(now time.Time) {
		if decoded {
			c.fetcher.BatchDecoded(topic, partition)
		} else {
			c.fetcher.BatchNotDecompressed(topic, partition, now)
		}
	})
}

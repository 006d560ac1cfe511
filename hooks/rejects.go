package hooks

import (
	"cmp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/metrics"
)

// rejects is the state of a topic whose records have failed for good.
type rejects struct {
	counts map[string]*metrics.Count // by cause
	streak streak                    // successes between do not end it
	failed int64
	window []tally // the samples of the last grace period
}

type tally struct {
	at                   time.Time
	failed, acknowledged int64
}

func (t *topic) tally(now time.Time) tally {
	sum := tally{at: now, failed: t.rejects.failed}
	if t.sent != nil {
		sum.acknowledged = t.sent.acknowledged
	}
	return sum
}

// promiseFailed takes the lock itself. Inlined, it would give every success a
// larger stack frame to set up.
//
//go:noinline
func (c *client) promiseFailed(r *kgo.Record, err error) {
	c.update(func(now time.Time) { c.recordFailed(r, err, now) })
}

func (c *client) recordFailed(r *kgo.Record, err error, now time.Time) {
	t := c.topics.named(r.Topic, now)
	cause := causes.Of(err)
	if t.rejects == nil {
		t.rejects = &rejects{counts: map[string]*metrics.Count{}}
	}
	rs := t.rejects
	if rs.counts[cause] == nil {
		series := c.series.With(metrics.KeyTopic.String(t.name), metrics.KeyError.String(cause))
		rs.counts[cause] = c.tracker.meter.Count(metrics.RecordErrors, series)
	}
	rs.counts[cause].Add(1)
	if cause == causes.Timeout || cause == causes.Retries || causes.Intended(cause) {
		c.sender.settledRecords++ // no answer has settled it
	}

	// A partition's records fail together, oldest first. A newer one, or one
	// refused at the door, never was in that partition.
	if p := t.find(r.Partition); p != nil && p.out != nil && r.Timestamp.UnixMilli() <= p.out.newest &&
		cause != causes.BufferFull && cause != kerr.MessageTooLarge.Message {
		p.out.since = time.Time{}
	}
	if causes.Intended(cause) {
		return
	}

	if !rs.streak.within(c.tracker.grace, now) {
		rs.window = append(rs.window[:0], t.tally(now))
	}
	rs.streak.fail(cause, now, now, c.tracker.grace)
	rs.failed++
	if c.topics.rejecting == nil {
		c.topics.rejecting = map[*topic]struct{}{}
	}
	c.topics.rejecting[t] = struct{}{}
}

func (c *client) tickRejects(now time.Time) {
	grace := c.tracker.grace
	for t := range c.topics.rejecting {
		rs := t.rejects
		if !rs.streak.within(grace, now) {
			rs.window = nil
			delete(c.topics.rejecting, t)
			continue
		}
		rs.window = append(rs.window, t.tally(now))
		for len(rs.window) > 1 && now.Sub(rs.window[1].at) >= grace {
			rs.window = slices.Delete(rs.window, 0, 1)
		}
	}
}

func (c *client) rejections(now time.Time) (list []Rejection) {
	grace := c.tracker.grace
	for t := range c.topics.rejecting {
		rs := t.rejects
		if !rs.streak.spans(grace) || !rs.streak.within(grace, now) {
			continue
		}
		r := Rejection{Failure: *rs.streak.failure()}
		r.Topic = t.name
		if from, to := rs.window[0], t.tally(now); c.sight.seesProduce() {
			failed := float64(to.failed - from.failed)
			r.Share = new(failed / max(failed+float64(to.acknowledged-from.acknowledged), 1))
		}
		list = append(list, r)
	}
	slices.SortFunc(list, func(a, b Rejection) int { return cmp.Compare(a.Topic, b.Topic) })
	return list
}

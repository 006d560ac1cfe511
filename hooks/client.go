package hooks

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/options"
	"example.com/kmon/internal/suspension"
	"example.com/kmon/internal/task"
	"example.com/kmon/internal/text"
)

// A client is the state of one franz-go client. Its methods, and those of its
// parts, expect mu to be held unless they take it themselves.
type client struct {
	tracker  *Tracker
	name     string
	kgo      *kgo.Client
	settings options.Settings
	series   *metrics.Series // names the client
	consumer *metrics.Series // names the client and its group

	optionGaps []Gap

	// running is set by the first sign of life from the client's goroutines.
	// Before that its constructor may still be at work, and it must not be called.
	running   atomic.Bool
	dialing   atomic.Int32
	detached  atomic.Bool
	detaching sync.Once
	stop      chan struct{}
	samples   metrics.Samples

	mu         sync.Mutex
	lookedAt   time.Time
	suspension suspension.Detector
	sight      sight
	requests   requests
	topics     topics
	sender     sender
	txn        transactions
	polls      polls
	traffic    traffic
	tenures    int32   // inbounds made
	arrivals   int     // partitions in Fetch answers
	member     *member // nil without a group
}

func newClient(t *Tracker, name string, cl *kgo.Client, s options.Settings, unobserved string) *client {
	now := time.Now()
	c := &client{
		tracker:  t,
		name:     name,
		kgo:      cl,
		settings: s,
		series:   metrics.NewSeries(metrics.KeyClient.String(name)),
		stop:     make(chan struct{}),
		lookedAt: now,
	}
	c.suspension.Check(now, t.period())
	c.optionGaps = optionGaps(s, now)
	c.consumer = c.series
	if group := s.Group + s.ShareGroup; group != "" {
		c.consumer = c.series.With(metrics.KeyGroup.String(text.Clean(group)))
		c.member = newMember(c, group)
	}
	if unobserved != "" {
		c.sight.lose(unobserved, now)
	}
	return c
}

// update runs f under the lock, and keeps a panic in it from the client.
func (c *client) update(f func(now time.Time)) {
	defer task.Recover("watching a client")
	c.mu.Lock()
	defer c.mu.Unlock()
	f(time.Now())
}

// record adds a histogram sample. It needs no lock.
func (c *client) record(t *metrics.Timer, d time.Duration) {
	c.samples.Add(t, d)
	if c.detached.Load() {
		c.samples.Flush() // hooks run on, but no collection will ask
	}
}

func (c *client) count(counter metrics.Counter, s *metrics.Series, n int64) {
	c.tracker.meter.Count(counter, s).Add(n)
}

// sample follows what no hook announces: buffers, polls and the passing of time.
func (c *client) sample() {
	ticker := time.NewTicker(c.tracker.period())
	defer ticker.Stop()
	for {
		select {
		case <-c.stop:
			return
		case <-c.kgo.Context().Done():
			c.detach()
			return
		case <-ticker.C:
			suspension.Wait(c.tracker.provider)
			c.tick()
		}
	}
}

func (c *client) tick() {
	c.sampleWork()
	c.sampleStart()
	c.update(func(now time.Time) {
		c.look(now)
		c.tickSender(now)
		c.tickRoundTrips(now)
		if c.member != nil {
			c.member.tick(now)
		}
	})
}

// look reads the client's buffers and counters. It is cheap, so that facts can
// be exact at any moment.
func (c *client) look(now time.Time) {
	if suspended := c.suspension.Check(now, c.tracker.period()); suspended > 0 {
		c.polls.postpone(suspended)
		c.sender.postpone(suspended, now)
		if c.member != nil {
			c.member.postpone(suspended, now)
		}
	}
	c.lookedAt = now
	if c.running.Load() {
		c.lookAtSender(now)
		c.polls.look(c.kgo.BufferedFetchRecords(), now)
	}
}

func (c *client) facts() (f Facts) {
	f.Name = c.name
	f.Sender.State = Unknown
	c.update(func(now time.Time) {
		c.look(now)
		f.At = now
		f.ResumedAt = c.suspension.ResumedAt
		f.Gaps = c.sight.gaps()
		if c.topics.full != nil {
			f.Gaps = append(f.Gaps, *c.topics.full)
		}
		f.Brokers = c.brokerFacts(now)
		f.Sender = c.senderFacts(now)
		f.Consumer = c.consumerFacts(now)
		if c.member != nil {
			f.Member = c.member.facts(now)
		}
		c.applyUnreadable(&f)
	})
	return f
}

// detach takes the client out of the facts and the gauges. Its hooks may still
// run, and go on counting. Every caller waits for it, so that the client's name
// is free by the time its Close returns.
func (c *client) detach() {
	c.detaching.Do(func() {
		c.detached.Store(true)
		close(c.stop)
		if c.member != nil {
			c.update(func(time.Time) { c.member.episodes.conclude() })
		}
		c.samples.Flush()
		c.tracker.remove(c)
	})
}

// detachIfCancelled reports whether the client is detached.
func (c *client) detachIfCancelled() bool {
	if c.kgo.Context().Err() != nil {
		c.detach()
	}
	return c.detached.Load()
}

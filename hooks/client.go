package hooks

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/hooks/internal/fetcher"
	"example.com/kmon/hooks/internal/membership"
	"example.com/kmon/hooks/internal/network"
	"example.com/kmon/hooks/internal/producer"
	"example.com/kmon/hooks/internal/progress"
	"example.com/kmon/hooks/internal/topology"
	"example.com/kmon/internal/bridge/callers"
	"example.com/kmon/internal/jobs"
	"example.com/kmon/internal/options"
	"example.com/kmon/internal/suspension"
	"example.com/kmon/internal/task"
)

// A client is one watched franz-go client. It holds the state machines and the
// one lock that guards them all, passes them events, and decides nothing itself.
type client struct {
	// These pointers never change, but what they point to is guarded by mu.
	network  *network.Network
	topology *topology.Topology
	producer *producer.Producer
	progress *progress.Progress
	fetcher  *fetcher.Fetcher
	member   *membership.Member // nil without a group
	recorder *recorder

	// jobs is nil until the application tracks its records. It is stored once, under mu.
	jobs atomic.Pointer[jobs.Tracker]

	tracker    *Tracker
	name       string
	kgo        *kgo.Client
	settings   options.Settings // only Transactional changes, under mu
	optionGaps []Gap
	callers    *callers.Entry
	role       role // zero unless the client is transactional

	// running is set by the first sign of life from the client's goroutines.
	// Before that its constructor may still be at work, and kgo must not be called.
	running   atomic.Bool
	detached  atomic.Bool
	detaching sync.Once
	stop      chan struct{} // closed once it is detached

	pollLimit pollLimit // guards itself

	mu         sync.Mutex
	suspension suspension.Detector
}

// newClient takes the cause of there being no observer, or "" if there is one.
func newClient(t *Tracker, name string, cl *kgo.Client, settings options.Settings, unobserved string, hasShareHook bool) *client {
	now := time.Now()
	c := &client{
		tracker:    t,
		name:       name,
		kgo:        cl,
		settings:   settings,
		optionGaps: optionGaps(&settings, now),
		stop:       make(chan struct{}),
	}
	c.buildMachines(hasShareHook, now)
	c.suspension.Check(now, t.period())
	if unobserved != "" {
		c.network.Gaps.LoseAll(unobserved, now)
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

// detach takes the client out of the facts and the gauges. Its hooks may still
// run, and go on counting. Every caller waits for it, so that the client's name
// is free by the time its Close returns.
func (c *client) detach() {
	c.detaching.Do(func() {
		c.detached.Store(true)
		c.reportPolled()
		c.recorder.stopQueueing()
		if tracker := c.jobs.Load(); tracker != nil {
			tracker.Detach()
		}
		close(c.stop)
		if c.member != nil {
			c.update(func(time.Time) { c.member.Closed() })
		}
		c.tracker.remove(c)
		c.handOver()
	})
}

// detachIfCancelled reports whether the client is detached.
func (c *client) detachIfCancelled() bool {
	if c.kgo.Context().Err() != nil {
		c.detach()
	}
	return c.detached.Load()
}

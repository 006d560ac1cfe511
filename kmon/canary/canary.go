// Package canary tells a slow client from a slow cluster. It writes small records
// to every partition of one topic, reads them back, and times each stage by broker.
// docs/canary.md is the manual.
package canary

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/options"
	"example.com/kmon/internal/side"
	"example.com/kmon/internal/task"
)

// The reasons for not running that are no fault.
const starting, closed = "starting", "closed"

// A Canary probes a cluster through one topic, and exports the kmon.canary.*
// series. Run one for a cluster, not one in every pod. It is a health.Source,
// and safe for concurrent use.
type Canary struct {
	config
	run     runID
	cluster *side.Cluster // for metadata; probes have links of their own
	meter   *metrics.Meter
	samples metrics.Samples

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu         sync.Mutex
	changed    chan struct{} // closed and replaced by each update
	notRunning string
	lookups    streak
	topicID    [16]byte
	brokers    map[int32]*broker
	partitions map[int32]*partition
	timed      map[int32]bool // brokers with histogram series of their own
	sequence   uint64
}

// New probes in the background, at once and then every interval, until the Canary
// is closed. It does not wait for the cluster. Of clientOpts it takes only what it
// needs to connect: seed brokers, dialer or TLS, SASL, client ID and protocol versions.
//
// The Canary writes to topic, so name one that no application reads.
func New(clientOpts []kgo.Opt, topic string, opts ...Option) (*Canary, error) {
	c, err := newCanary(clientOpts, topic, opts)
	if err != nil {
		return nil, fmt.Errorf("kmon: canary: %w", err)
	}
	c.running.Go(c.followTopic)
	return c, nil
}

func newCanary(clientOpts []kgo.Opt, topic string, opts []Option) (_ *Canary, err error) {
	if slices.Contains(clientOpts, nil) {
		return nil, errNilOption
	}
	c := &Canary{
		changed: make(chan struct{}), notRunning: starting,
		brokers: map[int32]*broker{}, partitions: map[int32]*partition{}, timed: map[int32]bool{},
	}
	rand.Read(c.run[:])
	c.config, err = newConfig(topic, opts)
	if err != nil {
		return nil, err
	}
	c.cluster, err = side.NewCluster(clientOpts)
	if err != nil {
		return nil, err
	}
	c.meter, err = c.newMeter()
	if err != nil {
		c.cluster.Close()
		return nil, err
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c, nil
}

// Wait is for tools that look once. It returns when, since the Canary began, each
// broker has passed every stage that many times or has failed as many requests.
// It fails if the Canary cannot run or ctx ends; a Snapshot is of use even then.
func (c *Canary) Wait(ctx context.Context, rounds int) error {
	if ctx == nil {
		return fmt.Errorf("kmon: canary: Wait: %w", options.ErrNilContext)
	}
	if rounds < 1 {
		return errors.New("kmon: canary: Wait needs at least one round")
	}
	for {
		done, changed, err := c.progress(rounds)
		if done || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (c *Canary) progress(rounds int) (done bool, changed <-chan struct{}, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.notRunning != "" && c.notRunning != starting {
		return false, nil, fmt.Errorf("kmon: canary: not running on topic %s: %s", c.topic, c.notRunning)
	}
	done = c.notRunning == ""
	for _, b := range c.brokers {
		done = done && b.probed(rounds)
	}
	return done, c.changed, nil
}

// Close stops the Canary, closes its connections, and removes its findings and
// gauges. It leaves the topic as it is, and may be called more than once.
func (c *Canary) Close() {
	c.update(c.ctx, func() {
		c.cancel()
		c.notRunning = closed
		c.lookups = streak{}
		clear(c.brokers)
		clear(c.partitions)
	})
	c.cluster.Close()
	c.running.Wait()
	c.meter.Stop()
	c.samples.Flush()
}

// update changes the Canary's state, unless the work that ctx belongs to was stopped.
func (c *Canary) update(ctx context.Context, change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if ctx.Err() != nil {
		return
	}
	change()
	close(c.changed)
	c.changed = make(chan struct{})
}

func (c *Canary) sortedBrokers() []*broker {
	return slices.SortedFunc(maps.Values(c.brokers), func(a, b *broker) int { return cmp.Compare(a.id, b.id) })
}

// every does work now and then each period, one at a time, until ctx ends.
func every(ctx context.Context, period time.Duration, work func()) {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for ctx.Err() == nil {
		contained(work)
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
}

func contained(work func()) {
	defer task.Recover("running a canary")
	work()
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

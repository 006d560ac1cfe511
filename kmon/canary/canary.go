// Package canary helps to tell a slow cluster from a slow client. It writes small records
// to every partition of one topic, reads them back, and times each stage for each broker.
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
	"example.com/kmon/internal/timing"
	"example.com/kmon/kmon/internal/finding"
)

// The values of Snapshot.NotRunning that are not a fault.
const (
	starting = "starting"
	closed   = "closed"
)

// panicContext completes the report of a panic, "panic while ...".
const panicContext = "running a canary"

// A Canary probes a cluster through one topic, and exports the kmon.canary.* metrics. Run
// one for each cluster, and not one in every pod. It is a health.Source, and is safe for
// concurrent use.
type Canary struct {
	config
	run     runID
	cluster *side.Cluster // for metadata; probes have connections of their own
	meter   *metrics.Meter

	// ctx ends when the Canary is closed. cancel is called under mu.
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	// mu guards the fields below, and the brokers and partitions that they point to.
	mu sync.Mutex
	// changed is closed and replaced by each update, which wakes Wait.
	changed chan struct{}
	// notRunning is empty if the last lookup of the topic succeeded.
	notRunning string
	// notCreated is nil unless the last lookup failed because the topic could not be created.
	notCreated *creationFailure
	// lookups are the failed requests for the topic's metadata since the last success.
	lookups    timing.Streak
	topicID    [16]byte
	brokers    map[int32]*broker    // those that are listed, by ID
	partitions map[int32]*partition // by index
	// timed has the brokers with histogram series of their own, at most maxTimedBrokers.
	timed map[int32]bool
	// sequence is that of the last record sent, to any partition.
	sequence uint64
	engine   *finding.Engine[probeResults]
}

// New returns a Canary that probes in the background, at once and then at every interval,
// until it is closed. It does not wait for the cluster. Of clientOpts it uses only what it
// needs to connect: the seed brokers, the dialer or TLS, SASL, the client ID and the
// protocol versions.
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

func newCanary(clientOpts []kgo.Opt, topic string, opts []Option) (*Canary, error) {
	if slices.Contains(clientOpts, nil) {
		return nil, options.ErrNilOption
	}
	cfg, err := newConfig(topic, opts)
	if err != nil {
		return nil, err
	}
	c := &Canary{
		config:     cfg,
		changed:    make(chan struct{}),
		notRunning: starting,
		brokers:    map[int32]*broker{},
		partitions: map[int32]*partition{},
		timed:      map[int32]bool{},
		engine:     finding.NewEngine(canaryFindings, finding.Thresholds{Grace: cfg.grace}),
	}
	rand.Read(c.run[:])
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

// Wait is for tools that take one Snapshot and exit. It returns once each broker has, since
// the Canary began, either passed every stage the given number of times or failed that many
// requests. It returns an error if the Canary cannot run or ctx ends. A Snapshot is useful
// even then.
func (c *Canary) Wait(ctx context.Context, times int) error {
	if ctx == nil {
		return fmt.Errorf("kmon: canary: Wait: %w", options.ErrNilContext)
	}
	if times < 1 {
		return errors.New("kmon: canary: Wait needs each stage to be probed at least once")
	}
	for {
		done, changed, err := c.progress(times)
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

// progress reports whether Wait can return and, if not, gives it a channel to wait on.
func (c *Canary) progress(times int) (done bool, changed <-chan struct{}, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.notRunning != "" && c.notRunning != starting {
		return false, nil, fmt.Errorf("kmon: canary: not running on topic %s: %s%s", c.topic, c.notRunning, c.notCreated.explanation())
	}
	if c.notRunning == starting {
		return false, c.changed, nil
	}
	for _, b := range c.brokers {
		if !b.probed(times) {
			return false, c.changed, nil
		}
	}
	return true, c.changed, nil
}

// Close stops the Canary, closes its connections, and removes its findings and
// gauges. It leaves the topic as it is, and may be called more than once.
func (c *Canary) Close() {
	c.update(c.ctx, func() {
		c.cancel()
		c.notRunning = closed
		c.notCreated = nil
		c.lookups.Reset()
		clear(c.brokers)
		clear(c.partitions)
	})
	c.cluster.Close()
	c.running.Wait()
	c.meter.Stop()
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

// every calls work now and then once in each period, until ctx ends. A panic ends only one call.
func every(ctx context.Context, period time.Duration, work func()) {
	task.NowAndEvery(ctx, period, func() { task.Run(panicContext, work) })
}

package lag

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/options"
	"example.com/kmon/internal/side"
	"example.com/kmon/internal/task"
)

const (
	// maxCycles is how many background cycles may be under way at once. A cycle that
	// waits for a frozen broker must not hold up the next, but neither may cycles pile
	// up on a slow cluster.
	maxCycles = 12
	// watchingGroups names the Watcher's work in the report of a panic.
	watchingGroups = "watching groups"
)

var errWatcherClosed = errors.New("kmon: the Watcher is closed")

// A Watcher measures consumer groups from outside, and exports the kmon.group.*
// series. It only reads: it joins no group, commits nothing and creates no topic.
// Run one for each cluster, not one in every process. It is safe for concurrent use.
type Watcher struct {
	watcherConfig
	groupFeed
	cluster  *side.Cluster
	meter    *metrics.Meter
	revision atomic.Uint64

	ctx     context.Context // ends with Close, which cancels it while holding mu
	cancel  context.CancelFunc
	running sync.WaitGroup // the sampling loop and the cycles

	// mu guards the fields below, and all that they point to. Changes go through update.
	mu sync.Mutex
	// groups holds, by name, every named group and the others that have been listed.
	// It is empty after Close.
	groups  map[string]*watchedGroup
	deleted deletedGroups
	// lastCycle is the number of the cycle that began last. Cycles overlap, and what one
	// has learned never replaces what a cycle with a higher number has.
	lastCycle    uint64
	failure      string // see Failure
	failureCycle uint64 // the cycle that last set or cleared failure
}

// NewWatcher returns a Watcher that samples in the background until it is closed:
// once at the start, and then at every interval (15 s by default).
//
// From clientOpts it takes only what it needs to connect: the seed brokers, the dialer
// or TLS configuration, SASL, the client ID and the protocol versions. It ignores the
// rest, so it can be given the options of an application's own client.
func NewWatcher(clientOpts []kgo.Opt, opts ...WatcherOption) (*Watcher, error) {
	if slices.Contains(clientOpts, nil) || slices.Contains(opts, nil) {
		return nil, fmt.Errorf("kmon: %w", options.ErrNilOption)
	}
	config, err := newWatcherConfig(opts)
	if err != nil {
		return nil, fmt.Errorf("kmon: %w", err)
	}
	w := &Watcher{watcherConfig: config, groups: map[string]*watchedGroup{}, deleted: deletedGroups{}}
	w.groupFeed = w.readPartitions
	for name := range w.named {
		if w.watches(name) {
			w.groups[name] = newWatchedGroup(name)
		}
	}

	w.cluster, err = side.NewCluster(clientOpts)
	if err != nil {
		return nil, fmt.Errorf("kmon: NewWatcher: %w", err)
	}
	w.meter, err = metrics.NewMeter(w.provider, metrics.Watcher, nil)
	if err != nil {
		w.cluster.Close()
		return nil, fmt.Errorf("kmon: %w", err)
	}
	w.clusterName = w.meter.NameCluster(w.clusterName, w.cluster.Name())
	w.meter.Start(w.collect)
	w.ctx, w.cancel = context.WithCancel(context.Background())
	w.running.Go(w.run)
	return w, nil
}

// ClusterName returns the name of the cluster in the Watcher's findings and series, which
// [WithClusterName] describes. Close frees the name, and it is empty from then on.
func (w *Watcher) ClusterName() string { return w.meter.ClusterName() }

// Groups returns the groups as last sampled, sorted by name. It does no I/O, and the
// caller may keep or modify the result. Its cost grows with the number of partitions,
// so a caller that polls should first check whether [Watcher.Revision] has changed.
func (w *Watcher) Groups() []Group {
	w.mu.Lock()
	defer w.mu.Unlock()
	all := make([]Group, 0, len(w.groups))
	staleBefore := w.staleBefore()
	for _, g := range w.reportedGroups() {
		group := g.report(staleBefore)
		limit := w.timeLagLimits.of(g.description.Name)
		group.MaxTimeLag = optional(Seconds(limit.Seconds()), limit > 0)
		all = append(all, group)
	}
	return all
}

// reportedGroups returns those that the topic filter leaves, sorted by name. The caller holds w.mu.
func (w *Watcher) reportedGroups() []*watchedGroup {
	groups := make([]*watchedGroup, 0, len(w.groups))
	for _, name := range slices.Sorted(maps.Keys(w.groups)) {
		if g := w.groups[name]; g.isReported() {
			groups = append(groups, g)
		}
	}
	return groups
}

// Revision returns a number that rises whenever the result of Groups or Failure may
// have changed. It takes no lock.
func (w *Watcher) Revision() uint64 { return w.revision.Load() }

// Failure says why groups may be missing from Groups, and is empty if none can be. It
// is set when the last sample could not reach the cluster, or could not list the groups
// of some broker. It is the name of a Kafka error, or a short word such as "dial_failed".
func (w *Watcher) Failure() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.failure
}

// Sample takes a sample now, and waits until it is complete or ctx ends. It fails if
// no broker can be reached, or if none lists its groups. Lesser failures show in
// [Watcher.Failure], and in the Cause of each group or partition.
func (w *Watcher) Sample(ctx context.Context) error {
	if ctx == nil {
		return fmt.Errorf("kmon: Sample: %w", options.ErrNilContext)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	// The cycle goes on when ctx ends. Cancelling its requests would close connections
	// that other cycles are using.
	done := make(chan error, 1)
	w.startCycle(func(err error) { done <- err })
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close stops the Watcher, closes its connections, and removes its groups and
// their series. It may be called more than once.
func (w *Watcher) Close() {
	w.update(func() {
		w.cancel()
		clear(w.groups)
		clear(w.deleted)
		w.failure = ""
	})
	w.meter.Stop()
	w.cluster.Close()
	w.running.Wait()
}

func (w *Watcher) run() {
	underWay := make(chan struct{}, maxCycles)
	task.NowAndEvery(w.ctx, w.interval, func() {
		select {
		case underWay <- struct{}{}:
			w.startCycle(func(error) { <-underWay })
		default:
			w.revision.Add(1) // no cycle can start, so values may have become stale
		}
	})
}

// startCycle starts a cycle, and calls done with its result. done must not block.
func (w *Watcher) startCycle(done func(error)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ctx.Err() != nil {
		done(errWatcherClosed)
		return
	}
	w.lastCycle++
	c := &cycle{Watcher: w, number: w.lastCycle}
	w.running.Go(func() {
		err := errors.New("kmon: sampling groups panicked")
		task.Run(watchingGroups, func() {
			err = c.sample()
			if w.ctx.Err() != nil {
				err = errWatcherClosed
			}
		})
		done(err)
	})
}

// update calls change with w.mu held, unless the Watcher is closed.
func (w *Watcher) update(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ctx.Err() == nil {
		change()
		w.revision.Add(1)
	}
}

// staleBefore returns the time before which a sample should have been replaced by now.
func (w *Watcher) staleBefore() time.Time { return time.Now().Add(-w.interval).Add(-cycleTimeout) }

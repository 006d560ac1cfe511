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
	"go.opentelemetry.io/otel"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/options"
	"example.com/kmon/internal/side"
	"example.com/kmon/internal/task"
)

// maxCycles may be under way at once. A cycle that waits for a frozen broker
// must not hold up the next, nor may cycles pile up on a slow cluster.
const maxCycles = 12

var errWatcherClosed = errors.New("kmon: the Watcher is closed")

// A Watcher follows consumer groups from outside, and exports the kmon.group.*
// series. It only ever reads. Run one for a cluster, not one in every pod. It is
// safe for concurrent use.
type Watcher struct {
	watcherConfig
	cluster  *side.Cluster
	meter    *metrics.Meter
	revision atomic.Uint64

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu        sync.Mutex
	groups    map[string]*watchedGroup
	cycles    uint64 // begun so far; a cycle's news never replaces a later one's
	failure   string
	failureOf uint64 // the cycle that set it
}

// NewWatcher samples in the background, at once and then every interval, until
// it is closed. Of clientOpts it takes only what it needs to connect: seed
// brokers, dialer or TLS, SASL, client ID and protocol versions.
func NewWatcher(clientOpts []kgo.Opt, opts ...WatcherOption) (*Watcher, error) {
	w := &Watcher{
		watcherConfig: watcherConfig{provider: otel.GetMeterProvider(), named: map[string]bool{}, interval: defaultInterval},
		groups:        map[string]*watchedGroup{},
	}
	if slices.Contains(clientOpts, nil) || slices.Contains(opts, nil) {
		return nil, fmt.Errorf("kmon: %w", errNilOption)
	}
	for _, opt := range opts {
		if err := opt.applyToWatcher(&w.watcherConfig); err != nil {
			return nil, fmt.Errorf("kmon: %w", err)
		}
	}
	for name := range w.named {
		w.groups[name] = newWatchedGroup(name)
	}

	var err error
	w.cluster, err = side.NewCluster(clientOpts)
	if err != nil {
		return nil, fmt.Errorf("kmon: NewWatcher: %w", err)
	}
	w.meter, err = metrics.NewMeter(w.provider, metrics.Watcher, w.collect)
	if err != nil {
		w.cluster.Close()
		return nil, fmt.Errorf("kmon: %w", err)
	}
	w.ctx, w.cancel = context.WithCancel(context.Background())
	w.running.Go(w.run)
	return w, nil
}

// Groups returns the groups as last sampled, sorted by name. It does no I/O, and
// the result is the caller's own. Its cost grows with the partitions, so a caller
// that polls should look at [Watcher.Revision] first.
func (w *Watcher) Groups() []Group {
	w.mu.Lock()
	defer w.mu.Unlock()
	all := make([]Group, 0, len(w.groups))
	oldest := w.oldestFresh()
	for _, name := range slices.Sorted(maps.Keys(w.groups)) {
		all = append(all, w.groups[name].report(oldest))
	}
	return all
}

// Revision returns a number that rises whenever Groups or Failure may have changed.
// It takes no lock.
func (w *Watcher) Revision() uint64 { return w.revision.Load() }

// Failure names why groups may be missing from Groups: the last cycle could not
// reach the cluster, or list the groups of one of its brokers. Else it is empty.
func (w *Watcher) Failure() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.failure
}

// Sample runs one cycle now, and waits for it or for ctx. It fails if no broker
// can be reached, or none lists its groups. Lesser failures are in
// [Watcher.Failure], and in the Cause of each group or partition.
func (w *Watcher) Sample(ctx context.Context) error {
	if ctx == nil {
		return fmt.Errorf("kmon: Sample: %w", options.ErrNilContext)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	// The cycle outlives ctx: cancelling its requests would drop connections that others share.
	done := make(chan error, 1)
	w.begin(func(err error) { done <- err })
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
		w.failure = ""
	})
	w.meter.Stop()
	w.cluster.Close()
	w.running.Wait()
}

func (w *Watcher) run() {
	ticker := time.NewTicker(w.interval)
	defer ticker.Stop()
	underWay := make(chan struct{}, maxCycles)
	for {
		select {
		case underWay <- struct{}{}:
			w.begin(func(error) { <-underWay })
		default:
			w.revision.Add(1) // values may have grown stale
		}
		select {
		case <-w.ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// begin starts a cycle, and calls done when it is over.
func (w *Watcher) begin(done func(error)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ctx.Err() != nil {
		done(errWatcherClosed)
		return
	}
	w.cycles++
	c := &cycle{Watcher: w, number: w.cycles}
	w.running.Go(func() {
		err := errors.New("kmon: sampling groups panicked")
		defer func() { done(err) }()
		defer task.Recover("watching groups")
		err = c.sample()
		if w.ctx.Err() != nil {
			err = errWatcherClosed
		}
	})
}

// update changes the Watcher's state, unless it is closed.
func (w *Watcher) update(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ctx.Err() == nil {
		change()
		w.revision.Add(1)
	}
}

// oldestFresh returns the time before which a sample should have been replaced.
func (w *Watcher) oldestFresh() time.Time { return time.Now().Add(-w.interval).Add(-cycleTimeout) }

func (w *Watcher) collect(out *metrics.Collection) {
	w.mu.Lock()
	defer w.mu.Unlock()
	oldest := w.oldestFresh()
	for _, name := range slices.Sorted(maps.Keys(w.groups)) {
		w.groups[name].export(out, oldest)
	}
}

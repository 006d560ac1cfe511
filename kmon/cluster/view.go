// Package cluster shows a Kafka cluster's health from a client's side: which
// brokers answer, who the controller is, which partitions lack replicas, and how
// evenly leaders, replicas and data are spread.
//
// A [View] only ever reads. It is a [health.Source], so a Monitor can report its
// findings beside those of its clients. docs/cluster.md is the manual.
package cluster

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

	"example.com/kmon/internal/bridge/partitions"
	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/options"
	"example.com/kmon/internal/side"
	"example.com/kmon/internal/task"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
)

var (
	errClosed   = errors.New("kmon: the cluster View is closed")
	errPanicked = errors.New("kmon: sampling the cluster panicked")
)

var _ health.Source = (*View)(nil)

// A View monitors one cluster, and exports the kmon.cluster.* metrics. Run one for
// each cluster, and not one in every pod. It is safe for concurrent use.
type View struct {
	config
	clusterFeed
	brokers *side.Cluster
	// controller carries the requests that a broker forwards to the controller. If there
	// is no controller they hang, and so would any request behind them on the same
	// connection, so they have connections of their own.
	controller *side.Cluster
	meter      *metrics.Meter
	// partitionReaders counts the subscribers to clusterFeed.
	partitionReaders atomic.Int32

	// ctx ends when the View is closed. cancel is called under mu, so that no goroutine is
	// added to running once Close waits for it.
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu       sync.Mutex // guards the two fields below
	observed observations
	// activeJobs counts the jobs that have not ended. No entry is 0.
	activeJobs map[jobKey]int

	publishing sync.Mutex // guards engine, and is taken before mu
	engine     *finding.Engine[*evaluation]
	// latest is never nil, and is loaded without a lock.
	latest atomic.Pointer[publication]
}

// A publication is what a View shows. It is never modified once it is stored.
type publication struct {
	snapshot Snapshot
	// controllerMissing tells a controller that is known to be missing from an unknown one.
	controllerMissing bool
	findings          []health.Finding
	// observed is what the snapshot was made of, and at is when.
	observed observations
	at       time.Time
}

// New returns a View that samples the cluster in the background, at once and then at
// every interval, until it is closed. Of clientOpts it uses only what it needs to connect:
// the seed brokers, the dialer or TLS, SASL, the client ID and the protocol versions.
func New(clientOpts []kgo.Opt, opts ...Option) (*View, error) {
	v := &View{
		config:     defaultConfig(),
		observed:   observations{brokers: map[int32]brokerQueries{}},
		activeJobs: map[jobKey]int{},
	}
	if err := v.open(clientOpts, opts); err != nil {
		return nil, fmt.Errorf("kmon: cluster.New: %w", err)
	}
	v.clusterFeed = partitions.NewClusterFeed(v.readPartitions, v.subscribeToPartitions)
	v.ctx, v.cancel = context.WithCancel(context.Background())
	v.running.Go(v.run)
	return v, nil
}

// open does not connect to anything yet, so a failure leaves nothing to close.
func (v *View) open(clientOpts []kgo.Opt, opts []Option) (err error) {
	if slices.Contains(clientOpts, nil) || slices.Contains(opts, nil) {
		return options.ErrNilOption
	}
	if err := options.Apply(&v.config, opts, Option.apply); err != nil {
		return err
	}
	v.engine = finding.NewEngine(clusterFindings, v.thresholds)
	v.brokers, err = side.NewCluster(clientOpts)
	if err != nil {
		return err
	}
	v.controller = v.brokers.Another()
	v.meter, err = metrics.NewMeter(v.provider, metrics.ClusterView, nil)
	if err != nil {
		return err
	}
	v.clusterName = v.meter.NameCluster(v.clusterName, v.brokers.Name())
	v.latest.Store(emptyPublication(v.clusterName))
	v.meter.Start(func(out *metrics.Collection) { v.latest.Load().export(out) })
	return nil
}

func emptyPublication(cluster string) *publication {
	snapshot := evaluate(observations{}, time.Time{}).Snapshot
	snapshot.Cluster = cluster
	return &publication{snapshot: snapshot}
}

// ClusterName returns the name of the cluster in the View's findings and series, which
// [WithClusterName] describes. Close frees the name, and it is empty from then on.
func (v *View) ClusterName() string { return v.meter.ClusterName() }

// Snapshot returns the cluster as last sampled. It does no I/O, and the result is
// the caller's own.
func (v *View) Snapshot() Snapshot { return v.latest.Load().snapshot.clone() }

// Findings returns the findings that were active at the last sample, with causes before
// their symptoms. There are at most 21 of each code. It does no I/O, and the result is
// the caller's own.
func (v *View) Findings() []health.Finding {
	findings := v.latest.Load().findings
	if len(findings) == 0 {
		return nil
	}
	return finding.Clone(findings)
}

// Codes returns the codes of all findings that a View can have.
func (*View) Codes() []health.Code { return clusterFindings.Codes() }

// Sample sends every request now, including those that were refused before, and waits
// for the responses or for ctx to end. A broker that does not respond delays it by 10 s.
// It fails if no broker returns the cluster's metadata. Lesser failures show in the
// Snapshot's Checks.
func (v *View) Sample(ctx context.Context) error {
	if ctx == nil {
		return fmt.Errorf("kmon: Sample: %w", options.ErrNilContext)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	// The cycle may outlive ctx, because cancelling its requests would drop connections that
	// other requests share.
	err := errPanicked // replaced unless the cycle panics or is never started
	done := make(chan struct{})
	v.spawn(func() {
		c := &cycle{View: v, force: true}
		failure := c.sample()
		c.jobs.Wait()
		v.publish()
		err = failure
	}, func() { close(done) })
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-done:
	}
	if v.ctx.Err() != nil {
		return errClosed
	}
	return err
}

// Close stops the View, closes its connections, and removes its values, findings
// and series. It may be called more than once.
func (v *View) Close() {
	v.update(func(*observations) { v.cancel() })
	v.meter.Stop()
	v.brokers.Close()
	v.controller.Close()
	v.running.Wait()
	v.latest.Store(emptyPublication(""))
}

func (v *View) run() {
	task.NowAndEvery(v.ctx, v.interval, func() {
		defer task.Recover("sampling the cluster")
		c := &cycle{View: v}
		_ = c.sample() // a failure shows in the Snapshot
	})
}

// spawn runs work in the background, unless the View is closed. Whatever happens,
// done is called after it.
func (v *View) spawn(work, done func()) {
	v.mu.Lock()
	open := v.ctx.Err() == nil
	if open {
		v.running.Go(func() {
			defer done()
			defer task.Recover("sampling the cluster")
			work()
		})
	}
	v.mu.Unlock()
	if !open {
		done()
	}
}

func (v *View) update(change func(*observations)) {
	v.mu.Lock()
	defer v.mu.Unlock()
	change(&v.observed)
}

// observations returns a copy that can be read without the lock.
func (v *View) observations() observations {
	v.mu.Lock()
	defer v.mu.Unlock()
	o := v.observed
	o.brokers = maps.Clone(o.brokers)
	return o
}

// publish evaluates what has been observed so far.
func (v *View) publish() {
	v.publishing.Lock()
	defer v.publishing.Unlock()
	if v.ctx.Err() != nil {
		return // requests that failed because of Close say nothing about the cluster
	}
	now := time.Now()
	e := evaluate(v.observations(), now)
	e.Cluster = v.clusterName
	v.latest.Store(&publication{
		snapshot:          e.Snapshot,
		controllerMissing: e.noControllerCause != "",
		findings:          e.findings(v.engine),
		observed:          e.observed,
		at:                now,
	})
}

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
	"go.opentelemetry.io/otel"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/options"
	"example.com/kmon/internal/side"
	"example.com/kmon/internal/task"
	"example.com/kmon/kmon/health"
)

var (
	errClosed   = errors.New("kmon: the cluster View is closed")
	errPanicked = errors.New("kmon: sampling the cluster panicked")
)

var _ health.Source = (*View)(nil)

// A View follows one cluster, and exports the kmon.cluster.* series. Run one for
// a cluster, not one in every pod. It is safe for concurrent use.
type View struct {
	config
	brokers *side.Cluster
	// A broker forwards some questions to the controller. If there is none they
	// hang, as would all behind them, so they have connections of their own.
	controller *side.Cluster
	meter      *metrics.Meter

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu       sync.Mutex
	observed observations
	underWay map[errand]int

	publishing sync.Mutex
	judge      judge
	latest     atomic.Pointer[verdict]
}

// A verdict is what a View shows. It is never changed once it is published.
type verdict struct {
	snapshot          Snapshot
	controllerMissing bool
	findings          []health.Finding
}

// New samples in the background, at once and then every interval, until the View
// is closed. Of clientOpts it takes only what it needs to connect: seed brokers,
// dialer or TLS, SASL, client ID and protocol versions.
func New(clientOpts []kgo.Opt, opts ...Option) (*View, error) {
	v := &View{
		config:   config{otel.GetMeterProvider(), defaultInterval, defaultGrace, defaultStuck},
		observed: observations{brokers: map[int32]brokerReadings{}},
		underWay: map[errand]int{},
	}
	if err := v.open(clientOpts, opts); err != nil {
		return nil, fmt.Errorf("kmon: cluster.New: %w", err)
	}
	v.ctx, v.cancel = context.WithCancel(context.Background())
	v.running.Go(v.run)
	return v, nil
}

// open connects to nothing yet, so a failure leaves nothing to close.
func (v *View) open(clientOpts []kgo.Opt, opts []Option) (err error) {
	if slices.Contains(clientOpts, nil) || slices.Contains(opts, nil) {
		return errors.New("an option is nil")
	}
	for _, opt := range opts {
		if err := opt.apply(&v.config); err != nil {
			return err
		}
	}
	v.judge = judge{grace: v.grace, stuck: v.stuck}
	v.latest.Store(blankVerdict())
	v.brokers, err = side.NewCluster(clientOpts)
	if err != nil {
		return err
	}
	v.controller = v.brokers.Another()
	v.meter, err = metrics.NewMeter(v.provider, metrics.ClusterView, func(out *metrics.Collection) { v.latest.Load().export(out) })
	return err
}

func blankVerdict() *verdict {
	return &verdict{snapshot: evaluate(observations{}, time.Time{}).Snapshot}
}

// Snapshot returns the cluster as last sampled. It does no I/O, and the result is
// the caller's own.
func (v *View) Snapshot() Snapshot { return v.latest.Load().snapshot.clone() }

// Findings returns those that were active at the last sample, causes before their
// symptoms: at most 21 of each code. It does no I/O, and the result is the
// caller's own.
func (v *View) Findings() []health.Finding {
	findings := slices.Clone(v.latest.Load().findings)
	for i := range findings {
		findings[i].Partitions = slices.Clone(findings[i].Partitions)
		detach(&findings[i].Broker)
	}
	return findings
}

// Codes returns the codes of all findings that a View can have.
func (*View) Codes() (codes []health.Code) {
	for _, r := range rules() {
		codes = append(codes, r.code)
	}
	return codes
}

// Sample asks every question now, refused ones too, and waits for the answers or
// for ctx. A broker that is silent takes 10 s. It fails if no broker gives the
// cluster's metadata; lesser failures are in the Snapshot.
func (v *View) Sample(ctx context.Context) error {
	if ctx == nil {
		return fmt.Errorf("kmon: Sample: %w", options.ErrNilContext)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	// The cycle outlives ctx: cancelling its requests would drop connections that others share.
	err := errPanicked
	done := make(chan struct{})
	v.spawn(func() {
		c := &cycle{View: v, everything: true}
		failure := c.sample()
		c.errands.Wait()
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
	v.latest.Store(blankVerdict())
}

func (v *View) run() {
	ticker := time.NewTicker(v.interval)
	defer ticker.Stop()
	for {
		func() {
			defer task.Recover("sampling the cluster")
			_ = (&cycle{View: v}).sample() // a failure is in the Snapshot
		}()
		select {
		case <-v.ctx.Done():
			return
		case <-ticker.C:
		}
	}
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
		return // the requests that closing cut short say nothing of the cluster
	}
	e := evaluate(v.observations(), time.Now())
	v.latest.Store(&verdict{e.Snapshot, e.noController != "", v.judge.findings(e)})
}

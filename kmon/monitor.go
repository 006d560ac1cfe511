// Package kmon monitors franz-go Kafka clients. It exports what each client is doing
// as OpenTelemetry metrics and, when one stops making progress, reports a finding that
// names the cause. To use it, replace kgo.NewClient with [Monitor.NewClient]:
//
//	mon, err := kmon.New(kmon.WithMeterProvider(provider))
//	if err != nil { ... }
//	defer mon.Close()
//
//	cl, err := mon.NewClient(kgo.SeedBrokers("localhost:9092"), ...)
//
// The result is a plain *kgo.Client that behaves as it would without kmon.
package kmon

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/hooks"
	"example.com/kmon/internal/bridge/callers"
	"example.com/kmon/internal/bridge/position"
	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/suspension"
	"example.com/kmon/internal/task"
	"example.com/kmon/internal/timing"
	"example.com/kmon/kmon/internal/page"
	"example.com/kmon/kmon/internal/rules"
	"example.com/kmon/lag"
)

// The instrumentation scope of kmon's metrics.
const (
	ScopeName = metrics.ScopeName
	Version   = metrics.Version
)

// ErrClosed is returned for a new client after the Monitor has closed.
var ErrClosed = hooks.ErrClosed

// A Monitor watches any number of clients. A process needs only one. It is safe
// for concurrent use.
type Monitor struct {
	config
	tracker  *hooks.Tracker
	follower *lag.Follower
	meter    *metrics.Meter
	exported findingSeries
	// state is never nil. It is stored only under mu, and can be loaded without it.
	state atomic.Pointer[state]
	// done is closed by the first call of Close.
	done chan struct{}

	// evaluating guards the two fields below. It is taken before mu.
	evaluating sync.Mutex
	lags       map[string]rules.Lag // by client name
	lagsAt     time.Time            // when lags were read, or zero

	// mu guards the fields below. It is never held while the user's code runs.
	mu          sync.Mutex
	evaluator   *rules.ClientEvaluator
	sources     []*attachedSource // in the order in which they were attached
	subscribers []*subscriber
	locations   locations
	history     page.History
	// goroutines has a channel for each running goroutine, which is closed when it ends.
	goroutines map[chan struct{}]struct{}
}

// closeTimeout is how long Close waits for goroutines that are in the user's code.
const closeTimeout = time.Second

// New returns a Monitor with no clients. It does no I/O.
func New(opts ...Option) (*Monitor, error) {
	cfg, err := newConfig(opts)
	if err != nil {
		return nil, err
	}
	tracker, err := hooks.New(cfg.hooks...)
	if err != nil {
		return nil, err
	}
	if !cfg.withoutLocations {
		callers.LearnLoops(tracker)
	}
	position.SetMaxTimeLag(tracker, cfg.thresholds.MaxTimeLag)
	follower, err := lag.NewFollower(tracker, cfg.lag...)
	if err != nil {
		tracker.Close()
		return nil, err
	}
	m := &Monitor{
		follower:   follower,
		config:     cfg,
		tracker:    tracker,
		exported:   findingSeries{series: map[findingKind]*keptSeries{}},
		done:       make(chan struct{}),
		evaluator:  rules.NewClientEvaluator(cfg.thresholds),
		goroutines: map[chan struct{}]struct{}{},
	}
	m.state.Store(&state{})
	m.meter, err = metrics.NewMeter(cfg.provider, metrics.Monitor, m.collect)
	if err != nil {
		follower.Close()
		tracker.Close()
		return nil, fmt.Errorf("kmon: %w", err)
	}
	m.Subscribe(m.logChange)

	m.mu.Lock()
	defer m.mu.Unlock()
	m.start(func() {
		m.everyPeriod(context.Background(), func() {
			defer task.Recover("evaluating the clients")
			m.evaluate()
		})
	})
	return m, nil
}

// start runs work in a goroutine that Close waits for. The caller holds mu.
func (m *Monitor) start(work func()) {
	ended := make(chan struct{})
	m.goroutines[ended] = struct{}{}
	go func() {
		defer close(ended)
		work()
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.goroutines, ended)
	}()
}

// everyPeriod calls work once a second, or more often if the grace period is under
// 10 s, until ctx ends or the Monitor closes.
func (m *Monitor) everyPeriod(ctx context.Context, work func()) {
	ticker := time.NewTicker(timing.SamplePeriod(m.thresholds.Grace))
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-m.done:
			return
		case <-ticker.C:
			suspension.Wait(m.provider)
			work()
		}
	}
}

// NewClient is like kgo.NewClient, but the Monitor watches the client until the client
// is closed or its context ends.
//
// In metrics and reports the client is named by its [ClientName] or, without one, by
// its Kafka client ID (client.id). If an open client on the same MeterProvider already
// has that name, the lowest free suffix is added, as in "billing-2".
func (m *Monitor) NewClient(opts ...kgo.Opt) (*kgo.Client, error) {
	return m.tracker.NewClient(opts...)
}

// Wrap returns the options for a watched client that is built elsewhere, such as by
// kgo.NewGroupTransactSession. Pass it all of the client's options, and use the result
// for only one client at a time. To copy a client, pass the result of its Opts method
// to Wrap again.
func (m *Monitor) Wrap(opts ...kgo.Opt) ([]kgo.Opt, error) {
	return m.tracker.Wrap(opts...)
}

// ClientName names a client in metrics and reports, in place of its Kafka
// client ID. It goes among the client's options, where franz-go ignores it.
func ClientName(name string) kgo.Opt { return hooks.ClientName(name) }

// Close stops the Monitor's goroutines and removes its gauges. It never closes or
// disturbs a client. Counters and histograms remain, so that the MeterProvider's last
// collection includes them. Close may be called more than once.
//
// It waits for up to a second for a logger, subscriber or Source that is still busy.
func (m *Monitor) Close() {
	m.mu.Lock()
	previous := m.state.Swap(&state{closed: true})
	if !previous.closed {
		close(m.done)
	}
	m.history = page.History{} // No evaluation would expire its entries.
	goroutines := slices.Collect(maps.Keys(m.goroutines))
	m.mu.Unlock()

	m.meter.Stop()
	m.follower.Close()
	m.tracker.Close()
	waiting, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	for _, ended := range goroutines {
		select {
		case <-ended:
		case <-waiting.Done():
		}
	}
}

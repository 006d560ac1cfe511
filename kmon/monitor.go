// Package kmon says what a franz-go client is doing, names the cause when it
// stops doing it, and exports both through OpenTelemetry. Swap kgo.NewClient for [Monitor.NewClient]:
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
	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/suspension"
	"example.com/kmon/internal/task"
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
	state    atomic.Pointer[state]
	done     chan struct{}

	evaluating sync.Mutex           // taken before mu
	lags       map[string]rules.Lag // by client
	lagsAt     time.Time

	mu          sync.Mutex // never held while the user's code runs
	judge       *rules.Judge
	sources     []*attached
	subscribers []*subscriber
	goroutines  map[chan struct{}]struct{} // each is closed when its goroutine ends
}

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
		judge:      rules.NewJudge(cfg.settings),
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
	m.host(func() {
		m.everyPeriod(context.Background(), func() {
			defer task.Recover("judging the clients")
			m.evaluate()
		})
	})
	return m, nil
}

// host runs f in a goroutine that Close waits for. The caller holds mu.
func (m *Monitor) host(f func()) {
	ended := make(chan struct{})
	m.goroutines[ended] = struct{}{}
	go func() {
		defer close(ended)
		f()
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.goroutines, ended)
	}()
}

// everyPeriod calls f until ctx ends or the Monitor closes.
func (m *Monitor) everyPeriod(ctx context.Context, f func()) {
	ticker := time.NewTicker(min(max(m.settings.Grace/10, 10*time.Millisecond), time.Second))
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-m.done:
			return
		case <-ticker.C:
			suspension.Wait(m.provider)
			f()
		}
	}
}

// NewClient is kgo.NewClient for a client that the Monitor watches until it is
// closed or its context ends. Its name is its Kafka client ID, or its
// [ClientName], with the lowest free suffix if an open client on the same
// MeterProvider has that name.
func (m *Monitor) NewClient(opts ...kgo.Opt) (*kgo.Client, error) {
	return m.tracker.NewClient(opts...)
}

// Wrap returns the options for a watched client that is built elsewhere, such
// as by kgo.NewGroupTransactSession. Give it all of the client's options, and
// use the result for one client at a time. To copy a client, wrap its Opts anew.
func (m *Monitor) Wrap(opts ...kgo.Opt) ([]kgo.Opt, error) {
	return m.tracker.Wrap(opts...)
}

// ClientName names a client in metrics and reports, in place of its Kafka
// client ID. It goes among the client's options, where franz-go ignores it.
func ClientName(name string) kgo.Opt { return hooks.ClientName(name) }

// Close stops the Monitor's goroutines and removes its gauges. It never closes
// or disturbs a client, and counters and histograms stay for the provider's
// last collection. It may be called more than once.
//
// It waits up to a second for a logger, subscriber or Source that is still busy.
func (m *Monitor) Close() {
	m.mu.Lock()
	if !m.state.Swap(&state{closed: true}).closed {
		close(m.done)
	}
	goroutines := slices.Collect(maps.Keys(m.goroutines))
	m.mu.Unlock()

	m.meter.Stop()
	m.follower.Close()
	m.tracker.Close()
	patience, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	for _, ended := range goroutines {
		select {
		case <-ended:
		case <-patience.Done():
		}
	}
}

// Package kmon says what a franz-go client is doing, and exports it through
// OpenTelemetry. Swap kgo.NewClient for [Monitor.NewClient]:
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
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/hooks"
	"example.com/kmon/internal/metrics"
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
	tracker *hooks.Tracker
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
	return &Monitor{tracker: tracker}, nil
}

// NewClient is kgo.NewClient for a client that the Monitor watches until it is
// closed or its context ends. Its name is its Kafka client ID, or its
// [ClientName], with the lowest free suffix if an open client has that name.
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
func (m *Monitor) Close() {
	m.tracker.Close()
}

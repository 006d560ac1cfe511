// Package hooks gathers facts about franz-go clients: their requests, sender,
// group membership and fetches. It exports them through OpenTelemetry and gives
// them as values. A kmon Monitor builds on it and adds findings, lag and probes;
// use this package alone if the metrics are all you want.
//
// Observing changes nothing. The client sends the same requests and calls the
// same callbacks, because the Tracker sets no callback, wraps no balancer and
// sends nothing. It adds hooks, for timings, and wraps the client's connections
// to read what hooks do not tell: error codes, assignments and offsets.
package hooks

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"go.opentelemetry.io/otel"

	"example.com/kmon/internal/bridge/conversion"
	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/options"
	"example.com/kmon/internal/timing"
)

// A Tracker watches any number of clients. It is safe for concurrent use.
type Tracker struct {
	config
	positionFeed
	*positionLimit
	usageFeed
	trackingFeed
	*callersOwner
	meter  *metrics.Meter
	spans  *spans // nil without a TracerProvider
	labels labels

	samplers sync.WaitGroup

	mu        sync.Mutex // guards what follows
	closed    bool
	clients   map[*client]func() // the open ones, each with the function that frees its name
	handovers handovers
}

// New returns a Tracker with no clients.
func New(opts ...Option) (*Tracker, error) {
	t := &Tracker{
		config:  config{provider: otel.GetMeterProvider(), grace: timing.DefaultGrace},
		clients: map[*client]func(){},
	}
	if err := options.Apply(&t.config, opts, Option.apply); err != nil {
		return nil, fmt.Errorf("kmon: %w", err)
	}
	t.positionFeed = t.readPositions
	t.positionLimit = new(positionLimit)
	t.usageFeed = t.readUsage
	t.trackingFeed = t.readTracking
	t.callersOwner = new(callersOwner)
	var err error
	t.meter, err = metrics.NewMeter(t.provider, metrics.Tracker, t.collect)
	if err != nil {
		return nil, fmt.Errorf("kmon: %w", err)
	}
	t.spans = newSpans(t.tracers)
	return t, nil
}

// Facts returns what is known of each open client, sorted by name. It does no
// I/O, and the result is the caller's own.
func (t *Tracker) Facts() []Facts {
	clients := t.open()
	facts := make([]Facts, len(clients))
	for i, c := range clients {
		facts[i] = c.facts()
	}
	return facts
}

// Close stops the Tracker's goroutines and removes its gauges. Clients go on
// undisturbed, and counters and histograms stay for the provider's last
// collection. It may be called more than once.
func (t *Tracker) Close() {
	t.mu.Lock()
	wasClosed := t.closed
	t.closed = true
	t.mu.Unlock()
	for _, c := range t.open() {
		c.detach()
	}
	t.samplers.Wait()
	t.meter.Stop()
	if !wasClosed {
		t.spans.close()
	}
}

// open returns the open clients, sorted by name.
func (t *Tracker) open() []*client {
	t.mu.Lock()
	clients := slices.AppendSeq(make([]*client, 0, len(t.clients)), maps.Keys(t.clients))
	t.mu.Unlock()
	slices.SortFunc(clients, func(a, b *client) int { return strings.Compare(a.name, b.name) })
	// A client's own goroutine learns of a cancelled context a moment later.
	return slices.DeleteFunc(clients, (*client).detachIfCancelled)
}

// add names the client that build returns, and starts sampling it. It returns
// nil if the Tracker is closed.
func (t *Tracker) add(want string, build func(name string) *client) *client {
	t.open() // frees the names of cancelled clients
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return nil
	}
	name, release := t.meter.Clients().Claim(want)
	c := build(name)
	c.takeOver(want)
	t.clients[c] = release
	if c.member != nil {
		conversion.Register(c.kgo, c.readConversion)
	}
	t.samplers.Go(c.sample)
	return c
}

func (t *Tracker) remove(c *client) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if release := t.clients[c]; release != nil {
		release()
	}
	delete(t.clients, c)
	t.labels.releaseTopics(c.recorder)
	conversion.Unregister(c.kgo)
	c.callers.Remove()
}

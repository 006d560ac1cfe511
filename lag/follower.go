package lag

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/bridge/position"
	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/options"
	"example.com/kmon/internal/suspension"
	"example.com/kmon/internal/task"
)

// A Follower measures the lag of its own process's consumers, and exports it as the
// kmon.consumer.* series. It is safe for concurrent use.
//
// Its values come from the consumers' own Fetch responses, so a consumer that keeps
// fetching from leaders costs the cluster no extra connection or request. When a partition has
// not been fetched for the grace period (30 s by default), the Follower opens a
// client of its own, the side client, asks for the partition's offsets, and closes
// that client again.
type Follower struct {
	followerConfig
	source position.Source
	meter  *metrics.Meter // set by NewFollower while it holds sampling

	ctx     context.Context // ends with Close
	cancel  context.CancelFunc
	running sync.WaitGroup // the sampling loop and the side queries

	// sampling is held from reading the source until that reading has been applied, so
	// that readings are applied in order. It is taken before mu.
	sampling sync.Mutex

	// mu guards the fields below, and all that they point to.
	mu         sync.Mutex
	consumers  []*followedConsumer // sorted by name
	suspension suspension.Detector
}

// A Tracker is a *hooks.Tracker. The interface only keeps this package from
// importing that one, and other types cannot implement it.
type Tracker interface{ position.Source }

// NewFollower returns a Follower of the tracker's present and future consumers. It
// runs in the background until it is closed.
func NewFollower(tracker Tracker, opts ...FollowerOption) (*Follower, error) {
	if options.IsNil(tracker) {
		return nil, errors.New("kmon: NewFollower: the tracker is nil")
	}
	if !position.HasFeed(tracker) {
		return nil, errors.New("kmon: NewFollower: the tracker was not made by hooks.New")
	}
	config, err := newFollowerConfig(opts)
	if err != nil {
		return nil, fmt.Errorf("kmon: %w", err)
	}
	f := &Follower{followerConfig: config, source: tracker}
	f.ctx, f.cancel = context.WithCancel(context.Background())

	// The provider may call collect before NewMeter has returned, and collect needs f.meter.
	f.sampling.Lock()
	defer f.sampling.Unlock()
	f.meter, err = metrics.NewMeter(f.provider, metrics.Follower, f.collect)
	if err != nil {
		f.cancel()
		return nil, fmt.Errorf("kmon: %w", err)
	}
	f.running.Go(func() { task.Every(f.ctx, f.samplePeriod(), f.tick) })
	return f, nil
}

// Consumers returns the present lag of each consumer, sorted by name. It does no
// I/O, and the caller may keep or modify the result.
func (f *Follower) Consumers() []Consumer {
	var all []Consumer
	f.sample(func(now time.Time) {
		for _, c := range f.consumers {
			all = append(all, c.report(now))
		}
	})
	return all
}

// Close stops the Follower's goroutines and side clients, and removes its gauges.
// It may be called more than once.
func (f *Follower) Close() {
	f.cancel()
	f.meter.Stop()
	f.running.Wait()
}

// tick takes a sample, and starts the side queries that are due.
func (f *Follower) tick() {
	suspension.Wait(f.provider)
	defer task.Recover("following lag")
	f.sample(func(now time.Time) {
		for _, c := range f.consumers {
			if query := f.nextSideQuery(c, now); query != nil {
				f.running.Go(query.run)
			}
		}
	})
}

// sample brings every consumer up to date, and then calls use with f.mu held. A
// Follower that is closed has no consumers.
func (f *Follower) sample(use func(now time.Time)) {
	f.sampling.Lock()
	defer f.sampling.Unlock()
	var readings []position.Consumer
	if f.ctx.Err() == nil {
		readings = position.Read(f.source)
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	known := make(map[*kgo.Client]*followedConsumer, len(f.consumers))
	suspended := f.suspension.Check(now, f.samplePeriod())
	for _, c := range f.consumers {
		known[c.client] = c
		if suspended > 0 {
			c.discountSuspension(suspended, now)
		}
	}
	f.consumers = nil
	for _, reading := range readings {
		c := known[reading.Client]
		if c == nil {
			c = newFollowedConsumer(reading, f.thresholds)
		}
		c.update(reading.Partitions, reading.Commits, f.meter, now)
		f.consumers = append(f.consumers, c)
	}
	use(now)
}

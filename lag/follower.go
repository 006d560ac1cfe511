package lag

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/otel"

	"example.com/kmon/internal/bridge/position"
	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/options"
	"example.com/kmon/internal/suspension"
	"example.com/kmon/internal/task"
)

// A Follower keeps the lag of a process's own consumers, and exports it as the
// kmon.consumer.* series. It is safe for concurrent use.
//
// Its values come from the consumers' own fetches, so one that keeps fetching
// costs no extra connection or request. For a partition that has not been
// fetched for 30 s, a side client asks the broker, and then closes.
type Follower struct {
	followerConfig
	source position.Source
	meter  *metrics.Meter

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	sampling sync.Mutex // keeps readings in order; taken before mu

	mu         sync.Mutex
	consumers  []*consumer // sorted by name
	suspension suspension.Detector
}

// A Consumer is one client's lag.
type Consumer struct {
	Client string `json:"-"`
	// Partitions are those that it owns, sorted.
	Partitions []Partition `json:"partitions"`
	// GrowingSince is since when the low points of its whole backlog, paused
	// partitions aside, have been rising for 5 min.
	GrowingSince time.Time `json:"growing_since,omitzero"`
	// SideClientFailure is why the side client cannot learn what is unknown, if
	// it cannot, and SideClientFailingSince is since when.
	SideClientFailure      string    `json:"side_client_failure,omitempty"`
	SideClientFailingSince time.Time `json:"side_client_failing_since,omitzero"`
}

// A Tracker is a *hooks.Tracker. The interface only keeps this package from
// importing that one, and cannot be implemented.
type Tracker interface{ position.Source }

// NewFollower follows a tracker's consumers until it is closed.
func NewFollower(tracker Tracker, opts ...FollowerOption) (*Follower, error) {
	f := &Follower{
		followerConfig: followerConfig{provider: otel.GetMeterProvider(), grace: 30 * time.Second, stuck: 5 * time.Minute},
		source:         tracker,
	}
	if options.IsNil(tracker) {
		return nil, errors.New("kmon: NewFollower: the tracker is nil")
	}
	if !position.HasFeed(tracker) {
		return nil, errors.New("kmon: NewFollower: the tracker was not made by hooks.New")
	}
	for _, opt := range opts {
		if opt == nil {
			return nil, fmt.Errorf("kmon: %w", errNilOption)
		}
		if err := opt.applyToFollower(&f.followerConfig); err != nil {
			return nil, fmt.Errorf("kmon: %w", err)
		}
	}
	f.grace = min(f.grace, 30*time.Second)
	f.ctx, f.cancel = context.WithCancel(context.Background())

	// A collection may come before NewMeter has returned.
	f.sampling.Lock()
	defer f.sampling.Unlock()
	var err error
	f.meter, err = metrics.NewMeter(f.provider, metrics.Follower, f.collect)
	if err != nil {
		f.cancel()
		return nil, fmt.Errorf("kmon: %w", err)
	}
	f.running.Go(f.run)
	return f, nil
}

// Consumers returns the present lag of each consumer, sorted by name. It does no
// I/O, and the result is the caller's own.
func (f *Follower) Consumers() (all []Consumer) {
	f.sample(func(now time.Time) {
		for _, c := range f.consumers {
			all = append(all, c.report(f.stuck, now))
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

func (f *Follower) period() time.Duration { return max(f.grace/15, 10*time.Millisecond) }

func (f *Follower) run() {
	ticker := time.NewTicker(f.period())
	defer ticker.Stop()
	for {
		select {
		case <-f.ctx.Done():
			return
		case <-ticker.C:
			suspension.Wait(f.provider)
			f.tick()
		}
	}
}

func (f *Follower) tick() {
	defer task.Recover("following lag")
	f.sample(func(now time.Time) {
		for _, c := range f.consumers {
			if round := f.plan(c, now); round != nil {
				f.running.Go(round.run)
			}
		}
	})
}

// sample brings every consumer up to date, and then calls use under the lock.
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
	known := make(map[*kgo.Client]*consumer, len(f.consumers))
	suspended := f.suspension.Check(now, f.period())
	for _, c := range f.consumers {
		known[c.client] = c
		if suspended > 0 {
			c.postpone(suspended, now)
		}
	}
	f.consumers = nil
	for _, r := range readings {
		c := known[r.Client]
		if c == nil {
			c = newConsumer(r)
		}
		c.update(r.Partitions, f.meter, now)
		f.consumers = append(f.consumers, c)
	}
	use(now)
}

func (f *Follower) collect(out *metrics.Collection) {
	f.sample(func(now time.Time) {
		for _, c := range f.consumers {
			for _, p := range c.partitions {
				if lag, known := p.lag(now); known {
					out.Int(metrics.ConsumerLag, p.series, lag)
				}
				if lag, known := p.committedLag(now); known {
					out.Int(metrics.ConsumerCommittedLag, p.series, lag)
				}
				if lead, known := p.lead(now); known {
					out.Int(metrics.ConsumerLead, p.series, lead)
				}
				if waited, known := p.timeLag(now); known {
					out.Float(metrics.ConsumerTimeLag, p.series, waited.Seconds())
				}
			}
		}
	})
}

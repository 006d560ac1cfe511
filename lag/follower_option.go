package lag

import (
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"

	"example.com/kmon/internal/options"
	"example.com/kmon/internal/timing"
)

// A FollowerOption configures a [Follower].
type FollowerOption interface {
	applyToFollower(*followerConfig) error
}

// followerConfig does not change once NewFollower has returned.
type followerConfig struct {
	thresholds
	provider     metric.MeterProvider
	noSideClient bool
}

type thresholds struct {
	grace time.Duration // positive, and at most timing.DefaultGrace
	stuck time.Duration // positive
}

const (
	samplesPerGrace      = 15
	shortestSamplePeriod = 10 * time.Millisecond
)

func (t thresholds) samplePeriod() time.Duration {
	return max(t.grace/samplesPerGrace, shortestSamplePeriod)
}

func newFollowerConfig(opts []FollowerOption) (followerConfig, error) {
	c := followerConfig{provider: otel.GetMeterProvider(), thresholds: thresholds{grace: timing.DefaultGrace, stuck: timing.DefaultStuck}}
	err := options.Apply(&c, opts, FollowerOption.applyToFollower)
	// With a longer one, a log's bounds would pass maxBoundsAge before the side client
	// renewed them.
	c.grace = min(c.grace, timing.DefaultGrace)
	return c, err
}

type followerOption func(*followerConfig) error

func (f followerOption) applyToFollower(c *followerConfig) error { return f(c) }

// WithGrace sets the grace period: how long a partition may go without a fetch
// before the Follower asks the broker about it through a side client. The default
// is 30 s, and a longer period is cut to that. The Follower samples its consumers
// 15 times in each grace period, but at most every 10 ms.
func WithGrace(d time.Duration) FollowerOption {
	return followerOption(func(c *followerConfig) error {
		c.grace = d
		return options.Threshold("WithGrace", d)
	})
}

// WithStuck sets the stuck threshold: how long a partition's oldest waiting record
// may stay where it is before the partition is [Stalled]. The default is 5 min.
func WithStuck(d time.Duration) FollowerOption {
	return followerOption(func(c *followerConfig) error {
		c.stuck = d
		return options.Threshold("WithStuck", d)
	})
}

// WithoutSideClient keeps a Follower from ever opening a connection of its own. The
// lag of a partition then becomes unknown 45 s after its last fetch.
func WithoutSideClient() FollowerOption {
	return followerOption(func(c *followerConfig) error {
		c.noSideClient = true
		return nil
	})
}

package lag

import (
	"errors"
	"time"

	"go.opentelemetry.io/otel/metric"

	"example.com/kmon/internal/options"
)

// A FollowerOption configures a Follower.
type FollowerOption interface {
	applyToFollower(*followerConfig) error
}

// A WatcherOption configures a Watcher.
type WatcherOption interface {
	applyToWatcher(*watcherConfig) error
}

// An Option configures either.
type Option interface {
	FollowerOption
	WatcherOption
}

var errNilOption = errors.New("an option is nil")

// WithMeterProvider sets where metrics go. The default is the global provider.
func WithMeterProvider(provider metric.MeterProvider) Option { return providerOption{provider} }

type providerOption struct{ provider metric.MeterProvider }

func (o providerOption) applyToFollower(c *followerConfig) error { return o.set(&c.provider) }
func (o providerOption) applyToWatcher(c *watcherConfig) error   { return o.set(&c.provider) }

func (o providerOption) set(provider *metric.MeterProvider) error {
	if options.IsNil(o.provider) {
		return errors.New("WithMeterProvider: the provider is nil")
	}
	*provider = o.provider
	return nil
}

type followerConfig struct {
	provider     metric.MeterProvider
	grace, stuck time.Duration
	noSideClient bool
}

type followerOption func(*followerConfig) error

func (f followerOption) applyToFollower(c *followerConfig) error { return f(c) }

// WithGrace sets how long a partition may go unfetched before the side client
// asks about it. It is at most its default of 30 s; a shorter one also makes the
// Follower sample that much more often.
func WithGrace(d time.Duration) FollowerOption {
	return followerOption(func(c *followerConfig) error {
		c.grace = d
		return options.Threshold("WithGrace", d)
	})
}

// WithStuck sets how long a partition with a backlog may stand still before it
// is stalled. The default is 5 min.
func WithStuck(d time.Duration) FollowerOption {
	return followerOption(func(c *followerConfig) error {
		c.stuck = d
		return options.Threshold("WithStuck", d)
	})
}

// WithoutSideClient keeps a Follower from ever connecting. The lag of a partition
// that is not being fetched then becomes unknown.
func WithoutSideClient() FollowerOption {
	return followerOption(func(c *followerConfig) error {
		c.noSideClient = true
		return nil
	})
}

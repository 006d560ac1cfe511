package lag

import (
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/metric"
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
	if o.provider == nil {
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

// WithPatience sets the two periods of a Monitor. A partition that has not moved
// for stuck, 5 min by default, is stalled. A grace below its default of 30 s makes
// the Follower sample, and use its side client, that much sooner.
func WithPatience(grace, stuck time.Duration) FollowerOption {
	return followerOption(func(c *followerConfig) error {
		if grace <= 0 || stuck <= 0 {
			return fmt.Errorf("WithPatience: %v and %v are not both positive", grace, stuck)
		}
		c.grace, c.stuck = grace, stuck
		return nil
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

package lag

import (
	"go.opentelemetry.io/otel/metric"

	"example.com/kmon/internal/options"
)

// An Option configures either a [Follower] or a [Watcher].
type Option interface {
	FollowerOption
	WatcherOption
}

// WithMeterProvider sets the OpenTelemetry provider that receives the metrics. The
// default is the global one, from otel.GetMeterProvider.
func WithMeterProvider(provider metric.MeterProvider) Option { return providerOption{provider} }

type providerOption struct{ provider metric.MeterProvider }

func (o providerOption) applyToFollower(c *followerConfig) error { return o.set(&c.provider) }
func (o providerOption) applyToWatcher(c *watcherConfig) error   { return o.set(&c.provider) }

func (o providerOption) set(provider *metric.MeterProvider) error {
	*provider = o.provider
	return options.NotNil("WithMeterProvider", "provider", o.provider)
}

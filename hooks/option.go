package hooks

import (
	"time"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"example.com/kmon/internal/options"
	"example.com/kmon/internal/timing"
)

type config struct {
	provider  metric.MeterProvider
	tracers   trace.TracerProvider
	grace     time.Duration
	hooksOnly bool
}

// period is how often clients are sampled. It is just under a round number, so that
// it does not keep step with an application's own timers.
func (c *config) period() time.Duration {
	return timing.SamplePeriod(c.grace) * 997 / 1000
}

// An Option configures a Tracker.
type Option interface{ apply(*config) error }

type optionFunc func(*config) error

func (f optionFunc) apply(c *config) error { return f(c) }

// WithMeterProvider sets where metrics go. The default is the global provider.
func WithMeterProvider(provider metric.MeterProvider) Option {
	return optionFunc(func(c *config) error {
		c.provider = provider
		return options.NotNil("WithMeterProvider", "provider", provider)
	})
}

// WithTracerProvider makes each finished rebalance a span, with its phases as
// children and the partitions that it moved. By default there are no spans.
func WithTracerProvider(provider trace.TracerProvider) Option {
	return optionFunc(func(c *config) error {
		c.tracers = provider
		return options.NotNil("WithTracerProvider", "provider", provider)
	})
}

// WithGrace sets the grace period: how long something may wait or fail before it
// counts as stuck or failing. The default is 30 s, which outlasts a leader election.
func WithGrace(grace time.Duration) Option {
	return optionFunc(func(c *config) error {
		c.grace = grace
		return options.Threshold("WithGrace", grace)
	})
}

// WithHooksOnly leaves the clients' connections unwrapped. Timings, transport
// errors and buffers are still known; whatever needs the broker's answer is not.
func WithHooksOnly() Option {
	return optionFunc(func(c *config) error {
		c.hooksOnly = true
		return nil
	})
}

package kmon

import (
	"errors"
	"time"

	"go.opentelemetry.io/otel/metric"

	"example.com/kmon/hooks"
)

type config struct {
	hooks []hooks.Option
}

func newConfig(opts []Option) (config, error) {
	var c config
	for _, opt := range opts {
		if opt == nil {
			return c, errors.New("kmon: an option is nil")
		}
		opt.apply(&c)
	}
	return c, nil
}

// An Option configures a Monitor. New checks its value.
type Option interface{ apply(*config) }

type optionFunc func(*config)

func (f optionFunc) apply(c *config) { f(c) }

// WithMeterProvider sets where metrics go. The default is the global provider.
func WithMeterProvider(provider metric.MeterProvider) Option {
	return optionFunc(func(c *config) { c.hooks = append(c.hooks, hooks.WithMeterProvider(provider)) })
}

// WithGrace sets how long something may wait or fail before it counts as stuck
// or failing. The default is 30 s, which outlasts a leader election.
func WithGrace(grace time.Duration) Option {
	return optionFunc(func(c *config) { c.hooks = append(c.hooks, hooks.WithGrace(grace)) })
}

// WithHooksOnly leaves the clients' connections unwrapped, for those who allow
// no library there. Timings, transport errors and buffers are still known;
// whatever needs the broker's answer is not.
func WithHooksOnly() Option {
	return optionFunc(func(c *config) { c.hooks = append(c.hooks, hooks.WithHooksOnly()) })
}

package cluster

import (
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/metric"

	"example.com/kmon/internal/options"
)

const (
	defaultInterval, shortestInterval, longestInterval = 15 * time.Second, 100 * time.Millisecond, 24 * time.Hour
	defaultGrace, defaultStuck                         = 30 * time.Second, 5 * time.Minute
)

type config struct {
	provider               metric.MeterProvider
	interval, grace, stuck time.Duration
}

// An Option configures a View.
type Option interface{ apply(*config) error }

type option func(*config) error

func (f option) apply(c *config) error { return f(c) }

// WithMeterProvider sets where metrics go. The default is the global provider.
func WithMeterProvider(provider metric.MeterProvider) Option {
	return option(func(c *config) error {
		if options.IsNil(provider) {
			return errors.New("WithMeterProvider: the provider is nil")
		}
		c.provider = provider
		return nil
	})
}

// WithInterval sets how often a View samples: every 15 s by default, and between
// 100 ms and a day. Log sizes and topic settings are read every fourth time.
func WithInterval(d time.Duration) Option {
	return option(func(c *config) error {
		if err := options.HasUnit("WithInterval", d); err != nil {
			return err
		}
		if d < shortestInterval || d > longestInterval {
			return fmt.Errorf("WithInterval: %v is not between %v and %v", d, shortestInterval, longestInterval)
		}
		c.interval = d
		return nil
	})
}

// WithGrace sets how long a condition that does harm now, such as an offline
// partition, must hold before it is a finding: 30 s by default. With 0, one
// sample is enough.
func WithGrace(d time.Duration) Option {
	return option(func(c *config) error {
		if d < 0 {
			return fmt.Errorf("WithGrace: %v is negative", d)
		}
		c.grace = d
		return options.HasUnit("WithGrace", d)
	})
}

// WithStuck sets how long a condition that any restart brings, such as an
// under-replicated partition, must hold before it is a finding: 5 min by default.
// Make it longer than a broker takes to restart and catch up. With 0, one sample
// is enough.
func WithStuck(d time.Duration) Option {
	return option(func(c *config) error {
		if d < 0 {
			return fmt.Errorf("WithStuck: %v is negative", d)
		}
		c.stuck = d
		return options.HasUnit("WithStuck", d)
	})
}

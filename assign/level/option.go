package level

import (
	"errors"
	"fmt"
	"slices"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"

	"example.com/kmon/assign"
	"example.com/kmon/internal/options"
)

// An Option configures a [Balancer].
type Option interface{ apply(*config) error }

type config struct {
	provider metric.MeterProvider
	fair     []assign.Option
}

type optionFunc func(*config) error

func (f optionFunc) apply(c *config) error { return f(c) }

// WithMeterProvider sets where metrics go. The default is the global provider.
func WithMeterProvider(provider metric.MeterProvider) Option {
	return optionFunc(func(c *config) error {
		if options.IsNil(provider) {
			return errors.New("WithMeterProvider: the provider is nil")
		}
		c.provider = provider
		return nil
	})
}

// WithFairOptions configures [assign.Fair], which balances while nobody is behind.
func WithFairOptions(opts ...assign.Option) Option {
	opts = slices.Clone(opts)
	return optionFunc(func(c *config) error {
		c.fair = append(c.fair, opts...)
		return nil
	})
}

func newConfig(opts []Option) (config, error) {
	c := config{provider: otel.GetMeterProvider()}
	for i, opt := range opts {
		if opt == nil {
			return c, fmt.Errorf("option %d is nil", i+1)
		}
		if err := opt.apply(&c); err != nil {
			return c, err
		}
	}
	return c, nil
}

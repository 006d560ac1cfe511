package level

import (
	"slices"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"

	"example.com/kmon/assign"
	"example.com/kmon/internal/options"
)

// An Option configures a [Balancer].
type Option interface{ apply(*config) error }

type config struct {
	provider    metric.MeterProvider // never nil
	fairOptions []assign.Option
}

type optionFunc func(*config) error

func (f optionFunc) apply(c *config) error { return f(c) }

// WithMeterProvider sets the provider that receives the kmon.level.* metrics. The
// default is OpenTelemetry's global provider.
func WithMeterProvider(provider metric.MeterProvider) Option {
	return optionFunc(func(c *config) error {
		if err := options.NotNil("WithMeterProvider", "provider", provider); err != nil {
			return err
		}
		c.provider = provider
		return nil
	})
}

// WithFairOptions sets the options of [assign.Fair], which computes the assignment
// whenever the Balancer does not assign by load, as when no member is behind. By
// default Fair has no options. The options of several calls add up.
func WithFairOptions(opts ...assign.Option) Option {
	opts = slices.Clone(opts)
	return optionFunc(func(c *config) error {
		c.fairOptions = append(c.fairOptions, opts...)
		return nil
	})
}

func newConfig(opts []Option) (config, error) {
	c := config{provider: otel.GetMeterProvider()}
	err := options.Apply(&c, opts, Option.apply)
	return c, err
}

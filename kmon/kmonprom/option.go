package kmonprom

import (
	"errors"
	"fmt"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/common/model"
	"github.com/twmb/franz-go/plugin/kprom"
	otelprom "go.opentelemetry.io/otel/exporters/prometheus"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"example.com/kmon/internal/options"
)

type config struct {
	registerer   prometheus.Registerer
	gatherer     prometheus.Gatherer
	ownsRegistry bool // whether nothing but the Exporter's handler can gather from it
	providerOpts []sdkmetric.Option
	readerOpts   []otelprom.Option
	kprom        kpromConfig
}

type kpromConfig struct {
	namespace string
	opts      []kprom.Opt
}

func newConfig(opts []Option) (config, error) {
	cfg := config{kprom: kpromConfig{namespace: "kgo"}}
	if err := options.Apply(&cfg, opts, Option.apply); err != nil {
		return config{}, err
	}
	if cfg.registerer == nil {
		registry := prometheus.NewRegistry()
		registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
		cfg.registerer = registry
		cfg.gatherer = registry
		cfg.ownsRegistry = true
	}
	return cfg, nil
}

// An Option configures an [Exporter]. [New] returns an error if its value is invalid.
type Option interface{ apply(*config) error }

type optionFunc func(*config) error

func (f optionFunc) apply(c *config) error { return f(c) }

// WithRegistry sets where metrics are registered, and what [Exporter.Handler] serves.
// Pass the same *prometheus.Registry as both arguments, or prometheus.DefaultRegisterer
// and prometheus.DefaultGatherer. The default is a new registry that also has
// Prometheus's Go and process collectors.
func WithRegistry(registerer prometheus.Registerer, gatherer prometheus.Gatherer) Option {
	return optionFunc(func(c *config) error {
		if options.IsNil(registerer) || options.IsNil(gatherer) {
			return errors.New("WithRegistry: the registerer or the gatherer is nil")
		}
		c.registerer = registerer
		c.gatherer = gatherer
		return nil
	})
}

// WithProviderOptions passes options to the MeterProvider, such as a resource, views
// or further readers.
func WithProviderOptions(opts ...sdkmetric.Option) Option {
	opts = slices.Clone(opts)
	return optionFunc(func(c *config) error {
		if slices.Contains(opts, nil) {
			return errors.New("WithProviderOptions: an option is nil")
		}
		c.providerOpts = append(c.providerOpts, opts...)
		return nil
	})
}

// WithNativeHistograms makes each histogram of the MeterProvider, the service's own too, a
// native histogram: one series, whose buckets are about 9% wide. A histogram to which a view
// gives an aggregation keeps that one.
//
// Prometheus must be set to scrape native histograms. Otherwise it gets only their counts
// and sums. There are no _bucket series, so queries of quantiles have to change.
func WithNativeHistograms() Option {
	return optionFunc(func(c *config) error {
		c.readerOpts = []otelprom.Option{otelprom.WithAggregationSelector(nativeAggregation)}
		return nil
	})
}

func nativeAggregation(kind sdkmetric.InstrumentKind) sdkmetric.Aggregation {
	if kind != sdkmetric.InstrumentKindHistogram {
		return sdkmetric.DefaultAggregationSelector(kind)
	}
	// At this scale the buckets span a factor of a million. Past that the SDK widens them.
	return sdkmetric.AggregationBase2ExponentialHistogram{MaxSize: 160, MaxScale: 3}
}

// WithKprom configures the metrics of [Exporter.KpromHooks], and takes the same arguments
// as kprom.NewMetrics. The default namespace is "kgo", and "kmon" is not allowed.
//
// The Exporter owns the registry and the handler, so kprom's Registry, Registerer,
// Gatherer, GoCollectors and HandlerOpts options have no effect.
func WithKprom(namespace string, opts ...kprom.Opt) Option {
	opts = slices.Clone(opts)
	return optionFunc(func(c *config) error {
		switch {
		case namespace == "kmon":
			return errors.New(`WithKprom: in the namespace "kmon", kprom's names would clash with kmon's`)
		case namespace != "" && !model.LegacyValidation.IsValidMetricName(namespace):
			return fmt.Errorf("WithKprom: the namespace %q cannot begin a metric name; use letters, digits and _", namespace)
		case slices.Contains(opts, nil):
			return errors.New("WithKprom: an option is nil")
		}
		c.kprom = kpromConfig{namespace: namespace, opts: opts}
		return nil
	})
}

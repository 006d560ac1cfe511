package cluster

import (
	"regexp"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"

	"example.com/kmon/internal/bridge/naming"
	"example.com/kmon/internal/options"
	"example.com/kmon/internal/side"
	"example.com/kmon/internal/timing"
	"example.com/kmon/kmon/internal/finding"
)

const (
	defaultInterval  = 15 * time.Second
	shortestInterval = 100 * time.Millisecond
	longestInterval  = 24 * time.Hour
)

type config struct {
	provider   metric.MeterProvider
	interval   time.Duration
	thresholds finding.Thresholds
	topics     side.Filter
	// clusterName is that of WithClusterName, or empty, until New sets the name in use.
	clusterName string
}

func defaultConfig() config {
	return config{
		provider:   otel.GetMeterProvider(),
		interval:   defaultInterval,
		thresholds: finding.Thresholds{Grace: timing.DefaultGrace, Stuck: timing.DefaultStuck},
	}
}

// An Option configures a View.
type Option interface{ apply(*config) error }

type option func(*config) error

func (f option) apply(c *config) error { return f(c) }

// WithMeterProvider sets where metrics go. The default is the global provider.
func WithMeterProvider(provider metric.MeterProvider) Option {
	return option(func(c *config) error {
		c.provider = provider
		return options.NotNil("WithMeterProvider", "provider", provider)
	})
}

// WithClusterName names the cluster in the View's findings and series. The default is the
// seed broker that sorts first, as host:port. If another open View on the same
// MeterProvider has that default, the lowest free suffix is added, as in "kafka:9092-2".
//
// A name that is given never gets a suffix. Parts that share it are taken to look at one
// cluster, and what several of them report counts once.
func WithClusterName(name string) Option {
	return option(func(c *config) error {
		c.clusterName = name
		return options.ClusterName(name)
	})
}

func init() {
	naming.Register(func(v *View) bool { return v.meter.HasGivenName() })
}

// WithTopicPattern limits a View to the topics whose names match. It may be given more than
// once, and a topic counts if any pattern matches any part of its name. By default, every topic does.
//
// Other topics count in no value or finding, except in the sizes of the brokers and their disks.
func WithTopicPattern(pattern *regexp.Regexp) Option {
	return option(func(c *config) error {
		c.topics.Include = append(c.topics.Include, pattern)
		return options.NotNil("WithTopicPattern", "pattern", pattern)
	})
}

// WithoutTopicPattern leaves out the topics whose names match, even if [WithTopicPattern]
// selects them. It may be given more than once.
func WithoutTopicPattern(pattern *regexp.Regexp) Option {
	return option(func(c *config) error {
		c.topics.Exclude = append(c.topics.Exclude, pattern)
		return options.NotNil("WithoutTopicPattern", "pattern", pattern)
	})
}

// WithInterval sets how often a View samples the cluster. The default is 15 s, and it
// must be between 100 ms and 24 h. Log sizes and topic settings, which have large
// responses, are read in every fourth sample.
func WithInterval(d time.Duration) Option {
	return option(func(c *config) error {
		c.interval = d
		return options.Between("WithInterval", d, shortestInterval, longestInterval)
	})
}

// WithGrace sets the grace period, which is how long a fault that does harm now, such
// as an offline partition, must last before it is reported. The default is 30 s. With 0,
// one sample is enough.
func WithGrace(d time.Duration) Option {
	return option(func(c *config) error {
		c.thresholds.Grace = d
		return options.NotNegative("WithGrace", d)
	})
}

// WithStuck sets the stuck threshold, which is how long a condition that any restart of
// a broker causes, such as an under-replicated partition, must last before it is
// reported. The default is 5 min. Make it longer than a broker takes to restart and
// catch up. With 0, one sample is enough.
func WithStuck(d time.Duration) Option {
	return option(func(c *config) error {
		c.thresholds.Stuck = d
		return options.NotNegative("WithStuck", d)
	})
}

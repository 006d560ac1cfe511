package canary

import (
	"fmt"
	"regexp"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"

	"example.com/kmon/internal/bridge/naming"
	"example.com/kmon/internal/options"
	"example.com/kmon/internal/timing"
)

const (
	defaultInterval  = 5 * time.Second
	shortestInterval = 100 * time.Millisecond
	longestInterval  = time.Hour
)

// An Option configures a Canary.
type Option interface{ apply(*config) error }

type option func(*config) error

func (f option) apply(c *config) error { return f(c) }

type config struct {
	topic       string
	provider    metric.MeterProvider
	interval    time.Duration
	grace       time.Duration
	createTopic bool
	// clusterName is that of WithClusterName, or empty, until New sets the name in use.
	clusterName string
}

var legalTopic = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

func newConfig(topic string, opts []Option) (config, error) {
	c := config{topic: topic, provider: otel.GetMeterProvider(), interval: defaultInterval, grace: timing.DefaultGrace}
	if !legalTopic.MatchString(topic) || topic == "." || topic == ".." {
		return c, fmt.Errorf("%q is not a legal name for a topic", topic)
	}
	err := options.Apply(&c, opts, Option.apply)
	return c, err
}

// WithMeterProvider sets where metrics go. The default is the global provider.
func WithMeterProvider(provider metric.MeterProvider) Option {
	return option(func(c *config) error {
		c.provider = provider
		return options.NotNil("WithMeterProvider", "provider", provider)
	})
}

// WithClusterName names the cluster in the Canary's findings and series. The default is the
// seed broker that sorts first, as host:port. If another open Canary on the same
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
	naming.Register(func(c *Canary) bool { return c.meter.HasGivenName() })
}

// WithInterval sets how often each stage of each broker is probed. The default is 5 s, and
// it must be between 100 ms and 1 h.
func WithInterval(d time.Duration) Option {
	return option(func(c *config) error {
		c.interval = d
		return options.Between("WithInterval", d, shortestInterval, longestInterval)
	})
}

// WithGrace sets the grace period, which is how long a probe must keep failing before it is
// reported as a finding. The default is 30 s.
func WithGrace(d time.Duration) Option {
	return option(func(c *config) error {
		c.grace = d
		return options.Threshold("WithGrace", d)
	})
}

// WithTopicCreation creates the topic if it is missing at the start, with as many
// partitions as there are brokers, up to three replicas and a retention.ms of 6 h.
// If the cluster refuses some of those settings, it keeps as many as the cluster takes.
// A topic that exists is never changed, and one that is deleted later is not created again.
func WithTopicCreation() Option {
	return option(func(c *config) error {
		c.createTopic = true
		return nil
	})
}

// span is how far back medians and availability look.
func (c *config) span() time.Duration { return max(12*c.interval, 30*time.Second) }

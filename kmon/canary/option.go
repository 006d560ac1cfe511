package canary

import (
	"errors"
	"fmt"
	"regexp"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"

	"example.com/kmon/internal/options"
)

const (
	defaultInterval, shortestInterval, longestInterval = 5 * time.Second, 100 * time.Millisecond, time.Hour

	defaultGrace = 30 * time.Second
)

// An Option configures a Canary.
type Option interface{ apply(*config) error }

type option func(*config) error

func (f option) apply(c *config) error { return f(c) }

type config struct {
	topic           string
	provider        metric.MeterProvider
	interval, grace time.Duration
	createTopic     bool
}

var (
	errNilOption = errors.New("an option is nil")
	legalTopic   = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)
)

func newConfig(topic string, opts []Option) (config, error) {
	c := config{topic: topic, provider: otel.GetMeterProvider(), interval: defaultInterval, grace: defaultGrace}
	if !legalTopic.MatchString(topic) || topic == "." || topic == ".." {
		return c, fmt.Errorf("%q is not a legal name for a topic", topic)
	}
	for _, opt := range opts {
		if opt == nil {
			return c, errNilOption
		}
		if err := opt.apply(&c); err != nil {
			return c, err
		}
	}
	return c, nil
}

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

// WithInterval sets how often each stage of each broker is probed: every 5 s by
// default, and from every 100 ms to every hour.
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

// WithGrace sets how long a probe must keep failing to give a finding, 30 s by default.
func WithGrace(d time.Duration) Option {
	return option(func(c *config) error {
		c.grace = d
		return options.Threshold("WithGrace", d)
	})
}

// WithTopicCreation creates the topic if it is missing at the start, with as many
// partitions as there are brokers, up to three replicas and 6 h of retention. A
// topic that exists is never changed, and one that is deleted later stays deleted.
func WithTopicCreation() Option {
	return option(func(c *config) error {
		c.createTopic = true
		return nil
	})
}

// span is how far back medians and availability look.
func (c *config) span() time.Duration { return max(12*c.interval, 30*time.Second) }

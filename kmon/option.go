package kmon

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"example.com/kmon/hooks"
	"example.com/kmon/internal/options"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/rules"
	"example.com/kmon/lag"
)

type config struct {
	settings  rules.Settings
	provider  metric.MeterProvider
	logger    *slog.Logger
	readiness func([]health.Finding) error
	hooks     []hooks.Option
	lag       []lag.FollowerOption
}

func newConfig(opts []Option) (config, error) {
	c := config{
		settings: rules.Settings{Grace: 30 * time.Second, Stuck: 5 * time.Minute},
		provider: otel.GetMeterProvider(),
	}
	for _, opt := range opts {
		if opt == nil {
			return c, errors.New("kmon: an option is nil")
		}
		if err := opt.apply(&c); err != nil {
			return c, fmt.Errorf("kmon: %w", err)
		}
	}
	c.hooks = append(c.hooks, hooks.WithMeterProvider(c.provider), hooks.WithGrace(c.settings.Grace))
	c.lag = append(c.lag, lag.WithMeterProvider(c.provider), lag.WithGrace(c.settings.Grace), lag.WithStuck(c.settings.Stuck))
	return c, nil
}

// An Option configures a Monitor. New checks its value, and refuses any duration
// under 1 ms as a number that lacks its unit.
type Option interface{ apply(*config) error }

type optionFunc func(*config) error

func (f optionFunc) apply(c *config) error { return f(c) }

func given(option string, isSet bool) error {
	if !isSet {
		return fmt.Errorf("%s: the argument is nil", option)
	}
	return nil
}

// WithMeterProvider sets where metrics go. The default is the global provider.
func WithMeterProvider(provider metric.MeterProvider) Option {
	return optionFunc(func(c *config) error {
		c.provider = provider
		return given("WithMeterProvider", !options.IsNil(provider))
	})
}

// WithTracerProvider makes each finished rebalance a span, with its phases as
// children and the partitions that it moved. By default there are no spans.
// Records are not traced; that is kotel's job, on the same client if you like.
func WithTracerProvider(provider trace.TracerProvider) Option {
	return optionFunc(func(c *config) error {
		c.hooks = append(c.hooks, hooks.WithTracerProvider(provider))
		return nil
	})
}

// WithLogger sets where findings are logged, once when they start and once when
// they clear. The default is slog.Default. Nothing else is logged.
func WithLogger(logger *slog.Logger) Option {
	return optionFunc(func(c *config) error {
		c.logger = logger
		return given("WithLogger", logger != nil)
	})
}

// WithGrace sets how long a condition must hold before it is a finding. The
// default is 30 s, which outlasts a leader election.
func WithGrace(grace time.Duration) Option {
	return optionFunc(func(c *config) error {
		c.settings.Grace = grace
		return options.Threshold("WithGrace", grace)
	})
}

// WithStuck sets how long a local finding's condition must hold before liveness
// fails, and how long an application may go without progress. The default is 5 min.
func WithStuck(stuck time.Duration) Option {
	return optionFunc(func(c *config) error {
		c.settings.Stuck = stuck
		return options.Threshold("WithStuck", stuck)
	})
}

// WithMaxPollInterval fails liveness when records have waited this long with no
// poll, mark or commit, much like the Java client's max.poll.interval.ms. Without
// it poll_stalled is only a warning: one poll can hand over many thousands of
// records, and restarting a slow consumer before it commits would never end.
func WithMaxPollInterval(interval time.Duration) Option {
	return optionFunc(func(c *config) error {
		c.settings.MaxPollInterval = interval
		return options.Threshold("WithMaxPollInterval", interval)
	})
}

// WithReadiness adds a rule to the readiness probe, which fails with the error
// that the rule returns. It is given the findings about the Monitor's clients, on
// the probe's goroutine, and must not call Report. Every pod sees the same
// brokers, so a rule that follows Kafka can take a whole fleet out at once.
func WithReadiness(rule func([]health.Finding) error) Option {
	return optionFunc(func(c *config) error {
		c.readiness = rule
		return given("WithReadiness", rule != nil)
	})
}

// WithHooksOnly leaves the clients' connections unwrapped, for those who allow
// no library there. Timings, transport errors and buffers are still known;
// whatever needs the broker's answer is not, and monitor_degraded says so.
func WithHooksOnly() Option {
	return optionFunc(func(c *config) error {
		c.hooks = append(c.hooks, hooks.WithHooksOnly())
		return nil
	})
}

// WithoutSideClient keeps kmon from ever opening a connection of its own. By
// default it briefly does, with a consumer's dialer and credentials, to learn the
// lag of partitions that have not been fetched for 30 s. That lag is then unknown.
func WithoutSideClient() Option {
	return optionFunc(func(c *config) error {
		c.lag = append(c.lag, lag.WithoutSideClient())
		return nil
	})
}

package kmon

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"example.com/kmon/hooks"
	"example.com/kmon/internal/options"
	"example.com/kmon/internal/timing"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
	"example.com/kmon/lag"
)

type config struct {
	thresholds finding.Thresholds
	provider   metric.MeterProvider
	// logger is nil for slog.Default, which is looked up at each use.
	logger *slog.Logger
	// readiness is the user's rule, or nil.
	readiness func([]health.Finding) error
	// withoutLocations is true if no profile may be taken, and no poll's callers looked at.
	withoutLocations bool
	hooksOnly        bool
	// hooks and lag are passed on to the Tracker and the Follower.
	hooks []hooks.Option
	lag   []lag.FollowerOption
}

func newConfig(opts []Option) (config, error) {
	c := config{
		thresholds: finding.Thresholds{Grace: timing.DefaultGrace, Stuck: timing.DefaultStuck},
		provider:   otel.GetMeterProvider(),
	}
	if err := options.Apply(&c, opts, Option.apply); err != nil {
		return c, fmt.Errorf("kmon: %w", err)
	}
	if c.hooksOnly && c.thresholds.MaxTimeLag > 0 {
		return c, errors.New("kmon: WithMaxTimeLag needs the offsets that WithHooksOnly hides; give the limit to a Watcher instead")
	}
	c.hooks = append(c.hooks, hooks.WithMeterProvider(c.provider), hooks.WithGrace(c.thresholds.Grace))
	c.lag = append(c.lag, lag.WithMeterProvider(c.provider), lag.WithGrace(c.thresholds.Grace), lag.WithStuck(c.thresholds.Stuck))
	return c, nil
}

func (c *config) log() *slog.Logger { return cmp.Or(c.logger, slog.Default()) }

// An Option configures a Monitor. [New] checks its value. It refuses any duration
// under 1 ms, which is almost certainly a number that lacks its unit.
type Option interface{ apply(*config) error }

type optionFunc func(*config) error

func (f optionFunc) apply(c *config) error { return f(c) }

// WithMeterProvider sets where metrics go. The default is the global provider.
func WithMeterProvider(provider metric.MeterProvider) Option {
	return optionFunc(func(c *config) error {
		c.provider = provider
		return options.NotNil("WithMeterProvider", "argument", provider)
	})
}

// WithTracerProvider exports each finished rebalance as a span, which names the
// partitions that moved and has a child span for each phase. By default there are no
// spans. Records are not traced: use kotel for that, on the same client if you like.
func WithTracerProvider(provider trace.TracerProvider) Option {
	return optionFunc(func(c *config) error {
		c.hooks = append(c.hooks, hooks.WithTracerProvider(provider))
		return nil
	})
}

// WithLogger sets where findings are logged, once when they start and once when
// they clear. The default is slog.Default. Only a [JobTracker] logs anything else: a panic
// in [Job.Do], and a commit that passed an unfinished record shortly before its client closed.
func WithLogger(logger *slog.Logger) Option {
	return optionFunc(func(c *config) error {
		c.logger = logger
		return options.NotNil("WithLogger", "argument", logger)
	})
}

// WithGrace sets the grace period, which is how long most faults must last before
// they are reported as findings. The default is 30 s, which is longer than a leader
// election takes.
func WithGrace(grace time.Duration) Option {
	return optionFunc(func(c *config) error {
		c.thresholds.Grace = grace
		return options.Threshold("WithGrace", grace)
	})
}

// WithStuck sets the stuck threshold, which is 5 min by default. A consumer that makes
// no progress for that long is reported as poll_stalled, partition_stalled or record_stuck,
// and a callback or promise that hangs for that long fails the liveness probe.
func WithStuck(stuck time.Duration) Option {
	return optionFunc(func(c *config) error {
		c.thresholds.Stuck = stuck
		return options.Threshold("WithStuck", stuck)
	})
}

// WithMaxPollInterval fails the liveness probe when records have waited this long with
// no poll, mark or commit, much like the Java client's max.poll.interval.ms. It also
// replaces the stuck threshold as the wait before poll_stalled is reported.
//
// By default poll_stalled never fails the probe. One poll can return many thousands of
// records, and a slow consumer that is restarted before it commits would receive the
// same records again, for ever.
func WithMaxPollInterval(interval time.Duration) Option {
	return optionFunc(func(c *config) error {
		c.thresholds.MaxPollInterval = interval
		return options.Threshold("WithMaxPollInterval", interval)
	})
}

// WithMaxTimeLag states how long a record may wait, from when it is written until one of the
// Monitor's consumers has committed it. A record that has waited longer gives the finding
// time_lag_exceeded within 30 s. By default there is no limit.
//
// The limit must be longer than the time between two commits. For a consumer that does not
// commit, the wait ends when the record is polled or, with a [JobTracker], finished. The
// groups of a Watcher have limits of their own, from [lag.WithMaxTimeLag]. [New] refuses
// this option together with [WithHooksOnly], under which no offset is known.
func WithMaxTimeLag(limit time.Duration) Option {
	return optionFunc(func(c *config) error {
		c.thresholds.MaxTimeLag = limit
		return options.Threshold("WithMaxTimeLag", limit)
	})
}

// WithReadiness adds a rule to the readiness probe, which fails with any error that the
// rule returns. The rule is given the findings about the Monitor's clients, runs on the
// goroutine that serves the probe, and must not call [Monitor.Report].
//
// Every pod sees the same brokers, so a rule that fails whenever Kafka has a fault can
// take all pods out of service at once.
func WithReadiness(rule func([]health.Finding) error) Option {
	return optionFunc(func(c *config) error {
		c.readiness = rule
		if rule == nil {
			return errors.New("WithReadiness: the argument is nil")
		}
		return nil
	})
}

// WithHooksOnly makes kmon use only franz-go's hooks, and leave the clients' connections
// unwrapped. Use it if no library may read your connections. Timings, transport errors
// and buffers are still known. Whatever needs the content of a broker's response is
// unknown, and the finding monitor_degraded says so.
func WithHooksOnly() Option {
	return optionFunc(func(c *config) error {
		c.hooksOnly = true
		c.hooks = append(c.hooks, hooks.WithHooksOnly())
		return nil
	})
}

// WithoutSideClient keeps kmon from ever opening a connection of its own. By default it
// opens one briefly, with a consumer's dialer and credentials, to learn the lag of
// partitions that have not been fetched for 30 s. With this option, the lag of such
// partitions is unknown.
func WithoutSideClient() Option {
	return optionFunc(func(c *config) error {
		c.lag = append(c.lag, lag.WithoutSideClient())
		return nil
	})
}

// WithoutLocations leaves the Location and Stack of findings empty. By default, while a
// finding such as promise_blocked is active, kmon takes goroutine profiles to learn on which
// line the application is stuck, and it looks at who calls a poll about once a second.
// With this option it does neither.
func WithoutLocations() Option {
	return optionFunc(func(c *config) error {
		c.withoutLocations = true
		return nil
	})
}

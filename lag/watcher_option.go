package lag

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"

	"example.com/kmon/internal/bridge/naming"
	"example.com/kmon/internal/options"
	"example.com/kmon/internal/side"
)

const (
	defaultInterval  = 15 * time.Second
	shortestInterval = 100 * time.Millisecond
)

// A WatcherOption configures a [Watcher].
type WatcherOption interface {
	applyToWatcher(*watcherConfig) error
}

// watcherConfig does not change once NewWatcher has returned. If named and patterns
// are both empty, every group is watched that is not excluded.
type watcherConfig struct {
	provider metric.MeterProvider
	named    map[string]bool // the groups of WithGroups; never nil
	patterns []*regexp.Regexp
	excluded []*regexp.Regexp // of WithoutGroupPattern
	topics   side.Filter
	interval time.Duration // at least shortestInterval
	// clusterName is that of WithClusterName, or empty, until NewWatcher sets the name in use.
	clusterName   string
	timeLagLimits timeLagLimits
}

func newWatcherConfig(opts []WatcherOption) (watcherConfig, error) {
	c := watcherConfig{provider: otel.GetMeterProvider(), named: map[string]bool{}, interval: defaultInterval}
	err := options.Apply(&c, opts, WatcherOption.applyToWatcher)
	return c, err
}

type watcherOption func(*watcherConfig) error

func (f watcherOption) applyToWatcher(c *watcherConfig) error { return f(c) }

// WithGroups watches the named groups. A group that does not exist is reported as
// [Unknown], with the cause GROUP_ID_NOT_FOUND.
//
// This option and [WithGroupPattern] may each be given more than once, and a group is
// watched if any of them selects it. By default, every group is watched.
func WithGroups(names ...string) WatcherOption {
	names = slices.Clone(names)
	return watcherOption(func(c *watcherConfig) error {
		if len(names) == 0 {
			return errors.New("WithGroups: no group is named")
		}
		for _, name := range names {
			if name == "" {
				return errors.New("WithGroups: a name is empty")
			}
			c.named[name] = true
		}
		return nil
	})
}

// WithGroupPattern watches the groups whose names match, including those created later.
// The pattern may match any part of a name, unless it is anchored.
func WithGroupPattern(pattern *regexp.Regexp) WatcherOption {
	return watcherOption(func(c *watcherConfig) error {
		c.patterns = append(c.patterns, pattern)
		return options.NotNil("WithGroupPattern", "pattern", pattern)
	})
}

// WithoutGroupPattern leaves out the groups whose names match, even if another option selects
// them. It may be given more than once. The pattern may match any part of a name, unless it is anchored.
func WithoutGroupPattern(pattern *regexp.Regexp) WatcherOption {
	return watcherOption(func(c *watcherConfig) error {
		c.excluded = append(c.excluded, pattern)
		return options.NotNil("WithoutGroupPattern", "pattern", pattern)
	})
}

// WithTopicPattern reports only the topics whose names match. It may be given more than once,
// and a topic is reported if any pattern matches any part of its name. By default, every topic is.
//
// Other topics count in no value or status, and a group that reads only those is left out. A
// group has no Skew or IdleMembers while its members own partitions of such topics.
func WithTopicPattern(pattern *regexp.Regexp) WatcherOption {
	return watcherOption(func(c *watcherConfig) error {
		c.topics.Include = append(c.topics.Include, pattern)
		return options.NotNil("WithTopicPattern", "pattern", pattern)
	})
}

// WithoutTopicPattern leaves out the topics whose names match, even if [WithTopicPattern]
// selects them, and with the effects that it describes. It may be given more than once.
func WithoutTopicPattern(pattern *regexp.Regexp) WatcherOption {
	return watcherOption(func(c *watcherConfig) error {
		c.topics.Exclude = append(c.topics.Exclude, pattern)
		return options.NotNil("WithoutTopicPattern", "pattern", pattern)
	})
}

// WithInterval sets the time between a Watcher's samples. The default is 15 s, and the
// minimum is 100 ms. Time lag is accurate to within one interval.
func WithInterval(d time.Duration) WatcherOption {
	return watcherOption(func(c *watcherConfig) error {
		if err := options.HasUnit("WithInterval", d); err != nil {
			return err
		}
		if d < shortestInterval {
			return fmt.Errorf("WithInterval: %v is less than %v", d, shortestInterval)
		}
		c.interval = d
		return nil
	})
}

// WithClusterName names the cluster in the Watcher's findings and series. The default is the
// seed broker that sorts first, as host:port. If another open Watcher on the same
// MeterProvider has that default, the lowest free suffix is added, as in "kafka:9092-2".
//
// A name that is given never gets a suffix. Parts that share it are taken to look at one
// cluster, and what several of them report counts once.
func WithClusterName(name string) WatcherOption {
	return watcherOption(func(c *watcherConfig) error {
		c.clusterName = name
		return options.ClusterName(name)
	})
}

func init() {
	naming.Register(func(w *Watcher) bool { return w.meter.HasGivenName() })
}

// onlyNamed reports whether the groups are known without listing them.
func (c *watcherConfig) onlyNamed() bool { return len(c.named) > 0 && len(c.patterns) == 0 }

func (c *watcherConfig) watches(group string) bool {
	watchesAll := len(c.named) == 0 && len(c.patterns) == 0
	selected := watchesAll || c.named[group] || side.MatchesAny(c.patterns, group)
	return selected && !side.MatchesAny(c.excluded, group)
}

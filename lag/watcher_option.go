package lag

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"go.opentelemetry.io/otel/metric"

	"example.com/kmon/internal/options"
)

const defaultInterval, shortestInterval = 15 * time.Second, 100 * time.Millisecond

type watcherConfig struct {
	provider metric.MeterProvider
	named    map[string]bool
	patterns []*regexp.Regexp
	interval time.Duration
}

type watcherOption func(*watcherConfig) error

func (f watcherOption) applyToWatcher(c *watcherConfig) error { return f(c) }

// WithGroups watches the named groups. One that does not exist is reported as
// unknown. Names and patterns add up; with neither, every group is watched.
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

// WithGroupPattern watches the groups whose names match, as they come and go.
// The pattern may match any part of a name, unless it is anchored.
func WithGroupPattern(pattern *regexp.Regexp) WatcherOption {
	return watcherOption(func(c *watcherConfig) error {
		if pattern == nil {
			return errors.New("WithGroupPattern: the pattern is nil")
		}
		c.patterns = append(c.patterns, pattern)
		return nil
	})
}

// WithInterval sets how often a Watcher samples: every 15 s by default, and at
// most every 100 ms. It is also the precision of time lag.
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

// onlyNamed reports whether the groups are known without listing them.
func (c *watcherConfig) onlyNamed() bool { return len(c.named) > 0 && len(c.patterns) == 0 }

func (c *watcherConfig) watches(group string) bool {
	return c.named[group] || len(c.named)+len(c.patterns) == 0 ||
		slices.ContainsFunc(c.patterns, func(p *regexp.Regexp) bool { return p.MatchString(group) })
}

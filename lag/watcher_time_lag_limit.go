package lag

import (
	"errors"
	"regexp"
	"slices"
	"time"

	"example.com/kmon/internal/options"
)

// timeLagLimits says how long each group's records may wait. Every limit in it is positive.
type timeLagLimits struct {
	byName    map[string]time.Duration
	byPattern []patternLimit // in the order of the options
	others    time.Duration  // or 0 if the other groups have no limit
}

type patternLimit struct {
	pattern *regexp.Regexp
	limit   time.Duration
}

// WithMaxTimeLag states how long a record of the named groups may wait for its commit. With
// no names, it is the limit of every watched group that has no other. A Monitor to which the
// Watcher is attached reports a group that is over its limit as time_lag_exceeded. By
// default there is no limit.
//
// A limit does not make a group watched. It must be longer than the group's commit interval.
func WithMaxTimeLag(limit time.Duration, groups ...string) WatcherOption {
	groups = slices.Clone(groups)
	return watcherOption(func(c *watcherConfig) error {
		if slices.Contains(groups, "") {
			return errors.New("WithMaxTimeLag: a name is empty")
		}
		limits := &c.timeLagLimits
		if len(groups) == 0 {
			limits.others = limit
		}
		if limits.byName == nil {
			limits.byName = map[string]time.Duration{}
		}
		for _, group := range groups {
			limits.byName[group] = limit
		}
		return options.Threshold("WithMaxTimeLag", limit)
	})
}

// WithMaxTimeLagPattern is like [WithMaxTimeLag], for the groups whose names match. The
// pattern may match any part of a name, unless it is anchored. A limit by name comes before
// any pattern, and of several patterns the first that matches counts.
func WithMaxTimeLagPattern(limit time.Duration, pattern *regexp.Regexp) WatcherOption {
	return watcherOption(func(c *watcherConfig) error {
		if err := options.NotNil("WithMaxTimeLagPattern", "pattern", pattern); err != nil {
			return err
		}
		c.timeLagLimits.byPattern = append(c.timeLagLimits.byPattern, patternLimit{pattern: pattern, limit: limit})
		return options.Threshold("WithMaxTimeLagPattern", limit)
	})
}

// of returns a group's limit, or 0 if it has none.
func (l *timeLagLimits) of(group string) time.Duration {
	if limit, isNamed := l.byName[group]; isNamed {
		return limit
	}
	for _, p := range l.byPattern {
		if p.pattern.MatchString(group) {
			return p.limit
		}
	}
	return l.others
}

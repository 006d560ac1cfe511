package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"example.com/kmon/lag"
)

// shortestTimeLag is far below any usable limit, which must be longer than a group's commit interval.
const shortestTimeLag = time.Second

// limitTimeLag takes LIMIT, GROUP=LIMIT or /REGEXP/=LIMIT. It splits at the last equals sign,
// since a name or a pattern may have one too.
func (cfg *config) limitTimeLag(value string) error {
	split := strings.LastIndex(value, "=")
	limit, err := time.ParseDuration(value[split+1:])
	if err != nil {
		return errors.New("it must end in a duration, as in 5m, billing=1m or /^etl-/=1h")
	}
	if limit < shortestTimeLag {
		return fmt.Errorf("%v is less than %v", limit, shortestTimeLag)
	}
	option := lag.WithMaxTimeLag(limit)
	if split >= 0 {
		option, err = limitOfGroups(value[:split], limit)
	}
	if err != nil {
		return err
	}
	cfg.watcherOpts = append(cfg.watcherOpts, option)
	return nil
}

func limitOfGroups(groups string, limit time.Duration) (lag.WatcherOption, error) {
	if groups == "" {
		return nil, errors.New("the group's name is empty")
	}
	inner, opens := strings.CutPrefix(groups, "/")
	inner, closes := strings.CutSuffix(inner, "/")
	if opens && closes {
		pattern, err := compilePattern(inner)
		return lag.WithMaxTimeLagPattern(limit, pattern), err
	}
	// Taken for a name, a pattern would match no group, and nobody would learn that it has no limit.
	if strings.ContainsAny(groups, `^*|,`) {
		return nil, errors.New("it takes one group's name, or a regexp between slashes, as in /^etl-/=1h")
	}
	return lag.WithMaxTimeLag(limit, groups), nil
}

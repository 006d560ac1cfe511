package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/kmon/lag"
)

var errNoAnswer = errors.New("cannot read the cluster")

// A snapshot is what one look found.
type snapshot struct {
	Time time.Time `json:"time"`
	// Failure is why the look is incomplete, if it is.
	Failure string      `json:"failure,omitempty"`
	Groups  []lag.Group `json:"groups"`
}

// A gatherer lasts from look to look, since statuses are judged over time.
type gatherer struct {
	watcher *lag.Watcher
	brokers string
	timeout time.Duration
}

func newGatherer(cfg config) (*gatherer, error) {
	opts := slices.Clone(cfg.groups)
	if cfg.every > 0 {
		opts = append(opts, lag.WithInterval(cfg.every))
	}
	watcher, err := lag.NewWatcher(cfg.clientOpts, opts...)
	if err != nil {
		return nil, err
	}
	return &gatherer{watcher: watcher, brokers: cfg.brokers, timeout: cfg.timeout}, nil
}

func (g *gatherer) close() { g.watcher.Close() }

// look returns what is known even when it fails. The error is errNoAnswer if that is nothing.
func (g *gatherer) look(ctx context.Context) (snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, g.timeout)
	defer cancel()
	err := g.watcher.Sample(ctx)
	seen := snapshot{Time: time.Now().Truncate(time.Millisecond), Failure: g.watcher.Failure(), Groups: g.watcher.Groups()}

	described := slices.ContainsFunc(seen.Groups, func(group lag.Group) bool { return group.State != "" })
	switch {
	case err != nil && ctx.Err() != nil:
		if seen.Failure = cmp.Or(seen.Failure, "timeout"); described {
			return seen, fmt.Errorf("the look is incomplete after %v; -timeout allows longer", g.timeout)
		}
		return seen, fmt.Errorf("%w at %s: no answer within %v", errNoAnswer, g.brokers, g.timeout)
	case err != nil && seen.Failure == "connection_closed":
		return seen, fmt.Errorf("%w at %s, which hung up (check -tls and -sasl): %w", errNoAnswer, g.brokers, err)
	case err != nil:
		return seen, fmt.Errorf("%w at %s: %w", errNoAnswer, g.brokers, err)
	case seen.Failure != "":
		return seen, fmt.Errorf("groups may be missing, since a broker did not list its own: %s", seen.Failure)
	}
	return seen, nil
}

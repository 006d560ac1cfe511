package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"example.com/kmon/kmon/canary"
	"example.com/kmon/kmon/cluster"
	"example.com/kmon/lag"
)

const (
	// A single look probes quickly, and often enough for a median to mean something.
	quickProbeInterval, quickProbeRounds = 100 * time.Millisecond, 10
	longestProbeInterval                 = 5 * time.Second

	// Each look samples the cluster, so the View need not do so often by itself.
	shortestViewInterval, longestViewInterval = 15 * time.Second, 24 * time.Hour
)

var errNoAnswer = errors.New("cannot read the cluster")

// A snapshot is what one look found.
type snapshot struct {
	Time    time.Time       `json:"time"`
	Cluster clusterState    `json:"cluster"`
	Topics  []cluster.Topic `json:"topics"`
	Groups  []lag.Group     `json:"groups"`
	// Failure is why the groups are incomplete, if they are.
	Failure string           `json:"failure,omitempty"`
	Canary  *canary.Snapshot `json:"canary,omitempty"`
}

// clusterState is a cluster.Snapshot without its topics, and with its totals on top.
type clusterState struct {
	At time.Time `json:"at,omitzero"`
	*cluster.Summary
	Controller *int32           `json:"controller"`
	Quorum     *cluster.Quorum  `json:"quorum"`
	Brokers    []cluster.Broker `json:"brokers"`
	Checks     cluster.Checks   `json:"checks"`
}

// A gatherer lasts from look to look, since statuses are judged over time.
type gatherer struct {
	watcher     *lag.Watcher
	view        *cluster.View
	canary      *canary.Canary // nil without -canary
	probeRounds int
	brokers     string
	timeout     time.Duration
}

func newGatherer(cfg config) (_ *gatherer, err error) {
	g := &gatherer{brokers: cfg.connection.Brokers, timeout: cfg.timeout, probeRounds: quickProbeRounds}
	watcherOpts := slices.Clone(cfg.groups)
	probeInterval := quickProbeInterval
	if cfg.every > 0 {
		watcherOpts = append(watcherOpts, lag.WithInterval(cfg.every))
		probeInterval = min(cfg.every, longestProbeInterval)
		g.probeRounds = 1
	}
	g.watcher, err = lag.NewWatcher(cfg.clientOpts, watcherOpts...)
	if err != nil {
		return nil, err
	}
	viewInterval := min(max(cfg.every, shortestViewInterval), longestViewInterval)
	g.view, err = cluster.New(cfg.clientOpts, cluster.WithInterval(viewInterval))
	if err != nil {
		g.watcher.Close()
		return nil, err
	}
	if cfg.canaryTopic == "" {
		return g, nil
	}
	canaryOpts := []canary.Option{canary.WithInterval(probeInterval)}
	if cfg.createCanary {
		canaryOpts = append(canaryOpts, canary.WithTopicCreation())
	}
	g.canary, err = canary.New(cfg.clientOpts, cfg.canaryTopic, canaryOpts...)
	if err != nil {
		g.close()
		return nil, err
	}
	return g, nil
}

func (g *gatherer) close() {
	g.watcher.Close()
	g.view.Close()
	if g.canary != nil {
		g.canary.Close()
	}
}

// look returns what is known even when it fails. The error is errNoAnswer if that is nothing.
func (g *gatherer) look(ctx context.Context) (snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, g.timeout)
	defer cancel()
	// Side by side, so that one that waits for a dead broker takes no time from the others.
	var groupsErr, viewErr, canaryErr error
	var asking sync.WaitGroup
	asking.Go(func() { groupsErr = g.watcher.Sample(ctx) })
	asking.Go(func() { viewErr = g.view.Sample(ctx) })
	if g.canary != nil {
		asking.Go(func() { canaryErr = g.canary.Wait(ctx, g.probeRounds) })
	}
	asking.Wait()

	seen := g.snapshot()
	timedOut := func(err error) bool { return ctx.Err() != nil && errors.Is(err, ctx.Err()) }
	if timedOut(groupsErr) {
		seen.Failure = cmp.Or(seen.Failure, "timeout")
	}
	described := slices.ContainsFunc(seen.Groups, func(group lag.Group) bool { return group.State != "" })
	groupsRead := groupsErr == nil || timedOut(groupsErr) && described
	clusterRead := viewErr == nil || timedOut(viewErr) && seen.Cluster.Summary != nil
	switch {
	case groupsRead || clusterRead:
	case timedOut(groupsErr):
		return seen, fmt.Errorf("%w at %s: no answer within %v", errNoAnswer, g.brokers, g.timeout)
	case seen.Failure == "connection_closed":
		return seen, fmt.Errorf("%w at %s, which hung up (check -tls and -sasl): %w", errNoAnswer, g.brokers, groupsErr)
	default:
		return seen, fmt.Errorf("%w at %s: %w", errNoAnswer, g.brokers, groupsErr)
	}

	if timedOut(groupsErr) || timedOut(viewErr) || timedOut(canaryErr) {
		return seen, fmt.Errorf("the look is incomplete after %v; -timeout allows longer", g.timeout)
	}
	return seen, seen.gaps(groupsErr, viewErr, canaryErr)
}

func (g *gatherer) snapshot() snapshot {
	view := g.view.Snapshot()
	seen := snapshot{
		Time: time.Now().Truncate(time.Millisecond),
		Cluster: clusterState{
			At: view.At, Summary: view.Totals, Controller: view.Controller, Quorum: view.Quorum,
			Brokers: view.Brokers, Checks: view.Checks,
		},
		Topics: view.Topics, Groups: g.watcher.Groups(), Failure: g.watcher.Failure(),
	}
	if seen.Topics == nil && view.Totals != nil {
		seen.Topics = []cluster.Topic{} // none, which is not unknown
	}
	if g.canary != nil {
		seen.Canary = new(g.canary.Snapshot())
	}
	return seen
}

// gaps names on one line all that a look lacks, or is nil.
func (seen snapshot) gaps(groupsErr, viewErr, canaryErr error) (all error) {
	switch {
	case groupsErr != nil:
		groupsErr = fmt.Errorf("groups may be missing: %w", groupsErr)
	case seen.Failure != "":
		groupsErr = fmt.Errorf("groups may be missing, since a broker did not list its own: %s", seen.Failure)
	}
	if canaryErr != nil && seen.Canary.NotRunning == "UNKNOWN_TOPIC_OR_PARTITION" {
		canaryErr = fmt.Errorf("the canary's topic %s does not exist (-canary-create creates it)", seen.Canary.Topic)
	}
	for _, err := range []error{viewErr, groupsErr, canaryErr} {
		if all != nil && err != nil {
			err = fmt.Errorf("%w; %w", all, err)
		}
		all = cmp.Or(err, all)
	}
	return all
}

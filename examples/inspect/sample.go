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
	// Without -every, the canary probes quickly, and often enough for a median to mean something.
	quickProbeInterval   = 100 * time.Millisecond
	quickProbes          = 10
	longestProbeInterval = 5 * time.Second

	// Each sample refreshes the View, so its own interval need not be short.
	shortestViewInterval = 15 * time.Second
	longestViewInterval  = 24 * time.Hour
)

var errNoAnswer = errors.New("cannot read the cluster")

// A snapshot is what one sample found.
type snapshot struct {
	Time    time.Time       `json:"time"`
	Cluster clusterState    `json:"cluster"`
	Topics  []cluster.Topic `json:"topics"`
	Groups  []lag.Group     `json:"groups"`
	// Failure is why the groups are incomplete, if they are.
	Failure string           `json:"failure,omitempty"`
	Canary  *canary.Snapshot `json:"canary,omitempty"`
	Check   *verdict         `json:"check,omitempty"`
}

// clusterState is a cluster.Snapshot without its topics, and with its totals on top.
type clusterState struct {
	Name string    `json:"name"`
	At   time.Time `json:"at,omitzero"`
	*cluster.Summary
	Controller *int32           `json:"controller"`
	Quorum     *cluster.Quorum  `json:"quorum"`
	Brokers    []cluster.Broker `json:"brokers"`
	Checks     cluster.Checks   `json:"checks"`
}

// A sampler is kept from one sample to the next, because a group's status depends on its history.
type sampler struct {
	watcher *lag.Watcher
	view    *cluster.View
	canary  *canary.Canary // nil without -canary
	probes  int            // how many of the canary's probes a sample waits for
	brokers string         // as given, for error messages
	timeout time.Duration
}

func newSampler(cfg config) (_ *sampler, err error) {
	s := &sampler{brokers: cfg.connection.Brokers, timeout: cfg.timeout, probes: quickProbes}
	watcherOpts := slices.Clone(cfg.groups)
	probeInterval := quickProbeInterval
	if cfg.every > 0 {
		watcherOpts = append(watcherOpts, lag.WithInterval(cfg.every))
		probeInterval = min(cfg.every, longestProbeInterval)
		s.probes = 1
	}
	if cfg.maxTimeLag > 0 {
		watcherOpts = append(watcherOpts, lag.WithMaxTimeLag(cfg.maxTimeLag))
	}
	s.watcher, err = lag.NewWatcher(cfg.clientOpts, watcherOpts...)
	if err != nil {
		return nil, err
	}
	viewInterval := min(max(cfg.every, shortestViewInterval), longestViewInterval)
	// Only -check reads the findings of the View and the canary, and it asks what holds now.
	s.view, err = cluster.New(cfg.clientOpts, cluster.WithInterval(viewInterval), cluster.WithGrace(0), cluster.WithStuck(0))
	if err != nil {
		s.watcher.Close()
		return nil, err
	}
	if cfg.canaryTopic == "" {
		return s, nil
	}
	canaryOpts := []canary.Option{canary.WithInterval(probeInterval), canary.WithGrace(time.Millisecond)}
	if cfg.createCanary {
		canaryOpts = append(canaryOpts, canary.WithTopicCreation())
	}
	s.canary, err = canary.New(cfg.clientOpts, cfg.canaryTopic, canaryOpts...)
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *sampler) close() {
	s.watcher.Close()
	s.view.Close()
	if s.canary != nil {
		s.canary.Close()
	}
}

// sample returns what is known, even when it fails. The error wraps errNoAnswer if nothing is known.
func (s *sampler) sample(ctx context.Context) (snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	// These run concurrently, so that one that waits for a dead broker takes no time from the others.
	var groupsErr, viewErr, canaryErr error
	var asking sync.WaitGroup
	asking.Go(func() { groupsErr = s.watcher.Sample(ctx) })
	asking.Go(func() { viewErr = s.view.Sample(ctx) })
	if s.canary != nil {
		asking.Go(func() { canaryErr = s.canary.Wait(ctx, s.probes) })
	}
	asking.Wait()

	snap := s.snapshot()
	timedOut := func(err error) bool { return ctx.Err() != nil && errors.Is(err, ctx.Err()) }
	if timedOut(groupsErr) {
		snap.Failure = cmp.Or(snap.Failure, "timeout")
	}
	described := slices.ContainsFunc(snap.Groups, func(group lag.Group) bool { return group.State != "" })
	groupsRead := groupsErr == nil || (timedOut(groupsErr) && described)
	clusterRead := viewErr == nil || (timedOut(viewErr) && snap.Cluster.Summary != nil)
	switch {
	case groupsRead || clusterRead:
	case timedOut(groupsErr):
		return snap, fmt.Errorf("%w at %s: no answer within %v", errNoAnswer, s.brokers, s.timeout)
	case snap.Failure == "connection_closed":
		return snap, fmt.Errorf("%w at %s, which closed the connection (check -tls and -sasl, or security.protocol): %w", errNoAnswer, s.brokers, groupsErr)
	default:
		return snap, fmt.Errorf("%w at %s: %w", errNoAnswer, s.brokers, groupsErr)
	}

	if timedOut(groupsErr) || timedOut(viewErr) || timedOut(canaryErr) {
		return snap, fmt.Errorf("the sample is incomplete after %v; -timeout allows longer", s.timeout)
	}
	return snap, snap.missingParts(groupsErr, viewErr, canaryErr)
}

func (s *sampler) snapshot() snapshot {
	view := s.view.Snapshot()
	snap := snapshot{
		Time: time.Now().Truncate(time.Millisecond),
		Cluster: clusterState{
			Name:       view.Cluster,
			At:         view.At,
			Summary:    view.Totals,
			Controller: view.Controller,
			Quorum:     view.Quorum,
			Brokers:    view.Brokers,
			Checks:     view.Checks,
		},
		Topics:  view.Topics,
		Groups:  s.watcher.Groups(),
		Failure: s.watcher.Failure(),
	}
	if snap.Topics == nil && view.Totals != nil {
		snap.Topics = []cluster.Topic{} // in JSON, [] means that there are none and null that they are unknown
	}
	if s.canary != nil {
		snap.Canary = new(s.canary.Snapshot())
	}
	return snap
}

// missingParts returns an error that names, on one line, all that a sample lacks. It is nil if the sample is complete.
func (snap snapshot) missingParts(groupsErr, viewErr, canaryErr error) (all error) {
	switch {
	case groupsErr != nil:
		groupsErr = fmt.Errorf("groups may be missing: %w", groupsErr)
	case snap.Failure != "":
		groupsErr = fmt.Errorf("groups may be missing, since a broker did not list its own: %s", snap.Failure)
	}
	if canaryErr != nil && snap.Canary.NotRunning == "UNKNOWN_TOPIC_OR_PARTITION" {
		canaryErr = fmt.Errorf("the canary's topic %s does not exist (-canary-create creates it)", snap.Canary.Topic)
	}
	for _, err := range []error{viewErr, groupsErr, canaryErr} {
		switch {
		case err == nil:
		case all == nil:
			all = err
		default:
			all = fmt.Errorf("%w; %w", all, err)
		}
	}
	return all
}

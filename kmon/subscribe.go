package kmon

import (
	"context"
	"log/slog"
	"slices"
	"sync"

	"example.com/kmon/internal/task"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/rules"
)

// maxQueued is how many states a subscriber may be behind. Past that the latest
// replaces the one before, so it misses what came and went but ends up right.
const maxQueued = 64

type subscriber struct {
	notify func(health.Change)
	wake   chan struct{}

	mu     sync.Mutex
	queued [][]health.Finding
}

// Subscribe calls notify whenever a finding starts, is updated or clears,
// beginning with those that are active now, until cancel is called or the
// Monitor closes. The calls come in order, from a goroutine of their own.
//
// A slow subscriber holds nothing up. If it falls far behind it may miss a
// finding that came and went, but it always catches up with the present.
func (m *Monitor) Subscribe(notify func(health.Change)) (cancel func()) {
	ctx, cancel := context.WithCancel(context.Background())
	s := &subscriber{notify: notify, wake: make(chan struct{}, 1)}

	m.mu.Lock()
	defer m.mu.Unlock()
	if notify == nil || m.closed() {
		return cancel
	}
	s.offer(m.state.Load().findings)
	m.subscribers = append(m.subscribers, s)
	m.host(func() {
		s.run(ctx, m.done)
		m.mu.Lock()
		defer m.mu.Unlock()
		m.subscribers = slices.DeleteFunc(m.subscribers, func(other *subscriber) bool { return other == s })
	})
	return cancel
}

func (s *subscriber) offer(findings []health.Finding) {
	s.mu.Lock()
	s.queued = append(s.queued[:min(len(s.queued), maxQueued-1)], findings)
	s.mu.Unlock()
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// run delivers what is queued even when the Monitor has closed.
func (s *subscriber) run(ctx context.Context, closed <-chan struct{}) {
	var told []health.Finding
	for last := false; !last; {
		select {
		case <-ctx.Done():
			return
		case <-closed:
			last = true
		case <-s.wake:
		}
		s.mu.Lock()
		queued := s.queued
		s.queued = nil
		s.mu.Unlock()

		for _, findings := range queued {
			for _, change := range rules.Changes(rules.Clone(told), rules.Clone(findings)) {
				if ctx.Err() == nil {
					s.deliver(change)
				}
			}
			told = findings
		}
	}
}

func (s *subscriber) deliver(change health.Change) {
	defer task.Recover("calling a subscriber")
	s.notify(change)
}

// logChange logs each finding once when it starts and once when it clears.
func (c *config) logChange(change health.Change) {
	logger := c.logger
	level := slog.LevelInfo
	if logger == nil {
		logger = slog.Default()
	}
	switch severity := change.Finding.Severity; {
	case change.Kind == health.Updated:
		return
	case change.Kind == health.Cleared:
	case severity == health.Warning:
		level = slog.LevelWarn
	case severity == health.Critical:
		level = slog.LevelError
	}
	logger.LogAttrs(context.Background(), level, "kmon: finding "+string(change.Kind), change.Finding.LogValue().Group()...)
}

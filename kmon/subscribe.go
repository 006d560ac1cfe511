package kmon

import (
	"context"
	"log/slog"
	"slices"
	"sync"

	"example.com/kmon/internal/task"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
)

// maxQueued is how many states a subscriber may fall behind. Past that, each new state
// replaces the newest in the queue, so the subscriber misses findings that came and
// went but still ends up with the present ones.
const maxQueued = 64

type subscriber struct {
	notify func(health.Change)
	// wake has room for one signal, which means that queued may not be empty.
	wake chan struct{}

	mu sync.Mutex
	// queued has the findings of each state that is yet to be delivered, oldest first.
	// mu guards it. The lists are shared with the states, and must not be modified.
	queued [][]health.Finding
}

// Subscribe calls notify whenever a finding starts, is updated or clears, beginning
// with those that are active now, until cancel is called or the Monitor closes. The
// calls are made in order, from a goroutine of their own.
//
// A slow subscriber blocks nothing else. If it falls far behind it may miss a finding
// that started and cleared in the meantime, but it always learns of the active ones.
func (m *Monitor) Subscribe(notify func(health.Change)) (cancel func()) {
	ctx, cancel := context.WithCancel(context.Background())
	s := &subscriber{notify: notify, wake: make(chan struct{}, 1)}

	m.mu.Lock()
	defer m.mu.Unlock()
	if notify == nil || m.closed() {
		return cancel
	}
	s.enqueue(m.state.Load().findings)
	m.subscribers = append(m.subscribers, s)
	m.start(func() {
		s.run(ctx, m.done)
		m.mu.Lock()
		defer m.mu.Unlock()
		m.subscribers = slices.DeleteFunc(m.subscribers, func(other *subscriber) bool { return other == s })
	})
	return cancel
}

func (s *subscriber) enqueue(findings []health.Finding) {
	s.mu.Lock()
	kept := min(len(s.queued), maxQueued-1)
	s.queued = append(s.queued[:kept], findings)
	s.mu.Unlock()
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// run delivers changes until ctx ends or the Monitor closes. In the second case it
// first delivers what is queued.
func (s *subscriber) run(ctx context.Context, closed <-chan struct{}) {
	var delivered []health.Finding
	for {
		select {
		case <-ctx.Done():
			return
		case <-closed:
			s.deliverQueued(ctx, delivered)
			return
		case <-s.wake:
			delivered = s.deliverQueued(ctx, delivered)
		}
	}
}

// deliverQueued takes the findings that the subscriber knew of, and returns those that
// it knows of afterwards.
func (s *subscriber) deliverQueued(ctx context.Context, delivered []health.Finding) []health.Finding {
	s.mu.Lock()
	queued := s.queued
	s.queued = nil
	s.mu.Unlock()

	for _, findings := range queued {
		// The subscriber gets copies, which it is free to modify.
		for _, change := range finding.Changes(finding.Clone(delivered), finding.Clone(findings)) {
			if ctx.Err() == nil {
				s.deliver(change)
			}
		}
		delivered = findings
	}
	return delivered
}

func (s *subscriber) deliver(change health.Change) {
	defer task.Recover("calling a subscriber")
	s.notify(change)
}

// logChange logs each finding once when it starts and once when it clears.
func (c *config) logChange(change health.Change) {
	if change.Kind == health.Updated {
		return
	}
	attrs := change.Finding.LogValue().Group()
	c.log().LogAttrs(context.Background(), logLevel(change), "kmon: finding "+string(change.Kind), attrs...)
}

func logLevel(change health.Change) slog.Level {
	switch {
	case change.Kind == health.Cleared:
		return slog.LevelInfo
	case change.Finding.Severity == health.Critical:
		return slog.LevelError
	case change.Finding.Severity == health.Warning:
		return slog.LevelWarn
	default:
		return slog.LevelInfo
	}
}

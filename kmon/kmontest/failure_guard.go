package kmontest

import (
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A failureGuard keeps the virtual clock moving through a loop that produces again at once
// after each failure. franz-go fails some records without a request, such as those for a
// topic that has been recreated, so the brokers have no response to hold.
type failureGuard struct {
	done <-chan struct{} // ends a wait, since the clock stops when the test does

	mu        sync.Mutex // guards the fields below
	buffered  int        // records whose promise has not begun
	instant   time.Time  // of the latest turn
	turns     int        // at instant; a turn ends when the last buffered record fails
	heldUntil time.Time
}

var (
	_ kgo.HookProduceRecordBuffered   = (*failureGuard)(nil)
	_ kgo.HookProduceRecordUnbuffered = (*failureGuard)(nil)
)

func (g *failureGuard) OnProduceRecordBuffered(*kgo.Record) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.buffered++
}

func (g *failureGuard) OnProduceRecordUnbuffered(_ *kgo.Record, err error) {
	if !g.holds(err) {
		return
	}
	select {
	case <-time.After(retryLimitDelay):
	case <-g.done:
	}
}

func (g *failureGuard) holds(err error) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.buffered--
	if err == nil || g.buffered > 0 {
		return false
	}
	if now := time.Now(); !now.Equal(g.instant) {
		g.instant = now
		g.turns = 0
	}
	g.turns++
	allowed := repeatLimit.first
	if g.instant.Equal(g.heldUntil) {
		allowed = repeatLimit.again
	}
	if g.turns <= allowed {
		return false
	}
	g.heldUntil = g.instant.Add(retryLimitDelay)
	return true
}

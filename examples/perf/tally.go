package main

import (
	"sync"
	"time"
)

// A stage is how far a record has come: acknowledged, or read.
type stage struct {
	latencies histogram
	last      time.Duration // when the latest record got there, since the run began
}

func (s *stage) add(sent, now time.Duration) {
	s.latencies.add(now - sent)
	s.last = max(s.last, now)
}

func (s *stage) count() int { return s.latencies.count }

// figures cover a run, or part of one.
type figures struct {
	acked, read    stage
	sent, repeated int
}

// A tally counts records as they are sent, acknowledged and read, on different goroutines.
type tally struct {
	mu            sync.Mutex
	total, recent figures
	wasRead       []uint64 // a bit for each record sent
}

func (t *tally) noteSent() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.total.sent%64 == 0 {
		t.wasRead = append(t.wasRead, 0)
	}
	t.total.sent++
}

func (t *tally) noteAcked(sent, now time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.total.acked.add(sent, now)
	t.recent.acked.add(sent, now)
}

// noteRead counts a record once, so that a repeat cannot make up for a loss.
func (t *tally) noteRead(sequence int, sent, now time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if sequence < 0 || sequence >= t.total.sent {
		return
	}
	word := &t.wasRead[sequence/64]
	bit := uint64(1) << (sequence % 64)
	if *word&bit != 0 {
		t.total.repeated++
		return
	}
	*word |= bit
	t.total.read.add(sent, now)
	t.recent.read.add(sent, now)
}

func (t *tally) totals() figures {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.total
}

// takeRecent returns what was acknowledged and read since it was last called.
func (t *tally) takeRecent() (recent figures) {
	t.mu.Lock()
	defer t.mu.Unlock()
	recent, t.recent = t.recent, figures{}
	return recent
}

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
	sent     int
	acked    stage
	read     stage
	repeated int // reads of a record that had been read before
}

// A recordCounter counts records as they are sent, acknowledged and read, on different goroutines.
type recordCounter struct {
	mu      sync.Mutex // guards the fields below
	total   figures
	recent  figures  // acknowledgements and reads since the last progress line
	wasRead []uint64 // a bit for each record sent
}

func (c *recordCounter) noteSent() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.total.sent%64 == 0 {
		c.wasRead = append(c.wasRead, 0)
	}
	c.total.sent++
}

func (c *recordCounter) noteAcked(sent, now time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.total.acked.add(sent, now)
	c.recent.acked.add(sent, now)
}

// noteRead counts a record once, so that a repeat cannot make up for a loss.
func (c *recordCounter) noteRead(sequence int, sent, now time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if sequence < 0 || sequence >= c.total.sent {
		return
	}
	word := &c.wasRead[sequence/64]
	bit := uint64(1) << (sequence % 64)
	if *word&bit != 0 {
		c.total.repeated++
		return
	}
	*word |= bit
	c.total.read.add(sent, now)
	c.recent.read.add(sent, now)
}

func (c *recordCounter) totals() figures {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.total
}

// takeRecent returns what was acknowledged and read since it was last called.
func (c *recordCounter) takeRecent() figures {
	c.mu.Lock()
	defer c.mu.Unlock()
	recent := c.recent
	c.recent = figures{}
	return recent
}

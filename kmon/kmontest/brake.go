package kmontest

import (
	"sync"
	"time"
)

const (
	connRetryLimit = 20
	// Some retries come on a new connection each time. This limit is higher,
	// since many clients may each fail once at the same instant.
	brokerRetryLimit = 200
	brakePause       = time.Second
)

// A brake keeps the virtual clock moving. franz-go retries some errors with no
// backoff, and as the in-memory network takes no time, it would do so for ever
// at one instant.
type brake struct {
	limit int // retries at one instant

	mu       sync.Mutex
	instant  time.Time
	failures int64
	retries  int
	answers  int // at the instant
}

// pause is asked before each answer, with the cluster's
// running count of failures. Only answers between which it rose are retries.
func (b *brake) pause(now time.Time, failures int64) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !now.Equal(b.instant) {
		b.retries = 0
		b.answers = 0
	} else if failures > b.failures {
		b.retries++
	}
	b.instant = now
	b.failures = failures
	b.answers++
	if b.retries < b.limit {
		return 0
	}
	return brakePause
}

// busy reports whether so many answers have passed at this instant that they may be retries.
func (b *brake) busy(now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return now.Equal(b.instant) && b.answers >= b.limit
}

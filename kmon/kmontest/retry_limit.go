package kmontest

import (
	"sync"
	"time"
)

const (
	// connRetryLimit is how many retries one connection may make at one instant.
	connRetryLimit = 20
	// brokerRetryLimit is the same for all connections to a broker, because some retries
	// come on a new connection each time. It is higher, since many clients may each
	// fail once at the same instant.
	brokerRetryLimit = 200
	// retryLimitDelay is how long a response is held once a limit is reached.
	retryLimitDelay = time.Second
)

// A retryLimiter keeps the virtual clock moving. franz-go retries some errors with no
// backoff. As the in-memory network takes no time, it would do so for ever at one
// instant, so the limiter delays a response after too many such retries.
type retryLimiter struct {
	limit int // how many retries may pass at one instant; never changes

	mu        sync.Mutex // guards the fields below
	instant   time.Time  // of the latest response
	failures  int64      // the cluster's count of failures at the latest response
	retries   int        // at instant
	responses int        // at instant, retries included
}

// delay notes a response, and returns how long to hold it. failures is the cluster's
// running count of them. A response counts as a retry only if that count has risen
// since the previous one, so that healthy traffic is never delayed.
func (l *retryLimiter) delay(now time.Time, failures int64) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !now.Equal(l.instant) {
		l.retries = 0
		l.responses = 0
	} else if failures > l.failures {
		l.retries++
	}
	l.instant = now
	l.failures = failures
	l.responses++
	if l.retries < l.limit {
		return 0
	}
	return retryLimitDelay
}

// busy reports whether so many responses have passed at this instant that they may be retries.
func (l *retryLimiter) busy(now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return now.Equal(l.instant) && l.responses >= l.limit
}

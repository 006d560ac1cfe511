package cluster

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/side"
)

const (
	// requestTimeout is how long one request may take.
	requestTimeout = 10 * time.Second
	// costlyEvery is how many intervals pass between requests that have large responses.
	costlyEvery = 4
	// A request that was refused is sent again after a backoff, which doubles each time.
	firstBackoff   = time.Minute
	longestBackoff = 16 * time.Minute
	// Some hosted services refuse a request by closing the connection, or with an error of
	// their own choosing. After this many failures in a row, it waits for firstBackoff.
	maxFailures = 3
)

// A query is the state of one request that a View repeats. Its value is never modified
// in place, so a copy of a query can be used without a lock.
type query[T any] struct {
	// value is the last response. It is nil before the first, and after a refusal.
	value *T
	// valueAt is when the attempt that got value began. After expires it is too old to use.
	valueAt time.Time
	expires time.Time

	// attemptedAt is when the latest attempt that has ended began.
	attemptedAt time.Time
	// cause is why that attempt failed, or empty if it succeeded.
	cause string
	// failures counts the attempts that failed since the last success or refusal.
	failures int
	// refusal is Denied or Unsupported if that attempt was refused, and otherwise empty.
	refusal Availability
	// backoff is how long to wait after a refusal. It is 0 if there was none since the last success.
	backoff time.Duration
}

// record takes the outcome of a request that is sent once in each period. A failure
// leaves the last value until it expires, and a refusal drops it at once.
func (q *query[T]) record(value *T, err error, began time.Time, period time.Duration) {
	if began.Before(q.attemptedAt) {
		return // a later attempt has already ended
	}
	switch refusal := refusalOf(err); {
	case err == nil:
		*q = query[T]{value: value, valueAt: began, expires: began.Add(2*period + requestTimeout), attemptedAt: began}
	case refusal == "":
		q.attemptedAt = began
		q.cause = side.Cause(err)
		q.failures++
		q.refusal = ""
	default:
		q.recordRefusal(refusal, err, began)
	}
}

func (q *query[T]) recordRefusal(refusal Availability, err error, began time.Time) {
	cause := kerr.UnsupportedVersion.Message
	if refusal == Denied {
		cause = side.Cause(err)
	}
	// An attempt that Sample forces before the backoff is over does not lengthen it.
	backoff := q.backoff
	if !began.Before(q.attemptedAt.Add(backoff)) {
		backoff = min(max(2*backoff, firstBackoff), longestBackoff)
	}
	*q = query[T]{attemptedAt: began, cause: cause, refusal: refusal, backoff: backoff}
}

// fresh returns the value, or nil if there is none or it has expired.
func (q query[T]) fresh(now time.Time) *T {
	if now.After(q.expires) {
		return nil
	}
	return q.value
}

// latest is like fresh, but also returns nil if the last attempt failed.
func (q query[T]) latest(now time.Time) *T {
	if q.cause != "" {
		return nil
	}
	return q.fresh(now)
}

// due reports whether to send the request again. pause is how long to wait after a success.
func (q query[T]) due(now time.Time, pause time.Duration) bool {
	switch {
	case q.refusal != "":
		pause = q.backoff
	case q.failures >= maxFailures && !isNoResponse(q.cause):
		pause = firstBackoff
	case q.cause != "":
		pause = 0
	}
	return !now.Before(q.attemptedAt.Add(pause))
}

func (q query[T]) check(now time.Time) Check {
	if q.fresh(now) != nil {
		return Check{Availability: Available, Cause: q.cause}
	}
	return Check{Availability: cmp.Or(q.refusal, Unknown), Cause: q.cause}
}

// merge combines the checks of two brokers. The result is available if either is.
func (c Check) merge(other Check) Check {
	if other.Availability == Available || c.Availability == Unknown {
		c.Availability = other.Availability
	}
	c.Cause = cmp.Or(c.Cause, other.Cause)
	return c
}

// refusalOf returns Denied or Unsupported for an error that a retry will not fix, and
// otherwise "".
func refusalOf(err error) Availability {
	switch {
	case err == nil:
		return ""
	case errors.Is(err, kerr.ClusterAuthorizationFailed), errors.Is(err, kerr.TopicAuthorizationFailed), errors.Is(err, kerr.PolicyViolation):
		return Denied
	case errors.Is(err, kerr.UnsupportedVersion),
		// franz-go does not export these two.
		strings.Contains(err.Error(), "broker is too old"), strings.Contains(err.Error(), "request key is unknown"):
		return Unsupported
	}
	return ""
}

// isNoResponse reports whether a cause means that no broker or controller was there to
// respond. That can end at any moment, so it is no reason to back off.
func isNoResponse(cause string) bool {
	switch cause {
	case causes.NoResponse, kerr.RequestTimedOut.Message, kerr.NotController.Message,
		kerr.NotLeaderForPartition.Message, kerr.LeaderNotAvailable.Message:
		return true
	}
	return false
}

// observations are everything that the cluster has returned. They are the input of an evaluation.
type observations struct {
	metadata      query[metadata]
	quorum        query[quorum]
	reassignments query[reassignments]
	configs       query[configs]
	brokers       map[int32]brokerQueries // by the ID of each listed broker
}

type brokerQueries struct {
	ping    query[struct{}]
	release query[release]
	logs    query[logs]
	writes  query[writes]
}

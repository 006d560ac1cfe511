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
	// answerTimeout is how long one question may take.
	answerTimeout = 10 * time.Second
	// costlyEvery is how many intervals lie between questions with large answers.
	costlyEvery = 4
	// A refused question is asked again after a wait that doubles.
	firstBackoff, longestBackoff = time.Minute, 16 * time.Minute
	// Some services refuse by hanging up, or with an error of their own choosing.
	// After this many failures in a row, a question waits for firstBackoff.
	maxFailures = 3
)

// A reading is the state of one question. Its value is never changed in place,
// so a copy of a reading can be used without a lock.
type reading[T any] struct {
	value       *T
	at, expires time.Time // of the value

	asked    time.Time // when the last attempt to end began
	cause    string    // why it failed, if it did
	failures int
	refusal  Availability
	backoff  time.Duration
}

// record takes the outcome of a question that is put every period. A failure
// leaves the last value to expire, and a refusal drops it.
func (r *reading[T]) record(value *T, err error, asked time.Time, period time.Duration) {
	if asked.Before(r.asked) {
		return // overtaken by a later attempt
	}
	switch refusal := refusalOf(err); {
	case err == nil:
		*r = reading[T]{value: value, at: asked, expires: asked.Add(2*period + answerTimeout), asked: asked}
	case refusal == "":
		r.asked = asked
		r.cause = side.Cause(err)
		r.failures++
		r.refusal = ""
	default:
		cause := kerr.UnsupportedVersion.Message
		if refusal == Denied {
			cause = side.Cause(err)
		}
		backoff := r.backoff
		if !asked.Before(r.asked.Add(backoff)) { // an attempt out of turn does not lengthen the wait
			backoff = min(max(2*backoff, firstBackoff), longestBackoff)
		}
		*r = reading[T]{asked: asked, cause: cause, refusal: refusal, backoff: backoff}
	}
}

// fresh returns the value, or nil if there is none to believe.
func (r reading[T]) fresh(now time.Time) *T {
	if now.After(r.expires) {
		return nil
	}
	return r.value
}

// due reports whether to ask again, given the time to leave after an answer.
func (r reading[T]) due(now time.Time, rest time.Duration) bool {
	switch {
	case r.refusal != "":
		rest = r.backoff
	case r.failures >= maxFailures && !unanswered(r.cause):
		rest = firstBackoff
	case r.cause != "":
		rest = 0
	}
	return !now.Before(r.asked.Add(rest))
}

func (r reading[T]) check(now time.Time) Check {
	if r.fresh(now) != nil {
		return Check{Available, r.cause}
	}
	return Check{cmp.Or(r.refusal, Unknown), r.cause}
}

// merge joins the checks of two brokers. One that answers makes it available.
func (c Check) merge(other Check) Check {
	if other.Availability == Available || c.Availability == Unknown {
		c.Availability = other.Availability
	}
	c.Cause = cmp.Or(c.Cause, other.Cause)
	return c
}

// refusalOf returns Denied or Unsupported for an error that asking again will
// not mend, and else nothing.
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

// unanswered reports whether a cause means that there was nobody to answer, which
// may end at any moment.
func unanswered(cause string) bool {
	switch cause {
	case causes.NoResponse, kerr.RequestTimedOut.Message, kerr.NotController.Message,
		kerr.NotLeaderForPartition.Message, kerr.LeaderNotAvailable.Message:
		return true
	}
	return false
}

// observations are all that the cluster has said: the input of an evaluation.
type observations struct {
	layout        reading[layout]
	quorum        reading[quorum]
	reassignments reading[reassignments]
	configs       reading[configs]
	brokers       map[int32]brokerReadings
}

type brokerReadings struct {
	ping   reading[struct{}]
	logs   reading[logs]
	writes reading[writes]
}

package timing

import "time"

// FailureTTL is how long a failure says something about the present. It is
// longer than franz-go's timeout and back-off for any request that it retries.
const FailureTTL = 40 * time.Second

// A Streak is a run of failures with no success between them. The zero value has
// no failures, and a nil *Streak can be read as one.
type Streak struct {
	Cause string    // of the last failure
	First time.Time // when the first attempt that failed began
	Last  time.Time // when the last one failed
	Count int
}

// Fail adds the failure, at now, of an attempt that started at began. It starts
// a new streak if the previous failure was more than ttl before that.
func (s *Streak) Fail(cause string, began, now time.Time, ttl time.Duration) {
	if s.Count == 0 || began.Sub(s.Last) > ttl {
		*s = Streak{First: began}
	}
	s.Cause = cause
	s.Last = now
	s.Count++
}

// Reset ends the streak, as a success does.
func (s *Streak) Reset() { *s = Streak{} }

// Active reports whether there has been a failure since the last success.
func (s *Streak) Active() bool { return s != nil && s.Count > 0 }

// FailedWithin reports whether the last failure is at most d old.
func (s *Streak) FailedWithin(d time.Duration, now time.Time) bool {
	return s.Active() && now.Sub(s.Last) <= d
}

// Spans reports whether there are at least two failures, and they cover d. One
// failure followed by silence never does.
func (s *Streak) Spans(d time.Duration) bool {
	return s.Active() && s.Count > 1 && s.Last.Sub(s.First) >= d
}

// KeepsFailing reports whether the streak spans d and its last failure is recent.
func (s *Streak) KeepsFailing(d time.Duration, now time.Time) bool {
	return s.Spans(d) && s.FailedWithin(FailureTTL, now)
}

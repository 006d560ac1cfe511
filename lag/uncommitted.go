package lag

import (
	"time"

	"example.com/kmon/internal/timing"
	"example.com/kmon/lag/internal/estimate"
)

// Uncommitted is a partition's oldest record that waits for its commit. For a consumer that
// does not commit, it is the oldest that is unread or, with a tracker, unfinished.
type Uncommitted struct {
	Offset int64 `json:"offset"`
	// Waited is how long ago it was written. Where that is in doubt, it is the least that is certain.
	Waited Seconds `json:"waited_seconds"`
	// Cause says what it waits for. It is "too_slow" while the commit moves on, and otherwise
	// one of the causes of a stall.
	Cause string `json:"cause"`
}

// timestampProofTime is how long a record that is older than all observations must be seen to
// wait before its timestamp counts. Newer records can by then show whether timestamps are event times.
const timestampProofTime = timing.DefaultGrace / 3

// topicTimestamps is what is known of the timestamps in one topic. The zero value trusts them.
type topicTimestamps struct {
	// areEventTimes is set for good once a record has been written long after its timestamp.
	areEventTimes bool
}

// check takes a record's timestamp, which may be zero, and the time within which it was written.
func (t *topicTimestamps) check(window estimate.Window, timestamp time.Time) {
	lastMissing, isBounded := window.LastMissing()
	if isBounded && !timestamp.IsZero() && lastMissing.Sub(timestamp) > timestampProofTime {
		t.areEventTimes = true
	}
}

// leastWait returns how long a record is known to have waited. Its timestamp may be zero.
func (t *topicTimestamps) leastWait(window estimate.Window, timestamp time.Time, proofTime time.Duration, now time.Time) time.Duration {
	firstSeen, seen := window.FirstSeen()
	if !seen {
		return 0
	}
	observed := max(now.Sub(firstSeen), 0)
	_, isBounded := window.LastMissing()
	isUncontradicted := observed >= proofTime && !t.areEventTimes
	isCredible := isBounded || isUncontradicted
	if isCredible && window.Admits(timestamp) {
		return now.Sub(timestamp)
	}
	return observed
}

// isMovingOn reports whether the oldest record has been so for only a part of its wait, which
// means that it waited behind others. usualPause is the time between two commits.
func isMovingOn(movedAt time.Time, waited, usualPause time.Duration, now time.Time) bool {
	return !movedAt.IsZero() && now.Sub(movedAt) < min(waited/2, usualPause)
}

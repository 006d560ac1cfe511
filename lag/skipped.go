package lag

import "time"

// skippedTTL is how long after the last loss skipped offsets stay in the report.
const skippedTTL = 5 * time.Minute

// A recentLoss adds up the offsets that retention has deleted before they were read.
type recentLoss struct {
	count int64
	since time.Time // of the first loss
	last  time.Time // of the latest
}

// add adds to l, which may be nil, and returns the result.
func (l *recentLoss) add(count int64, now time.Time) *recentLoss {
	if l == nil {
		l = &recentLoss{since: now}
	}
	l.count += count
	l.last = now
	return l
}

package lag

import (
	"time"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/side"
)

const noCommit = -1

// A reading is one sample of one group's partition.
type reading struct {
	at                 time.Time
	topicID            [16]byte
	commit             int64
	start, stable, end int64
	custody            custody
}

// A custody says who looks after a partition.
type custody uint8

const (
	owned       custody = iota
	rebalancing         // the group has members, and is deciding
	unassigned          // it has members, and gave the partition to none
	noMembers
)

func (c custody) attended() bool { return c == owned || c == rebalancing }

func (r reading) lag() int64 { return backlog(r.commit, r.start, r.stable) }

// A track is one group's way through one partition. It does no I/O and reads no
// clock: see gives it a reading, its bookmarks are given the peeks that it wants,
// and judge sets its verdict.
type track struct {
	name   side.Partition
	owner  string
	series *metrics.Series
	cycle  uint64 // of the last reading or failure

	failure string // why there is no present reading, if there is none
	reading reading
	history
	verdict verdict
}

// history is what a track keeps of earlier readings. Its size is fixed, but for
// the timeline's few hundred bytes.
type history struct {
	timeline      timeline
	trend         trend
	ends, commits speed
	retention     retention

	// oldest finds the oldest record that counts as lag. While there is no commit,
	// due finds the first that was written since the watch began. Only that one is
	// sure to be wanted: a consumer may start at the end, and commit nothing.
	oldest bookmark
	due    *bookmark

	endStill bool // whether the last two readings had the same end
	proven   bool // whether the group has been seen to commit, or to have nothing to read
	attended bool // whether it has been seen to look after the partition

	leftSince    time.Time        // since when it has not
	waitingSince time.Time        // since when records have waited with no commit
	waitingEnd   int64            // the stable end at that time
	waits        [2]time.Duration // the last two that a commit ended
	peak         int64            // the highest commit

	judged      Status // at the last verdict, which a failure may since have withdrawn
	judgedSince time.Time
}

func (t *track) fail(cycle uint64, cause string) {
	if cycle >= t.cycle {
		t.cycle = cycle
		t.failure = cause
		t.verdict = verdict{}
	}
}

func (t *track) see(cycle uint64, r reading, interval time.Duration) {
	if cycle < t.cycle {
		return
	}
	last := t.reading
	t.cycle = cycle
	t.failure = ""
	t.reading = r
	// Without topic IDs, only a log that has shrunk shows that it is a new one.
	if last.at.IsZero() || r.topicID != last.topicID || r.end < last.end {
		t.history = history{}
		t.verdict = verdict{}
		last = reading{commit: r.commit, end: -1}
	}
	t.endStill = r.end == last.end
	if r.commit != last.commit {
		t.seeCommit(last)
	}
	if r.commit <= r.end { // else it is left over from a topic that was deleted
		t.peak = max(t.peak, r.commit)
	}
	hold(&t.leftSince, !r.custody.attended(), r.at)
	if r.custody.attended() {
		t.attended = true
		if t.judged == Stopped {
			t.waitingSince = time.Time{}
			t.trend = trend{} // a new owner gets its own chance
		}
	}

	t.oldest.moveTo(max(r.commit, r.start))
	t.timeline.see(r.end, r.at, t.oldest.next)
	t.ends.see(r.end, r.at)
	if r.commit == noCommit {
		if t.due == nil {
			t.due = &bookmark{from: r.stable, next: r.stable}
		}
		t.due.moveTo(max(t.due.from, r.start))
	} else {
		t.due = nil
		t.commits.see(r.commit, r.at)
		t.retention.see(r.start, r.commit, r.at)
		t.trend.see(backlog(t.oldest.next, r.start, r.stable), r.at, max(trendSpan, interval+interval/2))
	}
}

func (t *track) seeCommit(last reading) {
	var waited time.Duration
	if !t.waitingSince.IsZero() {
		waited = last.at.Sub(t.waitingSince)
	}
	t.waits = [2]time.Duration{t.waits[1], waited}
	t.waitingSince = time.Time{}
	t.proven = true
	if t.reading.commit < last.commit {
		t.trend = trend{}
	}
	if t.reading.commit == noCommit { // it expired or was deleted
		t.peak = 0
		t.commits = speed{}
	}
}

// awaited returns the bookmark of the first record that the group has to commit.
func (t *track) awaited() *bookmark {
	if t.due != nil && t.due.from > t.oldest.from {
		return t.due
	}
	return &t.oldest
}

// wantsPeek returns the bookmark to peek for next, or nil.
func (t *track) wantsPeek(interval time.Duration) *bookmark {
	r := t.reading
	if t.failure != "" {
		return nil
	}
	// A backlog that may be only markers must not show as time lag.
	doubtful := t.endStill || r.stable-t.oldest.next == 1
	if t.oldest.open(r) && (doubtful || !t.timeline.around(t.oldest.next).within(2*interval)) {
		return &t.oldest
	}
	if b := t.awaited(); b.open(r) && t.waited() >= usualWait {
		return b
	}
	return nil
}

func (t *track) waited() time.Duration {
	if t.waitingSince.IsZero() {
		return 0
	}
	return t.reading.at.Sub(t.waitingSince)
}

// timeLag is as of the reading. It is unknown unless the record's timestamp, or
// the timeline, gives it to within an interval.
func (t *track) timeLag(interval time.Duration) (_ time.Duration, known bool) {
	b := &t.oldest
	if b.next >= t.reading.stable {
		return 0, true
	}
	written := t.timeline.written(b.next, b.timestamp)
	if seen := t.timeline.around(b.next); seen.within(2 * interval) {
		// Within an interval of both sightings is within one of any time between them.
		earliest := seen.prior.last
		latest := seen.next.first
		written = time.UnixMilli(min(max(written.UnixMilli(), latest-interval.Milliseconds()), earliest+interval.Milliseconds()))
	} else if b.timestamp.IsZero() {
		return 0, false
	}
	return max(t.reading.at.Sub(written), 0).Truncate(time.Millisecond), !written.IsZero()
}

// seenFor returns how long the oldest record has waited at least, by the Watcher's own clock.
func (t *track) seenFor() time.Duration {
	if seen := t.timeline.around(t.oldest.next); seen.hasNext {
		return t.reading.at.Sub(time.UnixMilli(seen.next.first))
	}
	return 0
}

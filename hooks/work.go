package hooks

import "time"

// work is what is known of the application's work on the records that a member
// has polled. franz-go has no hook for it, so it is sampled once a period.
type work struct {
	sampledAt time.Time
	polls     int64 // the count, at the last sample
	// betweenPolls is set if that sample found the application outside a poll, so
	// that it has been handed nothing more unless the count has risen.
	betweenPolls bool

	// unfinished counts the records in hand that are neither marked nor committed.
	// changedAt is when a poll, mark or commit last changed that.
	unfinished int64
	changedAt  time.Time
	// inHand is set once the latest poll has returned records, and reports once
	// the application has marked or committed any.
	inHand, reports bool
	// pace is how long each of the records took that were finished last.
	pace time.Duration

	// step is how many records the application last marked or committed at once in
	// the middle of a poll. It is 0 if it has never been seen to.
	step int64
	// stepTime is at most how long that took.
	stepTime time.Duration
	// steps counts those of the latest poll, and marksInSteps is set once a poll has had two.
	steps        int
	marksInSteps bool

	// marksLag is set once marks were behind a poll that had ended, as they are
	// when the records go to workers.
	marksSeen, marksLag bool
}

const (
	// leastPace is allowed for each record whose end the application does not report.
	leastPace = time.Second
	// slowdown is by how much an application's steps may get longer.
	slowdown = 10
)

// dueAt returns by when the application should have marked, committed or polled again.
func (w *work) dueAt() time.Time {
	records := w.unfinished
	if w.step > 0 {
		records = min(records, w.step)
	}
	allowed := w.timeFor(records)
	if w.stepTime > 0 {
		allowed = min(allowed, slowdown*w.stepTime)
	}
	return w.changedAt.Add(allowed)
}

// timeFor returns how long the application may take over records whose end it does not report.
func (w *work) timeFor(records int64) time.Duration {
	const longest = 1000 * time.Hour // keeps the product from overflowing
	each := max(leastPace, 2*w.pace)
	return time.Duration(min(records, int64(longest/each))) * each
}

// see takes what a sample shows of all partitions.
func (w *work) see(change workChange, newPoll bool, period time.Duration, now time.Time) {
	took := now.Sub(w.changedAt)
	finished := change.finished
	if newPoll {
		finished = w.unfinished
		w.steps = 0
		w.inHand = false
	}
	// A poll that ended between two distant samples may have done so at any time.
	untimed := newPoll && now.Sub(w.sampledAt) > 2*period
	w.sampledAt = now
	if w.unfinished > 0 && finished > 0 && !untimed {
		w.pace = took / time.Duration(finished)
	}
	if change.midPoll {
		w.step = change.finished
		w.stepTime = took
	}
	if change.midPoll && change.polled {
		w.stepTime = period // the records were polled since the last sample
	}
	if change.midPoll && !newPoll {
		w.steps++
	}
	if w.steps >= 2 {
		w.marksInSteps = true
	}
	if newPoll || change.polled || change.advanced {
		w.changedAt = now
	}

	w.inHand = w.inHand || change.polled
	w.reports = w.reports || change.advanced
	w.unfinished = change.unfinished
	if w.inHand && w.reports {
		w.unfinished = change.unreported // it may have gathered several polls
	}
}

// A workChange is what one sample shows of one partition, or of all.
type workChange struct {
	polled   bool // more records were handed over
	advanced bool // a mark or a commit rose
	midPoll  bool // it rose to the middle of the latest poll's records

	finished, unfinished int64 // of the latest poll's records
	unreported           int64 // of all that were polled
}

func (c *workChange) add(other workChange) {
	c.polled = c.polled || other.polled
	c.advanced = c.advanced || other.advanced
	c.midPoll = c.midPoll || other.midPoll
	c.finished += other.finished
	c.unfinished += other.unfinished
	c.unreported += other.unreported
}

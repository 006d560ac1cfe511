package progress

import "time"

const (
	// leastPace is allowed for each record whose end the application does not report.
	leastPace = time.Second
	// slowdown is the factor by which an application's steps may get longer.
	slowdown = 10
)

// A Sample is what only franz-go knows about a member's records.
type Sample struct {
	Polled   Offsets
	Marked   Offsets
	Finished Offsets // as the tracker of its jobs has them, if it has one
	Polls    int64   // read after the offsets
	Overdue  bool    // what StillOverdue said before they were read
}

// work is what the samples show of the application's work on the records that a member has polled.
type work struct {
	sampledAt time.Time
	polls     int64 // at sampledAt
	// betweenPolls is set if that sample found the application outside a poll, so
	// that it has been handed nothing more unless the count has risen.
	betweenPolls bool

	unfinished int64         // records in hand that are neither marked nor committed
	changedAt  time.Time     // when a poll, mark or commit last changed that
	inHand     bool          // the latest poll has returned records
	reports    bool          // the application has marked or committed at some time
	pace       time.Duration // how long each of the records took that were finished last

	// step is how many records the application last marked or committed at once in
	// the middle of a poll. It is 0 if it has never been seen to.
	step         int64
	stepTime     time.Duration // at most how long that took
	steps        int           // in the latest poll
	marksInSteps bool          // some poll has had two steps

	hasMarks bool // a mark has been seen at some time
	// marksLag is set once marks were behind a poll that had ended, as they are
	// when the records go to workers.
	marksLag bool
}

// A Change is what one sample shows of one partition, or of all.
type Change struct {
	Polled   bool // more records were handed over
	Advanced bool // a mark or a commit rose

	midPoll  bool // it rose to the middle of the latest poll's records
	hasMarks bool
	marksLag bool

	finished   int64 // of the latest poll's records, since the last sample
	unfinished int64 // of the latest poll's records
	unreported int64 // of all that were polled
}

// Add adds another partition's change.
func (c *Change) Add(other Change) {
	c.Polled = c.Polled || other.Polled
	c.Advanced = c.Advanced || other.Advanced
	c.midPoll = c.midPoll || other.midPoll
	c.hasMarks = c.hasMarks || other.hasMarks
	c.marksLag = c.marksLag || other.marksLag
	c.finished += other.finished
	c.unfinished += other.unfinished
	c.unreported += other.unreported
}

// ShowsNewPoll reports whether a poll has started since the last WorkSampled.
func (p *Progress) ShowsNewPoll(sample *Sample) bool { return sample.Polls != p.work.polls }

// PartitionSampled applies a sample to one partition. The changes of all
// partitions are then added up and given to WorkSampled.
func (p *Progress) PartitionSampled(partition *Partition, topic string, index int32, sample *Sample) Change {
	polled := sample.Polled[topic][index].Offset
	marked := sample.Marked[topic][index].Offset
	finished := sample.Finished[topic][index].Offset
	return partition.sample(polled, marked, finished, p.ShowsNewPoll(sample), p.config.GreedyCommits)
}

// WorkSampled takes what a sample shows of all partitions together.
func (p *Progress) WorkSampled(sample *Sample, total Change, now time.Time) {
	w := &p.work
	newPoll := p.ShowsNewPoll(sample)
	w.measurePace(total, newPoll, p.config.Period, now)
	w.measureSteps(total, newPoll, p.config.Period, now)

	w.sampledAt = now
	w.polls = sample.Polls
	w.betweenPolls = sample.Overdue && sample.Polls == p.seenPolls
	if newPoll || total.Polled || total.Advanced {
		w.changedAt = now
	}
	if newPoll || total.Polled {
		w.inHand = total.Polled
	}
	if total.Advanced {
		w.reports = true
	}
	if total.hasMarks {
		w.hasMarks = true
	}
	if total.marksLag {
		w.marksLag = true
	}
	w.unfinished = total.unfinished
	if w.inHand && w.reports {
		w.unfinished = total.unreported // it may have gathered several polls
	}
}

func (w *work) measurePace(change Change, newPoll bool, period time.Duration, now time.Time) {
	finished := change.finished
	if newPoll {
		finished = w.unfinished
	}
	// A poll that ended between two distant samples may have done so at any time.
	untimed := newPoll && now.Sub(w.sampledAt) > 2*period
	if w.unfinished > 0 && finished > 0 && !untimed {
		w.pace = now.Sub(w.changedAt) / time.Duration(finished)
	}
}

func (w *work) measureSteps(change Change, newPoll bool, period time.Duration, now time.Time) {
	if newPoll {
		w.steps = 0
	}
	if !change.midPoll {
		return
	}
	w.step = change.finished
	w.stepTime = now.Sub(w.changedAt)
	if change.Polled {
		w.stepTime = period // the records were polled since the last sample
	}
	if !newPoll {
		w.steps++
	}
	if w.steps >= 2 {
		w.marksInSteps = true
	}
}

// Unfinished returns how many polled records were neither marked nor committed at the last WorkSampled.
func (p *Progress) Unfinished() int64 { return p.work.unfinished }

// DueAt returns by when the application should have marked, committed or polled again.
func (p *Progress) DueAt() time.Time {
	w := &p.work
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

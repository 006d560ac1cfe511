package hooks

import (
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// offsets are a group member's, by topic and partition, as franz-go gives them.
type offsets = map[string]map[int32]kgo.EpochOffset

// A handover is how far the wire shows a partition's records to have gone
// through the application. Its offsets never point past a transaction marker,
// so they compare exactly with marks and commits.
type handover struct {
	// The last Fetch answer that the application is done taking had the records
	// in [from, to).
	from, to int64
	// commit is the highest offset that was sent in a commit, whatever the answer.
	commit int64
	// sampled is nil until the member's work is first sampled.
	sampled *sampledWork
}

// sampledWork is what franz-go last told of a partition. Its offsets never fall.
type sampledWork struct {
	polled  int64 // polls have returned the records below it
	earlier int64 // the same, without the latest poll
	marked  int64
	done    int64 // marked or committed
	// awaited is set if the member's present stall is about giving the partition up.
	awaited bool
}

// noteHandover takes the offset of a Fetch, before the position moves to it.
func (in *inbound) noteHandover(offset int64) {
	h := &in.handover
	switch {
	case offset == in.position && in.broker != nil:
	case in.broker == nil, offset < in.position, offset > in.arrivedTo: // a start or a seek
		*h = handover{from: offset, to: offset, commit: offset}
	case in.undelivered > 0:
		h.from, h.to = h.to, min(offset, in.arrived.Last.Offset+1)
	}
}

// answerStart returns where the Fetch answer began that has the record before offset.
func (h *handover) answerStart(offset int64) int64 {
	if offset > h.to {
		return h.to
	}
	return h.from
}

// work is what is known of the application's work on the records that a member
// has polled. franz-go has no hook for it, so it is sampled once a period.
type work struct {
	polls int64 // the count, at the last sample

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
	// stepTime is how long a step took, once a poll has had two. steps counts
	// those of the latest poll.
	stepTime time.Duration
	steps    int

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
	allowed := timeFor(records, max(leastPace, 2*w.pace))
	if w.stepTime > 0 {
		allowed = min(allowed, slowdown*w.stepTime)
	}
	return w.changedAt.Add(allowed)
}

func timeFor(records int64, each time.Duration) time.Duration {
	const longest = 1000 * time.Hour // keeps the product from overflowing
	return time.Duration(min(records, int64(longest/each))) * each
}

// see takes what a sample shows of all partitions.
func (w *work) see(change workChange, newPoll bool, now time.Time) {
	took, finished := now.Sub(w.changedAt), change.finished
	if newPoll {
		finished, w.steps, w.inHand = w.unfinished, 0, false
	}
	if w.unfinished > 0 && finished > 0 {
		w.pace = took / time.Duration(finished)
	}
	if change.midPoll {
		w.step = change.finished
	}
	if change.midPoll && !newPoll {
		w.steps++
	}
	if change.midPoll && w.steps >= 2 {
		w.stepTime = took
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

// A workSample is what only franz-go knows about a member's records.
type workSample struct {
	polled, marked offsets
	polls          int64
}

// sampleWork asks the client only when the answer can matter, and outside the
// lock, since franz-go's group lock can be held for a while.
func (c *client) sampleWork() {
	if c.member == nil || !c.running.Load() {
		return
	}
	var overdue, followed bool
	c.update(func(time.Time) {
		overdue = !c.polls.overdueSince.IsZero() && c.polls.count.Load() == c.polls.seen
		followed = c.member.followsWork()
	})
	if !overdue && !followed {
		return
	}
	sample := workSample{marked: c.kgo.MarkedOffsets()}
	if followed {
		sample.polled = c.kgo.UncommittedOffsets()
	}
	// Read last, or a poll that has just taken records could pass for an earlier one.
	sample.polls = c.polls.count.Load()
	c.update(func(now time.Time) {
		c.polls.seeMarks(sample.marked)
		if followed {
			c.member.seeWork(sample, now)
		}
	})
}

func (m *member) followsWork() bool {
	if m.protocol == "" || m.protocol == ShareProtocol || m.departed() {
		return false
	}
	return m.c.settings.BlockRebalance || m.revokeMustCommit() && m.c.settings.CommitsMarks || !m.stall.since.IsZero()
}

// seeWork takes a sample.
func (m *member) seeWork(sample workSample, now time.Time) {
	w := &m.work
	newPoll := sample.polls != w.polls
	w.polls = sample.polls
	if newPoll {
		m.pollBegan(now)
	}

	var total workChange
	for t, index := range m.c.topics.partitionsOf(m.workedOn(sample.polled)) {
		p := t.find(index)
		if p == nil || p.in == nil || p.in.broker == nil {
			continue
		}
		h := &p.in.handover
		change := h.see(sample.polled[t.key][index].Offset, sample.marked[t.key][index].Offset, newPoll, m.c.settings.GreedyCommits)
		total.add(change)
		m.partitionWorked(t, index, h.sampled, change, now)
		if h.sampled.marked > 0 {
			w.marksSeen = true
		}
		if h.sampled.done < h.answerStart(h.sampled.polled) {
			w.marksLag = true
		}
	}
	w.see(total, newPoll, now)
}

// workedOn returns the partitions whose records the application may be working
// on. After an eviction only franz-go knows which it has yet to give up.
func (m *member) workedOn(polled offsets) assignment {
	byName := assignment{}
	for name, partitions := range polled {
		byName.add(topicRef{name: name}, slices.Collect(maps.Keys(partitions)))
	}
	for _, known := range []assignment{m.owned, m.revokes.released} {
		for ref, partitions := range known {
			if t := m.c.topics.lookup(ref.name, ref.id); t != nil {
				byName.add(topicRef{name: t.key}, partitions)
			}
		}
	}
	return byName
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

// see takes a partition's sampled offsets, which are 0 if franz-go gave none.
// Greedy commits follow the polls, and say nothing of the work.
func (h *handover) see(polled, marked int64, newPoll, greedy bool) workChange {
	if h.sampled == nil {
		h.sampled = &sampledWork{polled: h.from, done: h.from}
	}
	s := h.sampled
	before := *s
	if newPoll {
		s.earlier = s.polled
	}
	s.polled = max(s.polled, polled, h.to, h.commit)
	s.marked = max(s.marked, marked)
	s.done = max(s.done, marked)
	if !greedy {
		s.done = max(s.done, h.commit)
	}

	first := max(h.answerStart(s.polled), s.earlier)
	change := workChange{
		polled:     s.polled > before.polled,
		advanced:   s.done > before.done,
		finished:   max(s.done-max(first, before.done), 0),
		unfinished: max(s.polled-max(first, s.done), 0),
		unreported: max(s.polled-s.done, 0),
	}
	change.midPoll = change.finished > 0 && change.unfinished > 0
	return change
}

package hooks

import (
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// offsets are a group member's, by topic and partition, as franz-go gives them.
type offsets = map[string]map[int32]kgo.EpochOffset

// A workSample is what only franz-go knows about a member's records.
type workSample struct {
	polled, marked offsets
	polls          int64
	// overdue is set if records were waiting for a poll.
	overdue bool
}

// sampleWork asks the client only when the answer can matter, and outside the
// lock, since franz-go's group lock can be held for a while.
func (c *client) sampleWork() {
	if c.member == nil || !c.running.Load() {
		return
	}
	var overdue, followed, commitsUnseen bool
	c.update(func(now time.Time) {
		overdue = !c.polls.overdueSince.IsZero() && c.polls.count.Load() == c.polls.seen
		followed = c.member.followsWork(now)
		commitsUnseen = overdue && !c.sight.seesCommits()
	})
	if !overdue && !followed {
		return
	}
	sample := workSample{marked: c.kgo.MarkedOffsets(), overdue: overdue}
	if followed || commitsUnseen {
		sample.polled = c.kgo.UncommittedOffsets()
	}
	var committed offsets
	if commitsUnseen {
		committed = c.kgo.CommittedOffsets()
	}
	// Read last, or a poll that has just taken records could pass for an earlier one.
	sample.polls = c.polls.count.Load()
	c.update(func(now time.Time) {
		c.polls.seeMarks(sample.marked)
		if commitsUnseen {
			c.member.seeCommits(commitSample{polled: sample.polled, committed: committed})
		}
		if followed {
			c.member.seeWork(sample, now)
		}
	})
}

func (m *member) followsWork(now time.Time) bool {
	if m.protocol == "" || m.protocol == ShareProtocol || m.departed() {
		return false
	}
	alwaysNeeded := m.c.settings.BlockRebalance || m.revokeMustCommit() && m.c.settings.CommitsMarks
	return alwaysNeeded || !m.stall.since.IsZero() || m.c.polls.overdueFor(2*m.c.tracker.period(), now)
}

// recordsInHand returns at most how many records the application is still working on.
func (c *client) recordsInHand() (records int64) {
	if c.member != nil {
		return c.member.work.unfinished
	}
	if c.polls.overdueSince.IsZero() {
		return 0
	}
	for t, index := range c.consumed() {
		in := t.find(index).in
		records += max(in.arrivedTo-in.handover.from, 0)
	}
	return records
}

// seeWork takes a sample.
func (m *member) seeWork(sample workSample, now time.Time) {
	w := &m.work
	newPoll := sample.polls != w.polls
	w.polls = sample.polls
	w.betweenPolls = sample.overdue && sample.polls == m.c.polls.seen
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
	w.see(total, newPoll, m.c.tracker.period(), now)
	m.stall.sampled = true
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

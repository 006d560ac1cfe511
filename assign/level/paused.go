package level

import (
	"slices"
	"time"

	"example.com/kmon/internal/side"
)

// A standstill is a partition whose commit has not moved although records wait, or
// that its owner says is paused. It may be paused or just be waiting for its turn
// behind a large fetch. A paused backlog is no work, and moving it relieves nobody.
type standstill struct {
	since time.Time
	// passedAt is when the owner was first seen to have polled younger records.
	passedAt time.Time
	paused   bool
}

// followStandstills brings a member's standstills up to date. The note is nil if
// there is no new one.
func (h *history) followStandstills(t *track, s sample, latest *note, joined pauses) {
	polledAfter := h.polledAfter(t, s)
	standing := map[side.Partition]standstill{}
	for i, name := range t.partitions {
		commit, committed := s.commits[name]
		still, known := t.standing[name]
		if !known || commit != h.commits[name] {
			still = standstill{since: s.at}
		}
		if !committed || !isShortOf(commit, s.ends[name]) {
			still.since = s.at
			still.passedAt = time.Time{}
		}
		// Fetches are polled in the order in which they arrive. So one poll may pass a
		// partition by, but not also the next.
		if still.passedAt.IsZero() && polledAfter.After(still.since) {
			still.passedAt = s.at
		}
		switch {
		case latest != nil:
			still.paused = latest.pauses(i)
		case joined.cover(name):
			still.paused = true
		case t.polls.isFresh(s.at): // what its last note said stands
		case !still.passedAt.IsZero() && !polledAfter.Before(still.passedAt):
			still.paused = true
		}
		if still.paused || committed && isShortOf(commit, s.ends[name]) {
			standing[name] = still
		}
	}
	t.standing = standing
}

// polledAfter returns the latest time after which a record arrived that the member
// has committed, or zero.
func (h *history) polledAfter(t *track, s sample) time.Time {
	for _, past := range slices.Backward(h.ends) {
		for _, name := range t.partitions {
			if end, known := past.ends[name]; known && s.commits[name] > end {
				return past.at
			}
		}
	}
	return time.Time{}
}

// markRefusals finds the members that pause something which others read. A
// partition that went to one of them could stop for good.
func (h *history) markRefusals(l *load) {
	flowing := map[string]bool{}
	for name, p := range l.partitions {
		if p.flows() {
			flowing[name.Topic] = true
		}
	}
	for key, t := range h.members {
		refuses := slices.ContainsFunc(t.pauses.Topics, func(topic string) bool { return flowing[topic] })
		for topic, partitions := range t.pauses.Partitions {
			for _, index := range partitions {
				refuses = refuses || l.partitions[side.Partition{Topic: topic, Index: index}].flows()
			}
		}
		for name, still := range t.standing {
			// A pause that the member did not report may be one of the whole topic.
			refuses = refuses || still.paused && flowing[name.Topic] && !t.pauses.cover(name)
		}
		if refuses {
			m := l.members[key]
			m.refuses = true
			l.members[key] = m
		}
	}
}

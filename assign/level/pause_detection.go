package level

import (
	"slices"
	"time"

	"example.com/kmon/internal/side"
)

// A waitingPartition has records that wait above its commit, or is paused by its
// owner. One whose commit does not move may be paused, or may only be queued behind
// a large fetch of another partition. The leader must tell the two apart, because
// a paused backlog is not work, and moving it relieves no member.
type waitingPartition struct {
	// since is the last sample at which its commit had moved or nothing waited.
	since time.Time
	// skippedAt is the first sample at which its owner had committed records of
	// another partition that arrived after since. It is zero until then.
	skippedAt time.Time
	paused    bool
}

// updateWaiting brings a member's waiting partitions up to date with a sample.
// newNote is nil unless the sample has a note that describes the member's present
// partitions. pausedAtJoin is empty except in the first sample after a join.
func (h *history) updateWaiting(member *memberHistory, s sample, newNote *note, pausedAtJoin pauses) {
	consumedAfter := h.consumedAfter(member, s)
	all := map[side.Partition]waitingPartition{}
	for i, partition := range member.partitions {
		commit, hasCommit := s.commits[partition]
		hasBacklog := hasCommit && isShortOf(commit, s.ends[partition])

		waiting, known := member.waiting[partition]
		if !known || commit != h.commits[partition] {
			waiting = waitingPartition{since: s.at}
		}
		if !hasBacklog {
			waiting.since = s.at
			waiting.skippedAt = time.Time{}
		}
		if waiting.skippedAt.IsZero() && consumedAfter.After(waiting.since) {
			waiting.skippedAt = s.at
		}
		// franz-go returns fetches in the order in which they arrive. So one poll may
		// skip a partition that is not paused, but the next cannot skip it too.
		skippedTwice := !waiting.skippedAt.IsZero() && !consumedAfter.Before(waiting.skippedAt)

		switch {
		case newNote != nil:
			waiting.paused = newNote.isPaused(i)
		case pausedAtJoin.contains(partition):
			waiting.paused = true
		case member.polls.hasRecentNote(s.at):
			// What the last note said still holds.
		case skippedTwice:
			waiting.paused = true
		}
		if waiting.paused || hasBacklog {
			all[partition] = waiting
		}
	}
	member.waiting = all
}

// consumedAfter returns the time of the latest sample after which a record arrived
// that the member has committed. It is zero if there is no such sample.
func (h *history) consumedAfter(member *memberHistory, s sample) time.Time {
	for _, past := range slices.Backward(h.logEnds) {
		for _, partition := range member.partitions {
			end, known := past.offsets[partition]
			if known && s.commits[partition] > end {
				return past.at
			}
		}
	}
	return time.Time{}
}

// excludePausingMembers marks the members that have paused something which other
// members consume. A partition that moved to one of them could stop for good.
func (h *history) excludePausingMembers(load *groupLoad) {
	activeTopics := map[string]bool{}
	for partition, measured := range load.partitions {
		if measured.hasWork() {
			activeTopics[partition.Topic] = true
		}
	}
	for key, member := range h.members {
		if member.pausesActiveWork(load, activeTopics) {
			measured := load.members[key]
			measured.mustNotReceive = true
			load.members[key] = measured
		}
	}
}

// pausesActiveWork reports whether the member has paused, or may have paused, a
// partition that has work. activeTopics are the topics of such partitions.
func (m *memberHistory) pausesActiveWork(load *groupLoad, activeTopics map[string]bool) bool {
	for _, topic := range m.reportedPauses.Topics {
		if activeTopics[topic] {
			return true
		}
	}
	for topic, indexes := range m.reportedPauses.Partitions {
		for _, index := range indexes {
			if load.partitions[side.Partition{Topic: topic, Index: index}].hasWork() {
				return true
			}
		}
	}
	for partition, waiting := range m.waiting {
		// A pause that was not in the member's report may be one of the whole topic.
		unreported := waiting.paused && !m.reportedPauses.contains(partition)
		if unreported && activeTopics[partition.Topic] {
			return true
		}
	}
	return false
}

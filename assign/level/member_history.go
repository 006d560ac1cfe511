package level

import (
	"slices"
	"time"

	"example.com/kmon/internal/side"
)

const (
	// minBusyTime is how long a member must have been behind for its speed to be known.
	minBusyTime = 10 * time.Second
	// stalledAfter is how long a member may leave overdue records without a commit
	// before it counts as stuck or gone.
	stalledAfter = time.Minute
)

// A memberHistory is what the samples have shown about one member. A static member
// keeps it when it restarts.
type memberHistory struct {
	partitions []side.Partition // sorted by topic and index

	// periodStart is when its commits last moved, or when it was first seen with
	// these partitions.
	periodStart time.Time
	// startedAtCommit is true if periodStart is the time of a commit. Only then is
	// the work of the period known.
	startedAtCommit bool
	// longestCommitGap is the longest time between two of its commits, leaving out
	// gaps over stalledAfter.
	longestCommitGap time.Duration

	hasOverdue bool // it has overdue records as of the last sample
	behind     bool // its last commit left overdue records, and it still has some

	busy   workPeriods // the last busyWindow of the time that it spent behind
	recent workPeriods // the last rateWindow, whether it was behind or not

	// These belong to the member's present process.
	memberID string
	// recordWait is how long its overdue records had waited at its last commit. It
	// is 0 if there were none, or if its partitions have changed since.
	recordWait time.Duration
	waiting    map[side.Partition]waitingPartition
	// nonReporting is true if it joined without a report and has written no note,
	// as a member does that runs Fair or an older Balancer.
	nonReporting   bool
	reportedPauses pauses // as of its last join
	polls          pollEvidence
}

// isMeasured reports whether the member has been behind for long enough to show its speed.
func (m *memberHistory) isMeasured() bool { return m.busy.duration() >= minBusyTime }

// isStalled reports whether the member has stopped committing although records are overdue.
func (m *memberHistory) isStalled(now time.Time) bool {
	return m.hasOverdue && now.Sub(m.periodStart) > stalledAfter
}

// startProcess forgets what was known about the member's previous process.
func (m *memberHistory) startProcess(memberID string) {
	m.memberID = memberID
	m.polls = pollEvidence{}
	m.recordWait = 0
	m.waiting = nil
}

func (m *memberHistory) reassign(partitions []side.Partition, now time.Time) {
	m.partitions = partitions
	m.periodStart = now
	m.startedAtCommit = false
	m.recordWait = 0
	if len(partitions) == 0 {
		m.behind = false
	}
}

func (m *memberHistory) forgetOldPeriods(now time.Time) {
	m.busy = slices.DeleteFunc(m.busy, func(old workPeriod) bool { return now.Sub(old.end) > forgetAfter })
	m.recent = slices.DeleteFunc(m.recent, func(old workPeriod) bool { return now.Sub(old.end) > rateWindow })
}

// addPeriod records a period from one commit to the next. endedBehind says whether
// the second commit left overdue records, and m.behind must still be as of the first.
func (m *memberHistory) addPeriod(period workPeriod, endedBehind bool) {
	if period.duration <= stalledAfter {
		m.longestCommitGap = max(m.longestCommitGap, period.duration)
	}
	m.recent = m.recent.with(period, rateWindow)
	// A record that is overdue at the end of a short period has waited through all of it.
	startedBusy := m.behind || period.duration < overdueAfter
	if startedBusy && endedBehind {
		m.busy = m.busy.with(period, busyWindow)
	}
}

// updateMember applies a sample to one member, which has the given number in
// s.joined. h.commits and h.joined must still be those of the previous sample.
func (h *history) updateMember(member *memberHistory, number int, partitions []side.Partition, s sample) {
	if memberID := s.memberIDs[s.joined.keys[number]]; memberID != member.memberID {
		member.startProcess(memberID)
	}
	report := s.joined.reportOf(number, member.memberID)
	member.reportedPauses = report.pauses

	reassigned := !slices.Equal(member.partitions, partitions)
	if reassigned {
		member.reassign(partitions, s.at)
	}

	var newNote *note
	if n, found := s.notes[member.memberID]; found {
		member.polls.addNote(n, member.recordWait, s.at)
		// After a reassignment, the note's paused bits may be for other partitions.
		if !reassigned {
			newNote = &n
		}
	}
	// Notes count as reporting too, because Run may have begun after the join.
	member.nonReporting = !report.wasSent() && member.polls.notedAt.IsZero()

	// A report's pauses count only in the first sample after the join, because the
	// member may resume the partitions at any time.
	var pausedAtJoin pauses
	if s.joined != h.joined {
		pausedAtJoin = report.pauses
	}
	h.updateWaiting(member, s, newNote, pausedAtJoin)

	member.forgetOldPeriods(s.at)
	// After a reassignment, some of the progress may be another member's.
	if !reassigned {
		h.updateProgress(member, s)
	}
}

// updateProgress records what a member has committed since the previous sample.
// Only a commit that has just moved can show that the member is behind. Any other
// may merely be waiting for the next commit interval.
func (h *history) updateProgress(member *memberHistory, s sample) {
	var (
		overdueEnds = h.overdueEnds()
		period      = workPeriod{end: s.at, duration: s.at.Sub(member.periodStart)}
		behind      bool
		recordWait  time.Duration
	)
	member.hasOverdue = false
	for _, partition := range member.partitions {
		commit, hasCommit := s.commits[partition]
		overdue := hasCommit && isShortOf(commit, overdueEnds[partition]) && !member.waiting[partition].paused
		if overdue {
			member.hasOverdue = true
		}
		previous, known := h.commits[partition]
		if !known || commit <= previous {
			continue
		}
		period.committed = append(period.committed, committedRecords{partition: partition, count: float64(commit - previous)})
		if overdue {
			behind = true
			recordWait = max(recordWait, h.recordWait(partition, commit))
		}
	}
	if len(period.committed) == 0 {
		if !member.hasOverdue {
			member.behind = false
		}
		return
	}
	if member.startedAtCommit {
		member.addPeriod(period, behind)
	}
	member.periodStart = s.at
	member.startedAtCommit = true
	member.behind = behind
	member.recordWait = recordWait
}

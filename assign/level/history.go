package level

import (
	"slices"
	"time"

	"example.com/kmon/internal/side"
)

const (
	// rateWindow is the time over which a log's growth and a member's throughput
	// are measured.
	rateWindow = 30 * time.Second
	// overdueAfter is how long a record may wait before it is overdue. A member that
	// commits and still leaves overdue records is behind.
	overdueAfter = 10 * time.Second
	// busyWindow is how much of a member's time spent behind is used to measure its speed.
	busyWindow = 45 * time.Second
	// forgetAfter is how long evidence about a member is kept. It lets a member that
	// was slow for a while count as normal again.
	forgetAfter = 5 * time.Minute
)

// A history keeps what the leader needs from past samples to estimate the group's
// load. The zero value has no samples. It does no I/O and reads no clock.
type history struct {
	// logEnds is oldest first, and reaches back just far enough to cover rateWindow.
	logEnds []logEndsAt

	// These are as of the last sample that was not taken during a rebalance.
	joined  *joinedGroup
	commits offsets
	members map[memberKey]*memberHistory
	// firstEnds has, for each partition that has no commit, where its log ended when
	// it was first sampled.
	firstEnds offsets

	costs recordCosts            // as last fitted
	pins  map[side.Partition]pin // of outliers that have moved; may be nil
}

// logEndsAt is the log ends of one sample.
type logEndsAt struct {
	at      time.Time
	offsets offsets
}

// now returns the time of the last sample, of which there must be one.
func (h *history) now() time.Time { return h.logEnds[len(h.logEnds)-1].at }

// add records a sample. After a long gap in the samples, it keeps only the pins.
func (h *history) add(s sample) {
	if len(h.logEnds) > 0 && s.at.Sub(h.now()) > staleAfter {
		*h = history{pins: h.pins}
	}
	h.logEnds = append(h.logEnds, logEndsAt{at: s.at, offsets: s.ends})
	for len(h.logEnds) > 1 && s.at.Sub(h.logEnds[1].at) >= rateWindow {
		h.logEnds = slices.Delete(h.logEnds, 0, 1)
	}
	if s.owners == nil {
		return
	}

	owned := make([][]side.Partition, len(s.joined.keys))
	for p, partition := range s.joined.allPartitions() {
		owner := s.owners[p]
		owned[owner] = append(owned[owner], partition)
	}
	members := make(map[memberKey]*memberHistory, len(owned))
	for number, key := range s.joined.keys {
		member := h.members[key]
		if member == nil {
			member = &memberHistory{periodStart: s.at}
		}
		h.updateMember(member, number, owned[number], s)
		members[key] = member
	}
	h.members = members
	h.commits = s.commits
	h.joined = s.joined
	h.updateFirstEnds(s)
}

func (h *history) updateFirstEnds(s sample) {
	firstEnds := offsets{}
	for partition, end := range s.ends {
		if _, hasCommit := s.commits[partition]; hasCommit {
			continue
		}
		if earlier, known := h.firstEnds[partition]; known {
			end = earlier
		}
		firstEnds[partition] = end
	}
	h.firstEnds = firstEnds
}

// overdueEnds returns the log ends of about overdueAfter ago, below which records
// are overdue. It returns nil if no sample is that old.
func (h *history) overdueEnds() offsets {
	// overdueAfter is a multiple of the interval. Without half an interval of slack,
	// jitter would decide which of two samples is used.
	const minAge = overdueAfter - sampleInterval/2
	for _, past := range slices.Backward(h.logEnds) {
		if h.now().Sub(past.at) >= minAge {
			return past.offsets
		}
	}
	return nil
}

// recordWait returns a lower bound on how long the record at a commit has waited.
func (h *history) recordWait(partition side.Partition, commit int64) time.Duration {
	for _, past := range h.logEnds {
		if isShortOf(commit, past.offsets[partition]) {
			return h.now().Sub(past.at)
		}
	}
	return 0
}

// isShortOf reports whether records lie between a commit and a log end. One offset
// does not count, because a commit can stay just before a transaction's marker.
func isShortOf(commit, end int64) bool { return commit+1 < end }

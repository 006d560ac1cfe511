package level

import (
	"slices"
	"time"

	"example.com/kmon/internal/side"
)

const (
	// rateWindow is the time over which a log's growth is measured.
	rateWindow = 30 * time.Second
	// overdueAfter is how long a record has waited before its reader is behind.
	overdueAfter = 10 * time.Second
	// busyWindow is how much of a member's time spent behind gives its speed.
	busyWindow = 45 * time.Second
	// forgetAfter lets a member live down a slow spell.
	forgetAfter = 5 * time.Minute
)

// A history turns samples into a load. It does no I/O and reads no clock.
type history struct {
	ends    []datedEnds // oldest first, covering rateWindow
	commits offsets     // as of the last sample with owners
	roster  *roster     // likewise
	members map[memberKey]*track
	// firstEnds has where each log without a commit ended when it was first seen.
	firstEnds offsets
	costs     costs
	rests     map[side.Partition]rest
}

type datedEnds struct {
	at   time.Time
	ends offsets
}

// A track follows one member's commits.
type track struct {
	partitions []side.Partition
	since      time.Time     // when its commits last moved, or it was first seen with these partitions
	anchored   bool          // since is a commit, so a span can start there
	behind     bool          // as of its last commit
	waiting    bool          // it has overdue records now
	busy       spans         // the last busyWindow spent behind
	recent     spans         // the last rateWindow, behind or not
	waited     time.Duration // how long its records had waited, as of its last commit
	commitGap  time.Duration // the longest between its commits, unless it had stalled
	standing   map[side.Partition]standstill

	// These are of the member's present process.
	id     string
	silent bool   // it joined without a report, and has left no note
	pauses pauses // as of its last join
	polls  pollEvidence
}

// A span is what a member committed between two samples in which its commits moved.
type span struct {
	end     time.Time
	length  time.Duration
	records []progress
}

type progress struct {
	partition side.Partition
	count     float64
}

type spans []span

func (ss spans) length() (total time.Duration) {
	for _, s := range ss {
		total += s.length
	}
	return total
}

// with appends a span, and drops the oldest ones that window does not need.
func (ss spans) with(s span, window time.Duration) spans {
	for ss = append(ss, s); ss[1:].length() >= window; {
		ss = slices.Delete(ss, 0, 1)
	}
	return ss
}

func (h *history) now() time.Time { return h.ends[len(h.ends)-1].at }

func (h *history) add(s sample) {
	if len(h.ends) > 0 && s.at.Sub(h.now()) > staleAfter {
		*h = history{rests: h.rests}
	}
	h.ends = append(h.ends, datedEnds{s.at, s.ends})
	for len(h.ends) > 1 && s.at.Sub(h.ends[1].at) >= rateWindow {
		h.ends = slices.Delete(h.ends, 0, 1)
	}
	if s.owners == nil {
		return
	}

	held := make([][]side.Partition, len(s.roster.keys))
	for p, name := range s.roster.partitions() {
		held[s.owners[p]] = append(held[s.owners[p]], name)
	}
	members := make(map[memberKey]*track, len(held))
	for m, key := range s.roster.keys {
		t := h.members[key]
		if t == nil {
			t = &track{since: s.at}
		}
		h.followMember(t, m, held[m], s)
		members[key] = t
	}
	h.members = members
	h.commits = s.commits
	h.roster = s.roster
	h.followUncommitted(s)
}

func (h *history) followMember(t *track, member int, partitions []side.Partition, s sample) {
	if id := s.ids[s.roster.keys[member]]; id != t.id {
		t.id = id
		t.polls = pollEvidence{}
		t.waited = 0
		t.standing = nil
	}
	joined := s.roster.reportOf(member, t.id)
	t.pauses = joined.pauses

	moved := !slices.Equal(t.partitions, partitions)
	if moved {
		t.reassign(partitions, s.at)
	}
	var (
		latest       *note
		pausedAtJoin pauses
	)
	if n, noted := s.notes[t.id]; noted {
		t.polls.takeNote(n, t.waited, s.at)
		if !moved { // or its bits may be for other partitions
			latest = &n
		}
	}
	// Run may have begun after the join.
	t.silent = !joined.given() && t.polls.notedAt.IsZero()
	if s.roster != h.roster { // later on, the member may have resumed them
		pausedAtJoin = joined.pauses
	}
	h.followStandstills(t, s, latest, pausedAtJoin)

	t.forgetOldSpans(s.at)
	if !moved { // or some of the progress was another member's
		h.followCommits(t, s)
	}
}

func (h *history) followUncommitted(s sample) {
	first := offsets{}
	for name, end := range s.ends {
		if _, committed := s.commits[name]; committed {
			continue
		}
		if earlier, known := h.firstEnds[name]; known {
			end = earlier
		}
		first[name] = end
	}
	h.firstEnds = first
}

// due returns the log ends of at least overdueAfter ago, or nil if none are that old.
func (h *history) due() offsets {
	for _, past := range slices.Backward(h.ends) {
		// Half an interval of slack, or jitter would decide between two samples.
		if h.now().Sub(past.at) >= overdueAfter-sampleInterval/2 {
			return past.ends
		}
	}
	return nil
}

// isShortOf allows for a commit that stays one short of a transaction's marker.
func isShortOf(commit, end int64) bool { return commit+1 < end }

// isMeasured reports whether the member has been behind for long enough to show its speed.
func (t *track) isMeasured() bool { return t.busy.length() >= leastEvidence }

func (t *track) reassign(partitions []side.Partition, now time.Time) {
	t.partitions = partitions
	t.since = now
	t.anchored = false
	t.waited = 0
	t.behind = t.behind && len(partitions) > 0
}

func (t *track) forgetOldSpans(now time.Time) {
	t.busy = slices.DeleteFunc(t.busy, func(old span) bool { return now.Sub(old.end) > forgetAfter })
	t.recent = slices.DeleteFunc(t.recent, func(old span) bool { return now.Sub(old.end) > rateWindow })
}

// followCommits judges a member only by commits that have just moved. Any others
// may merely be waiting for the next commit interval.
func (h *history) followCommits(t *track, s sample) {
	var waited time.Duration
	due := h.due()
	done := span{end: s.at, length: s.at.Sub(t.since)}
	behind := false
	t.waiting = false
	for _, name := range t.partitions {
		commit, committed := s.commits[name]
		overdue := committed && isShortOf(commit, due[name]) && !t.standing[name].paused
		t.waiting = t.waiting || overdue
		if previous, known := h.commits[name]; known && commit > previous {
			done.records = append(done.records, progress{name, float64(commit - previous)})
			behind = behind || overdue
			if overdue {
				waited = max(waited, h.waitAt(name, commit))
			}
		}
	}
	if len(done.records) == 0 {
		t.behind = t.behind && t.waiting
		return
	}
	if t.anchored {
		if done.length <= stalledAfter {
			t.commitGap = max(t.commitGap, done.length)
		}
		t.recent = t.recent.with(done, rateWindow)
		// In a short span, an overdue record has been waiting all along.
		if behind && (t.behind || done.length < overdueAfter) {
			t.busy = t.busy.with(done, busyWindow)
		}
	}
	t.since = s.at
	t.anchored = true
	t.behind = behind
	t.waited = waited
}

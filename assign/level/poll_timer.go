package level

import (
	"maps"
	"math/bits"
	"slices"
	"time"

	"example.com/kmon/internal/side"
)

const (
	// pollWindow is how long a poll still counts after it has ended.
	pollWindow = 30 * time.Second
	// maxExpectedPoll keeps the estimate for a huge poll from overflowing.
	maxExpectedPoll = time.Hour

	// A member is busy if records waited in its fetch buffer in at least
	// busySnapshots of the last recentSnapshots.
	busySnapshots   = 8
	recentSnapshots = 10
)

// A clientSnapshot is what a client knows about its own progress at one time.
type clientSnapshot struct {
	at time.Time
	// uncommitted has the position of each partition that was polled past its commit.
	uncommitted offsets
	commits     offsets
	hasBuffered bool // fetched records are waiting to be polled
}

// position returns the offset up to which a partition has been polled.
func (s clientSnapshot) position(partition side.Partition) (offset int64, known bool) {
	if polled, found := s.uncommitted[partition]; found {
		return polled, true
	}
	offset, known = s.commits[partition]
	return offset, known
}

// positions returns the position of every partition that has one.
func (s clientSnapshot) positions() offsets {
	all := make(offsets, len(s.commits))
	maps.Copy(all, s.commits)
	maps.Copy(all, s.uncommitted)
	return all
}

// polledSince returns how many records were polled since an earlier snapshot, and
// whether any were. The count is 0 if a partition without a commit was polled for
// the first time, since nothing says at which offset that poll began.
func (s clientSnapshot) polledSince(earlier clientSnapshot) (records int64, polled bool) {
	for partition, position := range s.positions() {
		from, known := earlier.position(partition)
		if !known {
			from, known = s.commits[partition]
		}
		if !known {
			return 0, true
		}
		records += max(position-from, 0)
	}
	return records, records > 0
}

// A poll is the time that the application spends on the records of one poll.
type poll struct {
	start   time.Time
	end     time.Time // zero while it is in progress
	records int64     // 0 if the number is unknown
}

// A pollTimer works out from snapshots how long a member's polls take. All polls
// between two snapshots count as one. It does no I/O and reads no clock.
type pollTimer struct {
	last clientSnapshot // zero before the first
	// bufferedBits has hasBuffered of each recent snapshot, the last in the lowest bit.
	bufferedBits uint16
	current      poll   // zero while the member is waiting for records
	finished     []poll // those that ended within pollWindow
}

func (t *pollTimer) add(s clientSnapshot) {
	const recentMask = 1<<recentSnapshots - 1
	t.bufferedBits = (t.bufferedBits << 1) & recentMask
	if s.hasBuffered {
		t.bufferedBits |= 1
	}

	records, polled := s.polledSince(t.last)
	switch {
	case polled:
		t.finishCurrent(s.at)
		t.current = poll{start: s.at, records: records}
	case !s.hasBuffered && len(s.uncommitted) == 0:
		// All is committed and nothing is buffered, so the member is waiting for records.
		t.finishCurrent(s.at)
	case !t.inPoll():
		t.current = poll{start: s.at}
	}
	t.finished = slices.DeleteFunc(t.finished, func(p poll) bool { return s.at.Sub(p.end) > pollWindow })
	t.last = s
}

func (t *pollTimer) inPoll() bool { return !t.current.start.IsZero() }

func (t *pollTimer) finishCurrent(now time.Time) {
	if t.inPoll() {
		t.current.end = now
		t.finished = append(t.finished, t.current)
	}
	t.current = poll{}
}

func (t *pollTimer) isBusy() bool { return bits.OnesCount16(t.bufferedBits) >= busySnapshots }

// longest returns the duration of the longest recent poll. The current poll counts
// with the time that its records are expected to take, so that a huge one shows as
// soon as it begins.
func (t *pollTimer) longest() time.Duration {
	var longest time.Duration
	if t.inPoll() {
		longest = t.last.at.Sub(t.current.start)
	}
	// These sum up the finished polls whose number of records is known.
	var (
		spent   time.Duration
		records int64
	)
	for _, p := range t.finished {
		duration := p.end.Sub(p.start)
		longest = max(longest, duration)
		if p.records > 0 {
			spent += duration
			records += p.records
		}
	}
	currentSizeUnknown := t.inPoll() && t.current.records == 0
	if records == 0 || currentSizeUnknown {
		return max(longest, pollWindow) // Nothing shows that the current poll is short.
	}
	expectedSeconds := spent.Seconds() * float64(t.current.records) / float64(records)
	expectedSeconds = min(expectedSeconds, maxExpectedPoll.Seconds())
	return max(longest, time.Duration(expectedSeconds*float64(time.Second)))
}

package level

import (
	"maps"
	"math/bits"
	"slices"
	"time"

	"example.com/kmon/internal/side"
)

const (
	// pollWindow is how long a poll counts after its end.
	pollWindow = 30 * time.Second
	// A member is busy if records waited in its buffer at busyLooks of the last recentLooks.
	busyLooks, recentLooks = 8, 10
)

// A look is what a client knows of its own progress at one time.
type look struct {
	at       time.Time
	polled   offsets // how far each partition was polled, if that is past its commit
	commits  offsets
	buffered bool
}

// A pollTimer tells from looks how long a member's polls take. Polls that fall
// between two looks count as one. It does no I/O and reads no clock.
type pollTimer struct {
	last     look
	buffered uint16 // a bit for each of the recent looks, the last one lowest
	current  poll   // the last that was seen to begin
	finished []poll // those that ended within pollWindow
}

type poll struct {
	start, end time.Time
	records    int64 // 0 if that is unknown
}

func (t *pollTimer) add(l look) {
	t.buffered = t.buffered << 1 & (1<<recentLooks - 1)
	if l.buffered {
		t.buffered |= 1
	}
	if records, polled := l.polledSince(t.last); polled {
		t.finish(l.at)
		t.current = poll{start: l.at, records: records}
	} else if !l.buffered && len(l.polled) == 0 {
		// With all committed and nothing to take, the member waits in its next poll.
		t.finish(l.at)
	} else if t.current.start.IsZero() {
		t.current = poll{start: l.at}
	}
	t.finished = slices.DeleteFunc(t.finished, func(p poll) bool { return l.at.Sub(p.end) > pollWindow })
	t.last = l
}

func (t *pollTimer) finish(now time.Time) {
	if !t.current.start.IsZero() {
		t.current.end = now
		t.finished = append(t.finished, t.current)
	}
	t.current = poll{}
}

// polledSince counts the records polled between two looks. The count is 0 if a
// partition without a commit was polled for the first time, since nothing says
// where that began.
func (l look) polledSince(before look) (records int64, polled bool) {
	for name, position := range l.positions() {
		from, known := before.position(name)
		if !known {
			from, known = l.commits[name]
		}
		if !known {
			return 0, true
		}
		records += max(position-from, 0)
	}
	return records, records > 0
}

func (l look) position(name side.Partition) (offset int64, known bool) {
	offset, known = l.polled[name]
	if known {
		return offset, true
	}
	offset, known = l.commits[name]
	return offset, known
}

func (l look) positions() offsets {
	all := make(offsets, len(l.commits))
	maps.Copy(all, l.commits)
	maps.Copy(all, l.polled)
	return all
}

func (t *pollTimer) busy() bool { return bits.OnesCount16(t.buffered) >= busyLooks }

// longest returns the longest of the recent polls. The one in hand counts with
// the time that its records will take, so a huge one shows as soon as it begins.
func (t *pollTimer) longest() time.Duration {
	var (
		longest = t.last.at.Sub(t.current.start)
		spent   time.Duration
		records int64
	)
	if t.current.start.IsZero() {
		longest = 0
	}
	for _, p := range t.finished {
		longest = max(longest, p.end.Sub(p.start))
		if p.records > 0 {
			spent += p.end.Sub(p.start)
			records += p.records
		}
	}
	if records == 0 || t.current.records == 0 && !t.current.start.IsZero() {
		return max(longest, pollWindow) // nothing shows that the poll in hand is short
	}
	expected := spent.Seconds() * float64(t.current.records) / float64(records)
	return max(longest, time.Duration(min(expected, time.Hour.Seconds())*float64(time.Second)))
}

package estimate

import (
	"encoding/binary"
	"iter"
	"time"

	"example.com/kmon/internal/timing"
)

const (
	// MaxEnds is how many values of the log end a Timeline remembers, unless it is kept for a limit.
	MaxEnds = 32
	// For a limit, it has room for one value in each limitStep, up to maxEndsForLimit. Thinning
	// then leaves no gap over two steps, which is about a Watcher's default interval.
	limitStep       = 8 * time.Second
	maxEndsForLimit = 1024
	// smallPackedBytes is enough for MaxEnds values.
	smallPackedBytes = 512
)

// A Timeline remembers when a log's end offset had which value, and so bounds when
// each record was written. Unlike a record's timestamp, that does not depend on
// the producer's clock.
type Timeline struct {
	// packed holds observedEnds by rising offset. Each is three
	// varints of differences from the value before. That takes a third of the memory
	// of plain structs, in what is the largest part of a lagging partition's state.
	packed []byte
}

// An observedEnd is one value of the log end, with the first and the last time at
// which it was read, in Unix milliseconds.
type observedEnd struct {
	offset    int64
	firstSeen int64
	lastSeen  int64
}

// Observe takes the log end at a time. It forgets what is only needed for offsets
// before oldestNeeded.
func (t *Timeline) Observe(end int64, at time.Time, oldestNeeded int64) {
	var room [MaxEnds]observedEnd
	t.observe(room[:], end, at, oldestNeeded)
}

// ObserveForLimit is like Observe, but remembers enough to tell promptly when any record has
// waited for longer than limit. It takes more memory only while a backlog is minutes old.
func (t *Timeline) ObserveForLimit(end int64, at time.Time, oldestNeeded int64, limit time.Duration) {
	if steps := int(min(t.span(at), limit) / limitStep); steps > MaxEnds {
		t.observeWithRoomFor(min(steps, maxEndsForLimit), end, at, oldestNeeded)
		return
	}
	t.Observe(end, at, oldestNeeded)
}

// observeWithRoomFor is a function of its own, so that only its callers need so large a stack.
func (t *Timeline) observeWithRoomFor(count int, end int64, at time.Time, oldestNeeded int64) {
	var room [maxEndsForLimit]observedEnd
	t.observe(room[:count], end, at, oldestNeeded)
}

// span returns how far back the Timeline reaches.
func (t *Timeline) span(now time.Time) time.Duration {
	for first := range t.unpack() {
		return now.Sub(time.UnixMilli(first.lastSeen))
	}
	return 0
}

// observe works in room, and adds to the number of values only while they are fewer than its length.
func (t *Timeline) observe(room []observedEnd, end int64, at time.Time, oldestNeeded int64) {
	ends := room[:0]
	for e := range t.unpack() {
		if e.offset <= end { // an unclean leader election can truncate a log
			ends = append(ends, e)
		}
	}

	millis := at.UnixMilli()
	if last := len(ends) - 1; last >= 0 && ends[last].offset == end {
		ends[last].lastSeen = max(ends[last].lastSeen, millis)
	} else {
		if len(ends) >= len(room) {
			// The first two stay, since they bound the oldest record, whose wait matters most.
			thinned := timing.DropLeastUseful(ends[1:], millisBetween)
			ends = ends[:1+len(thinned)]
		}
		ends = append(ends, observedEnd{offset: end, firstSeen: millis, lastSeen: millis})
	}

	for len(ends) > 1 && ends[1].offset <= oldestNeeded {
		ends = ends[1:]
	}
	t.pack(ends)
}

func millisBetween(earlier, later observedEnd) int64 { return later.firstSeen - earlier.lastSeen }

// Window returns the time within which the record at an offset was written.
func (t *Timeline) Window(offset int64) Window {
	var w Window
	for e := range t.unpack() {
		if e.offset > offset {
			w.after = e
			w.hasAfter = true
			break
		}
		w.before = e
		w.hasBefore = true
	}
	return w
}

// WrittenAt estimates when the record at an offset was written. It returns the
// record's timestamp, moved into the offset's [Window] if it lies outside. If the
// timestamp is zero, it assumes that records came at an even rate in that window.
//
// The result is zero if the offset does not exist yet, or if it is older than the
// Timeline and the timestamp is zero.
func (t *Timeline) WrittenAt(offset int64, timestamp time.Time) time.Time {
	w := t.Window(offset)
	if !w.hasAfter {
		return time.Time{}
	}
	var millis int64
	switch {
	case !timestamp.IsZero():
		millis = min(timestamp.UnixMilli(), w.after.firstSeen)
	case w.hasBefore:
		share := float64(offset-w.before.offset) / float64(w.after.offset-w.before.offset)
		millis = w.before.lastSeen + int64(share*float64(w.after.firstSeen-w.before.lastSeen))
	default:
		return time.Time{}
	}
	if w.hasBefore {
		millis = max(millis, w.before.lastSeen)
	}
	return time.UnixMilli(millis)
}

// HeapBytes returns the memory that t holds beyond its own size.
func (t *Timeline) HeapBytes() int { return cap(t.packed) }

func (t *Timeline) unpack() iter.Seq[observedEnd] {
	return func(yield func(observedEnd) bool) {
		rest := t.packed
		nextDifference := func() int64 {
			difference, size := binary.Varint(rest)
			rest = rest[size:]
			return difference
		}
		var e observedEnd
		for len(rest) > 0 {
			e.offset += nextDifference()
			e.firstSeen = e.lastSeen + nextDifference()
			e.lastSeen = e.firstSeen + nextDifference()
			if !yield(e) {
				return
			}
		}
	}
}

func (t *Timeline) pack(ends []observedEnd) {
	scratch := make([]byte, 0, smallPackedBytes) // stays on the stack
	wasLarge := cap(t.packed) > smallPackedBytes
	if wasLarge {
		scratch = t.packed[:0]
	}
	var previous observedEnd
	for _, e := range ends {
		scratch = binary.AppendVarint(scratch, e.offset-previous.offset)
		scratch = binary.AppendVarint(scratch, e.firstSeen-previous.lastSeen)
		scratch = binary.AppendVarint(scratch, e.lastSeen-e.firstSeen)
		previous = e
	}
	hasShrunk := wasLarge && len(scratch) < cap(t.packed)/2
	if len(scratch) > cap(t.packed) || hasShrunk {
		t.packed = nil // append would otherwise double the capacity, or keep it
	}
	t.packed = append(t.packed[:0], scratch...)
}

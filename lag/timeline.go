package lag

import (
	"encoding/binary"
	"iter"
	"slices"
	"time"
)

const maxSightings = 32

// A timeline remembers when a log's end stood where, and so bounds when each
// record was written. Unlike timestamps, it needs no trust in a producer's clock.
type timeline struct {
	// packed holds sightings by rising end, each as its differences from the one
	// before. That takes a third of the room, in a lagging partition's largest part.
	packed []byte
}

// A sighting is a stretch of time, in Unix milliseconds, in which the end stood still.
type sighting struct {
	end         int64
	first, last int64
}

func (t *timeline) sightings() iter.Seq[sighting] {
	return func(yield func(sighting) bool) {
		rest := t.packed
		next := func() int64 {
			difference, n := binary.Varint(rest)
			rest = rest[n:]
			return difference
		}
		for s := (sighting{}); len(rest) > 0; {
			s.end += next()
			s.first = s.last + next()
			s.last = s.first + next()
			if !yield(s) {
				return
			}
		}
	}
}

func (t *timeline) pack(sightings []sighting) {
	packed := make([]byte, 0, 512)
	before := sighting{}
	for _, s := range sightings {
		packed = binary.AppendVarint(packed, s.end-before.end)
		packed = binary.AppendVarint(packed, s.first-before.last)
		packed = binary.AppendVarint(packed, s.last-s.first)
		before = s
	}
	if len(packed) > cap(t.packed) {
		t.packed = nil // or append would double it
	}
	t.packed = append(t.packed[:0], packed...)
}

// see notes the end at a time, and forgets what only offsets before from need.
func (t *timeline) see(end int64, at time.Time, from int64) {
	all := make([]sighting, 0, maxSightings)
	millis := at.UnixMilli()
	for s := range t.sightings() {
		if s.end <= end { // a log can shrink, when an unclean election cuts it
			all = append(all, s)
		}
	}
	if n := len(all); n > 0 && all[n-1].end == end {
		all[n-1].last = max(all[n-1].last, millis)
	} else {
		if n == maxSightings {
			all = thin(all)
		}
		all = append(all, sighting{end, millis, millis})
	}
	for len(all) > 1 && all[1].end <= from {
		all = all[1:]
	}
	t.pack(all)
}

// thin drops the sighting that leaves the shortest gap.
func thin(all []sighting) []sighting {
	gap := func(i int) int64 { return all[i+1].first - all[i-1].last }
	least := 1
	for i := 2; i < len(all)-1; i++ {
		if gap(i) < gap(least) {
			least = i
		}
	}
	return slices.Delete(all, least, least+1)
}

// A bracket is the last sighting at which an offset did not exist yet, and the
// first at which it did.
type bracket struct {
	prior, next       sighting
	hasPrior, hasNext bool
}

func (t *timeline) around(offset int64) (b bracket) {
	for s := range t.sightings() {
		if s.end > offset {
			b.next = s
			b.hasNext = true
			break
		}
		b.prior = s
		b.hasPrior = true
	}
	return b
}

// within reports whether the offset is known to have been written in a span no longer than d.
func (b bracket) within(d time.Duration) bool {
	return b.hasPrior && b.hasNext && b.next.first-b.prior.last <= d.Milliseconds()
}

// written estimates when the offset was written. The record's timestamp, if it is
// not zero, is believed as far as the sightings allow. The result is zero if the
// offset is older than they are and has no timestamp, or does not exist yet.
func (t *timeline) written(offset int64, timestamp time.Time) time.Time {
	b := t.around(offset)
	if !b.hasNext || !b.hasPrior && timestamp.IsZero() {
		return time.Time{}
	}
	millis := min(timestamp.UnixMilli(), b.next.first)
	if b.hasPrior {
		if timestamp.IsZero() {
			share := float64(offset-b.prior.end) / float64(b.next.end-b.prior.end)
			millis = b.prior.last + int64(share*float64(b.next.first-b.prior.last))
		}
		millis = max(millis, b.prior.last)
	}
	return time.UnixMilli(millis)
}

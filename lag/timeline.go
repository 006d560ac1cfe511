package lag

import (
	"slices"
	"time"
)

// maxSightings keeps a timeline at 768 bytes.
const maxSightings = 32

// A timeline remembers when a log's end stood where, and so bounds when each
// record was written. Unlike timestamps, it needs no trust in a producer's clock.
type timeline struct {
	sightings []sighting // by rising end
}

// A sighting is a stretch of time, in Unix milliseconds, in which the end stood still.
type sighting struct {
	end         int64
	first, last int64
}

// see notes the end at a time, and forgets what only offsets before from need.
func (t *timeline) see(end int64, at time.Time, from int64) {
	millis := at.UnixMilli()
	// A log can shrink, when an unclean election cuts it.
	for len(t.sightings) > 0 && t.sightings[len(t.sightings)-1].end > end {
		t.sightings = t.sightings[:len(t.sightings)-1]
	}
	if n := len(t.sightings); n > 0 && t.sightings[n-1].end == end {
		t.sightings[n-1].last = max(t.sightings[n-1].last, millis)
	} else {
		if n == maxSightings {
			t.thin()
		}
		t.sightings = append(t.sightings, sighting{end, millis, millis})
	}
	if i := t.after(from); i > 1 {
		t.sightings = slices.Delete(t.sightings, 0, i-1)
	}
}

// thin drops the sighting that leaves the shortest gap.
func (t *timeline) thin() {
	gap := func(i int) int64 { return t.sightings[i+1].first - t.sightings[i-1].last }
	least := 1
	for i := 2; i < len(t.sightings)-1; i++ {
		if gap(i) < gap(least) {
			least = i
		}
	}
	t.sightings = slices.Delete(t.sightings, least, least+1)
}

// after returns the index of the first sighting at which the offset existed.
func (t *timeline) after(offset int64) int {
	if i := slices.IndexFunc(t.sightings, func(s sighting) bool { return s.end > offset }); i >= 0 {
		return i
	}
	return len(t.sightings)
}

// bounds reports whether the offset is known to have been written within a span
// no longer than within.
func (t *timeline) bounds(offset int64, within time.Duration) bool {
	i := t.after(offset)
	return i > 0 && i < len(t.sightings) && t.sightings[i].first-t.sightings[i-1].last <= within.Milliseconds()
}

// written estimates when the offset was written. The record's timestamp, if it is
// not zero, is believed as far as the sightings allow. The result is zero if the
// offset is older than they are and has no timestamp, or does not exist yet.
func (t *timeline) written(offset int64, timestamp time.Time) time.Time {
	i := t.after(offset)
	if i == len(t.sightings) || i == 0 && timestamp.IsZero() {
		return time.Time{}
	}
	next := t.sightings[i]
	millis := min(timestamp.UnixMilli(), next.first)
	if i > 0 {
		prior := t.sightings[i-1]
		if timestamp.IsZero() {
			share := float64(offset-prior.end) / float64(next.end-prior.end)
			millis = prior.last + int64(share*float64(next.first-prior.last))
		}
		millis = max(millis, prior.last)
	}
	return time.UnixMilli(millis)
}

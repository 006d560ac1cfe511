package fetcher

import (
	"slices"
	"time"

	"example.com/kmon/hooks/internal/topology"
	"example.com/kmon/internal/bridge/position"
	"example.com/kmon/internal/timing"
	"example.com/kmon/internal/wire"
)

const (
	maxStamps = 32
	// stampResolution is in milliseconds. Stamps that lie closer together add nothing.
	stampResolution = 1000
)

// timestamps remembers when the fetched but uncommitted records of a partition were written.
// The answer that had the oldest of them is usually not the last one.
type timestamps struct {
	stamps []stamp // at most maxStamps, by rising offset
}

type stamp struct {
	wire.Mark
	// from is at most Offset. The offsets between the two hold no record, but perhaps markers.
	from int64
}

// add takes the records of an answer to a Fetch from an offset.
func (t *timestamps) add(from int64, answer *wire.Stamps) {
	if len(answer.Marks) == 0 {
		return
	}
	// After a seek, the records come again.
	for len(t.stamps) > 0 && t.last().Offset >= from {
		t.stamps = t.stamps[:len(t.stamps)-1]
	}
	first := stamp{Mark: wire.Mark{Offset: max(from, answer.Marks[0].Offset), Millis: answer.MillisAt(from)}, from: from}
	if len(t.stamps) > 0 {
		first.from = t.last().Offset + 1
	}
	t.append(first)
	for _, mark := range answer.Marks {
		t.append(stamp{Mark: mark, from: mark.Offset})
	}
	t.append(stamp{Mark: answer.Last, from: answer.Last.Offset})
}

func (t *timestamps) last() *stamp { return &t.stamps[len(t.stamps)-1] }

func (t *timestamps) append(s stamp) {
	count := len(t.stamps)
	switch {
	case count > 0 && s.Offset <= t.last().Offset:
	case count > 1 && s.Millis-t.stamps[count-2].Millis < stampResolution:
		*t.last() = s
	case count == maxStamps:
		t.stamps = timing.DropLeastUseful(t.stamps, millisBetween)
		t.stamps = append(t.stamps, s)
	default:
		t.stamps = append(t.stamps, s)
	}
}

func millisBetween(earlier, later stamp) int64 { return later.Millis - earlier.Millis }

// forgetBefore drops what is needed only for lower offsets.
func (t *timestamps) forgetBefore(offset int64) {
	first, next := t.find(offset)
	if next == len(t.stamps) {
		t.stamps = t.stamps[:0]
		return
	}
	if first.Offset < t.stamps[next].Offset {
		// The estimate is kept, so that it does not get worse while the record waits.
		next--
		t.stamps[next] = stamp{Mark: first, from: first.Offset}
	}
	t.stamps = slices.Delete(t.stamps, 0, next)
}

// find estimates the first record from an offset on, and returns the index of the first stamp
// that is not before it. If there is no such stamp, the record has no timestamp.
func (t *timestamps) find(offset int64) (record wire.Mark, next int) {
	next = slices.IndexFunc(t.stamps, func(s stamp) bool { return s.Offset >= offset })
	if next < 0 {
		return wire.Mark{Offset: offset}, len(t.stamps)
	}
	after := t.stamps[next]
	if next == 0 || offset >= after.from {
		return after.Mark, next
	}
	between := wire.Stamps{Marks: []wire.Mark{t.stamps[next-1].Mark}, Last: after.Mark}
	return wire.Mark{Offset: offset, Millis: between.MillisAt(offset)}, next
}

// keepTimestamps takes an answer with records, before the position moves past them.
func (p *partition) keepTimestamps(answer *wire.Stamps) {
	if p.timestamps == nil {
		p.timestamps = new(timestamps)
	}
	p.timestamps.forgetBefore(p.committedTo())
	p.timestamps.add(p.position, answer)
}

// committedTo returns the offset below which this client has nothing left to commit.
func (p *partition) committedTo() int64 {
	const noMark = 0
	return max(p.startedAt, p.finishedTo(noMark))
}

// uncommitted returns the oldest record that polls have returned and that is not committed, or
// nil. polled is as for [partition.floor].
func (p *partition) uncommitted(r *position.Reading, polled int64) *position.Record {
	if p.startedAt == position.Unknown || min(polled, r.Position) <= p.committedTo() {
		return nil
	}
	return new(p.recordAt(p.committedTo()))
}

// recordAt returns the first fetched record from an offset on.
func (p *partition) recordAt(offset int64) position.Record {
	if p.timestamps == nil {
		return position.Record{Offset: offset}
	}
	mark, _ := p.timestamps.find(offset)
	record := position.Record{Offset: mark.Offset}
	if mark.Millis > 0 {
		record.Written = time.UnixMilli(mark.Millis)
	}
	return record
}

// WrittenAt returns the timestamp of a fetched record. It is zero if that is not known.
func (f *Fetcher) WrittenAt(topic string, index int32, offset int64) time.Time {
	if !f.config.KeepsTimestamps {
		return time.Time{}
	}
	t := f.topology.Find(topology.Ref{Name: topic})
	if t == nil {
		return time.Time{}
	}
	p := f.find(t, index)
	if p == nil {
		return time.Time{}
	}
	return p.recordAt(offset).Written
}

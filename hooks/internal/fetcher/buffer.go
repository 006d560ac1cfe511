package fetcher

import (
	"cmp"
	"slices"
	"time"

	"example.com/kmon/hooks/internal/progress"
	"example.com/kmon/hooks/internal/topology"
)

// A Buffer is what only franz-go knows about a consumer, at one moment.
type Buffer struct {
	Records          int64    // fetched, and waiting for a poll
	PausedTopics     []string // sorted
	PausedPartitions topology.Assignment
	// Polled are a member's offsets after its last poll, and Marked those after its last
	// marks. Both leave out the offsets that are committed.
	Polled progress.Offsets
	Marked progress.Offsets
}

// Paused reports whether the application has paused the partition or its topic.
func (b *Buffer) Paused(t *topology.Topic, index int32) bool {
	_, wholeTopic := slices.BinarySearch(b.PausedTopics, t.Key)
	return wholeTopic || b.PausedPartitions.Has(topology.Ref{Name: t.Key}, index)
}

// CanFetch reports whether nothing known keeps franz-go from fetching the partition now.
func (f *Fetcher) CanFetch(t *topology.Topic, index int32, buffer *Buffer, now time.Time) bool {
	cause, _ := f.topology.PartitionCause(t, index, now)
	return cause == "" && !buffer.Paused(t, index) && f.config.MaxConcurrentFetches != 0
}

// BufferSampled notes how far the application has got into the buffered answers.
// The last Fetch's offset is only a lower bound on that, since the next Fetch
// waits until the broker's whole answer has been taken.
func (f *Fetcher) BufferSampled(buffer *Buffer, now time.Time) {
	if !f.config.InGroup {
		f.notePauses(buffer, now)
		f.estimateTaken(buffer, now)
		return
	}
	for t, index := range f.consumed() {
		p := f.findOrAdd(t, f.topics.GetOrAdd(t), index)
		if p != nil && p.undelivered > 0 {
			p.takenTo(buffer.Polled[t.Key][index].Offset)
		}
	}
}

func (f *Fetcher) notePauses(buffer *Buffer, now time.Time) {
	if len(buffer.PausedTopics) == 0 && len(buffer.PausedPartitions) == 0 {
		return
	}
	for t, index := range f.consumed() {
		if buffer.Paused(t, index) {
			f.find(t, index).pausedAt = now.UnixNano()
		}
	}
}

func (p *partition) takenTo(offset int64) {
	if offset <= p.arrivedTo { // a higher one is from before a reset
		p.taken = max(p.taken, offset)
	}
}

// estimateTaken is for a direct consumer, whose polled offsets franz-go does not
// tell. It hands answers out in the order in which they came, and says how many records remain.
func (f *Fetcher) estimateTaken(buffer *Buffer, now time.Time) {
	if buffer.Records == 0 {
		return
	}
	var buffered []*partition
	taken := -buffer.Records
	addsUp := true
	for t, index := range f.consumed() {
		p := f.find(t, index)
		if p.undelivered == 0 {
			continue
		}
		// The newest answer may not have reached the buffer yet.
		justArrived := now.Sub(p.arrivedAt) <= f.config.Period/4
		mayBeMissing := justArrived || p.rereads.undecodable()
		if mayBeMissing || !p.inSession() || buffer.Paused(t, index) {
			addsUp = false
		} else {
			buffered = append(buffered, p)
			taken += p.undelivered
		}
	}
	if taken < 0 {
		addsUp = false
	}
	slices.SortFunc(buffered, func(a, b *partition) int { return cmp.Compare(a.arrival, b.arrival) })
	for _, p := range buffered {
		if addsUp {
			// Answers that came together may be handed out in another order. The
			// next Fetch shows that, so an earlier estimate must not stand.
			p.taken = p.position
		}
		if taken >= p.undelivered {
			p.takenTo(p.arrivedTo)
		} else if taken > 0 {
			p.takenTo(p.position + taken)
		}
		taken -= p.undelivered
	}
}

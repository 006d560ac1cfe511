package fetcher

import (
	"time"

	"example.com/kmon/hooks/internal/progress"
	"example.com/kmon/hooks/internal/topology"
	"example.com/kmon/internal/bridge/position"
	"example.com/kmon/internal/wire"
)

// This file has what the membership tells the Fetcher, and what it asks.

// Assigned forgets a partition that the member has gained. Its state is dropped
// when it comes back rather than when it goes, because its last commit is then still to come.
func (f *Fetcher) Assigned(t *topology.Topic, index int32) {
	f.reassigned = true
	if earlier := f.find(t, index); earlier != nil {
		f.add(t, f.topics.Get(t), index).earlier = earlier.asEarlierOwnership()
	}
}

// partitionOf returns a nil partition for one that cannot be followed.
func (f *Fetcher) partitionOf(o wire.GroupOffset) (*topology.Topic, *partition) {
	t := f.topology.Lookup(o.Topic, o.TopicID)
	if t == nil {
		return nil, nil
	}
	return t, f.findOrAdd(t, f.topics.GetOrAdd(t), o.Partition)
}

// CommitSent moves the positions that no later Fetch may show, as before a revoke.
func (f *Fetcher) CommitSent(offsets []wire.GroupOffset) {
	for _, o := range offsets {
		_, p := f.partitionOf(o)
		if p == nil {
			continue
		}
		// An evicted member's commits are refused, and still show that it is at work.
		if p.progress.CommitSent(o.Offset) {
			f.progress.Progressed()
		}
		withinLastAnswer := p.position < o.Offset && o.Offset <= p.arrivedTo
		if withinLastAnswer && p.undelivered > 0 {
			p.undelivered = max(p.undelivered-(o.Offset-p.position), 0)
			p.position = o.Offset
		}
	}
}

// CommitAccepted takes the offsets of a commit that succeeded.
func (f *Fetcher) CommitAccepted(offsets []wire.GroupOffset) {
	for _, o := range offsets {
		t, p := f.partitionOf(o)
		if t != nil && f.hasListener() {
			f.listener.Committed(t.Key, o.Partition, o.Offset)
		}
		if p != nil && p.committed != o.Offset {
			p.committed = o.Offset
			p.commitKnown = true
			p.hasCommitted = true
			f.progress.Progressed()
		}
	}
}

// CommitFetched takes one partition of an OffsetFetch answer, and reports whether it was applied.
func (f *Fetcher) CommitFetched(o wire.GroupOffset) bool {
	t, p := f.partitionOf(o)
	if p == nil || o.Err != 0 {
		return false
	}
	p.committed = max(o.Offset, position.Unknown)
	p.commitKnown = true
	if p.broker == nil {
		p.epoch = o.Epoch
		p.doubtLostCommit()
		if f.hasListener() {
			f.listener.Gained(t.Key, o.Partition)
		}
	}
	return true
}

// HasPosition reports whether the partition's next offset is known.
func (f *Fetcher) HasPosition(t *topology.Topic, index int32) bool {
	p := f.find(t, index)
	return p != nil && p.position >= 0
}

// AskedFor reports whether a Fetch or a ListOffsets for the partition has been seen.
func (f *Fetcher) AskedFor(t *topology.Topic, index int32) bool {
	p := f.find(t, index)
	if p == nil {
		return false
	}
	return p.broker != nil || p.position >= 0 || p.errors.Active()
}

// FetchesSince reports whether the partition has been fetched after that time,
// or would be once the application has drained the buffer.
func (f *Fetcher) FetchesSince(t *topology.Topic, index int32, since time.Time) bool {
	p := f.find(t, index)
	if p == nil || !p.inSession() {
		return false
	}
	waitsForPoll := p.broker.hasBuffered && f.progress.Buffered() > 0
	return waitsForPoll || p.broker.askedAt.After(since)
}

// Progress returns the zero View for a partition that has no state.
func (f *Fetcher) Progress(t *topology.Topic, index int32) progress.View {
	p := f.find(t, index)
	if p == nil {
		return progress.View{}
	}
	return progress.View{Partition: &p.progress, Fetched: p.broker != nil, ArrivedTo: p.arrivedTo, Committed: p.committed}
}

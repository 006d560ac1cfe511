package fetcher

import (
	"cmp"
	"slices"
	"time"

	"example.com/kmon/hooks/internal/network"
	"example.com/kmon/hooks/internal/topology"
	"example.com/kmon/internal/bridge/position"
	"example.com/kmon/internal/timing"
)

// Readings describes each partition that the client consumes, in order, for
// package lag. Like Snapshot it changes nothing, and it also expects
// BufferSampled to have been called with the same buffer.
func (f *Fetcher) Readings(buffer *Buffer, now time.Time) []position.Reading {
	consumed := f.consumedInOrder()
	readings := make([]position.Reading, 0, len(consumed))
	for _, tp := range consumed {
		p := f.find(tp.Topic, tp.Index)
		if p == nil {
			continue
		}
		r := f.reading(tp, p, buffer, now)
		if f.config.InGroup || f.stillWanted(p, &r, now) || f.awaitsFirstFetch(tp, p, buffer) {
			readings = append(readings, r)
		}
	}
	return readings
}

func (f *Fetcher) consumedInOrder() []topology.TopicPartition {
	var all []topology.TopicPartition
	for t, index := range f.consumed() {
		all = append(all, topology.TopicPartition{Topic: t, Index: index})
	}
	slices.SortFunc(all, func(a, b topology.TopicPartition) int {
		if a.Topic == b.Topic {
			return cmp.Compare(a.Index, b.Index)
		}
		return cmp.Compare(a.Topic.Key, b.Topic.Key)
	})
	return all
}

func (f *Fetcher) reading(tp topology.TopicPartition, p *partition, buffer *Buffer, now time.Time) position.Reading {
	r := position.Reading{
		Topic:           tp.Topic.Key,
		TopicID:         tp.Topic.ID,
		Index:           tp.Index,
		Serial:          p.serial,
		Position:        p.nextOffset(),
		Committed:       p.committed,
		CommitKnown:     p.commitKnown,
		Start:           p.logStart,
		End:             p.readableEnd,
		At:              p.boundsAt,
		FetchedAt:       p.fetchedAt,
		Paused:          buffer.Paused(tp.Topic, tp.Index),
		Skipped:         p.skipped,
		Held:            position.Held(p.readableEnd, p.highWatermark),
		AtCommit:        p.origin != confirmed && p.committed >= 0 && p.nextOffset() == p.committed,
		StartedAtCommit: p.committed > 0 && p.committed == p.startedAt,
		Unstable:        p.broker == nil && f.group.OffsetsUnstable,
		FromFollower:    p.fromFollower() && p.readReplica != tp.Topic.Partitions[tp.Index].Leader,
		TooLarge:        p.broker != nil && now.Sub(p.broker.tooLargeAt) <= f.longestGap(),
		Reread:          f.rereadOf(p, now),
	}
	r.Finished = p.finishedTo(buffer.Marked[r.Topic][r.Index].Offset)
	polled := buffer.Polled[r.Topic][r.Index].Offset
	r.Floor = p.floor(&r, polled)
	if f.config.KeepsTimestamps {
		r.Uncommitted = p.uncommitted(&r, polled)
	}
	r.Written, r.OfEarlier = p.timestampAt(r.Position)
	r.ArrivedTo = r.Position
	if p.undelivered > 0 && !r.Paused && !p.rereads.failsAtPosition() {
		r.ArrivedTo = max(r.Position, p.arrivedTo)
	}

	var brokerFails bool
	if p.inSession() {
		b := p.broker
		overdue := b.inFlight > 0 && now.Sub(b.askedAt) > f.config.FetchMaxWait+time.Second
		brokerFails = overdue || b.failures.FailedWithin(timing.FailureTTL, now)
		r.Fetching = b.inFlight > 0 && !overdue
		r.Buffered = b.hasBuffered && buffer.Records > 0
	}
	cause, _ := f.topology.PartitionCause(tp.Topic, tp.Index, now)
	partitionFails := cause != "" || p.errors.FailedWithin(timing.FailureTTL, now)
	heldUpByNetwork := !r.Paused && !r.Buffered && f.network.Cause(now) != ""
	r.Failing = brokerFails || partitionFails || heldUpByNetwork
	r.KeepsFailing = r.Failing && f.partitionFailure(tp.Topic, tp.Index, now).cause != ""
	return r
}

// nextOffset returns the next offset that the application will be handed.
func (p *partition) nextOffset() int64 {
	next := p.position
	if next == position.Unknown {
		next = p.committed
	}
	if p.undelivered == 0 {
		return next
	}
	next = max(next, p.taken, 0)
	if next > p.arrived.Last.Offset {
		return p.arrivedTo // only transaction markers were left
	}
	return next
}

// finishedTo takes the partition's mark, or 0 if it has none that is uncommitted.
func (p *partition) finishedTo(marked int64) int64 {
	finished := marked
	if p.hasCommitted {
		finished = max(finished, p.committed)
	}
	// A seek also sets the mark.
	if p.startedAt == position.Unknown || finished <= p.startedAt {
		return position.Unknown
	}
	return finished
}

// floor takes the offset after the last polled record, or 0 if that is committed. The
// position would not do, since no commit ever passes the markers that it has passed.
func (p *partition) floor(r *position.Reading, polled int64) int64 {
	done := max(p.startedAt, r.Finished)
	if p.startedAt == position.Unknown || min(polled, r.Position) <= done {
		return r.Position
	}
	return done
}

// timestampAt returns the timestamp of the record at that offset, if it has
// arrived. Past the last answer it returns the last record's, and says so.
func (p *partition) timestampAt(offset int64) (written time.Time, ofEarlier bool) {
	if len(p.arrived.Marks) == 0 || offset < p.arrivedFrom {
		return time.Time{}, false
	}
	written = p.arrived.TimeAt(offset)
	if written.IsZero() {
		return p.arrived.TimeAt(p.arrived.Last.Offset), true
	}
	return written, false
}

// stillWanted reports whether a direct consumer has not dropped the partition.
// franz-go does not say, but it goes on fetching whatever it has no reason not to.
func (f *Fetcher) stillWanted(p *partition, r *position.Reading, now time.Time) bool {
	switch {
	case r.Paused, p.rereads.undecodable():
		return true
	case now.Sub(time.Unix(0, p.pausedAt)) < f.config.FetchMaxWait+network.RetryWindow:
		return true // it has just been resumed, and its broker's present fetch must end first
	case p.broker == nil:
		return false
	case r.Fetching, r.Failing, r.Buffered:
		return true
	case p.inSession() && f.config.MaxConcurrentFetches >= 0:
		return true // it waits for its turn, or for a poll
	default:
		return now.Sub(r.FetchedAt) < min(network.RetryWindow, f.config.Grace/2)
	}
}

// awaitsFirstFetch reports whether a direct consumer's partition became ready only
// after its leader's last Fetch, whose answer the application has yet to drain.
// Unless the whole topic is consumed, someone else may have listed its offsets.
func (f *Fetcher) awaitsFirstFetch(tp topology.TopicPartition, p *partition, buffer *Buffer) bool {
	if p.broker != nil || buffer.Records == 0 || !f.topology.Subscription.IncludesWhole(tp.Topic) {
		return false
	}
	leader := f.brokers.Get(tp.Topic.Partitions[tp.Index].Leader)
	return leader != nil && leader.hasBuffered
}

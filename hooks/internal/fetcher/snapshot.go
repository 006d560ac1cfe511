package fetcher

import (
	"time"

	"example.com/kmon/hooks/internal/failure"
	"example.com/kmon/hooks/internal/topology"
	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/timing"
)

// A Snapshot describes the fetcher.
type Snapshot struct {
	// Failing are the partitions that have not been fetchable for the grace period.
	Failing []failure.Failure
	// RecordsInHand is at most how many polled records are unfinished.
	RecordsInHand int64
	// Jumps share memory with the Fetcher, and must be copied before its next event.
	Jumps []Jump
}

// Snapshot changes nothing. It expects Advance, and for a member GroupSampled,
// to have been called since the last event.
func (f *Fetcher) Snapshot(now time.Time) Snapshot {
	s := Snapshot{RecordsInHand: f.recordsInHand(now), Jumps: f.jumps}
	if !f.network.Gaps.SeesFetch() || f.group.Departed {
		return s
	}
	var failing failure.Set
	for t, index := range f.consumed() {
		if why := f.partitionFailure(t, index, now); why.cause != "" {
			failing.Add(t.Name, index, why.broker, why.cause, why.since)
		}
	}
	f.addTopicFailures(&failing, now)
	s.Failing = failing.Sorted()
	for i := range s.Failing {
		s.Failing[i].Offset = f.failingOffset(&s.Failing[i])
	}
	return s
}

// failingOffset returns nil unless a failure is known to lie in the records at one offset.
func (f *Fetcher) failingOffset(failing *failure.Failure) *int64 {
	if len(failing.Partitions) == 0 {
		return nil
	}
	p := f.findByName(failing.Topic, failing.Partitions[0])
	if p == nil || p.position < 0 {
		return nil
	}
	aloneTooLarge := failing.Cause == causes.ResponseTooLarge && len(failing.Partitions) == 1
	if aloneTooLarge || p.rereads.failsAtPosition() {
		return new(p.position)
	}
	return nil
}

func (f *Fetcher) recordsInHand(now time.Time) int64 {
	if f.config.InGroup {
		return f.progress.Unfinished()
	}
	if !f.progress.OverdueFor(0, now) {
		return 0
	}
	var records int64
	for t, index := range f.consumed() {
		p := f.find(t, index)
		records += max(p.arrivedTo-p.progress.TakenAnswerStart(), 0)
	}
	return records
}

// A partitionFailure says why fetching a partition keeps failing. Its cause is empty if it does not.
type partitionFailure struct {
	cause  string
	since  time.Time
	broker int32
}

func failureOf(streak *timing.Streak, broker int32) partitionFailure {
	return partitionFailure{cause: streak.Cause, since: streak.First, broker: broker}
}

func (f *Fetcher) partitionFailure(t *topology.Topic, index int32, now time.Time) partitionFailure {
	if !t.Has(index) {
		return partitionFailure{}
	}
	grace := f.config.Grace
	p := f.find(t, index)
	fetched := p != nil && p.broker != nil
	if !fetched && f.group.OffsetFetches.KeepsFailing(grace, now) {
		return failureOf(&f.group.OffsetFetches, f.group.OffsetFetchBroker)
	}
	if p != nil && p.errors.KeepsFailing(grace, now) {
		return failureOf(p.errors, t.Partitions[index].LastLeader)
	}
	if fetched {
		if p.rereads.failsAtPosition() && now.Sub(p.rereads.since) >= grace {
			return partitionFailure{cause: causes.UndecodableBatch, since: p.rereads.since, broker: p.broker.id}
		}
		inEachRequest := p.inSession() || f.config.ShareGroup
		if inEachRequest && p.broker.failures.KeepsFailing(grace, now) {
			return failureOf(&p.broker.failures, p.broker.id)
		}
		// Metadata can be minutes old, so an answer since then overrules it.
		if p.coveredByAnswer() && now.Sub(p.broker.answeredAt) < grace {
			return partitionFailure{}
		}
	}
	return f.leaderFailure(t, index, now)
}

// leaderFailure goes by Metadata and by failed connections.
func (f *Fetcher) leaderFailure(t *topology.Topic, index int32, now time.Time) partitionFailure {
	described := &t.Partitions[index]
	if connects := f.network.ConnectFailures(described.Leader, now); connects != nil && !connects.Spans(f.config.Grace) {
		return partitionFailure{}
	}
	cause, since := f.topology.PartitionCause(t, index, now)
	if cause == "" || now.Sub(since) < f.config.Grace {
		return partitionFailure{}
	}
	return partitionFailure{cause: cause, since: since, broker: described.LastLeader}
}

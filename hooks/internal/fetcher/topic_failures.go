package fetcher

import (
	"time"

	"example.com/kmon/hooks/internal/failure"
	"example.com/kmon/hooks/internal/topology"
	"example.com/kmon/internal/text"
	"example.com/kmon/internal/timing"
	"example.com/kmon/internal/wire"
)

// addTopicFailures adds the failures that come before a partition's first Fetch.
// It must be called after those of single partitions have been added.
func (f *Fetcher) addTopicFailures(failing *failure.Set, now time.Time) {
	if f.config.InGroup {
		f.addRefusedOffsets(failing, now)
		f.addOffsetFetchFailures(failing, now)
		f.addUnassignableTopics(failing)
	} else {
		f.addUnloadedTopics(failing, now)
	}
}

// addOffsetFetchFailures covers the time between two sessions. Such a failure
// ends each session, and must outlast the moment in which the member owns nothing.
func (f *Fetcher) addOffsetFetchFailures(failing *failure.Set, now time.Time) {
	g := &f.group
	if g.Active || !g.OffsetFetches.KeepsFailing(f.config.Grace, now) {
		return
	}
	for _, name := range f.topology.Subscription.InGroup {
		failing.Add(text.Clean(name), failure.NoPartition, g.OffsetFetchBroker, g.OffsetFetches.Cause, g.OffsetFetches.First)
	}
}

// addRefusedOffsets adds the partitions that a member will never fetch. One error is
// enough, since franz-go does not ask for their offsets again.
func (f *Fetcher) addRefusedOffsets(failing *failure.Set, now time.Time) {
	if len(f.group.RefusedOffsets) == 0 {
		return
	}
	listed := listedPartitions(*failing)
	for tp, refusals := range f.group.RefusedOffsets {
		lasted := now.Sub(refusals.First) >= f.config.Grace
		// If it is fetched all the same, the refused request was the application's own.
		fetched := f.Progress(tp.Topic, tp.Index).Fetched
		if lasted && !fetched && !listed.Has(topology.Ref{Name: tp.Topic.Name}, tp.Index) {
			failing.Add(tp.Topic.Name, tp.Index, f.group.OffsetFetchBroker, refusals.Cause, refusals.First)
		}
	}
}

func listedPartitions(failing failure.Set) topology.Assignment {
	listed := topology.Assignment{}
	for _, f := range failing {
		listed.Add(topology.Ref{Name: f.Topic}, f.Partitions)
	}
	return listed
}

// addUnassignableTopics is for a member that goes on with its other topics while one
// is missing or forbidden. If all are, it never tries to join, and that is what is reported.
func (f *Fetcher) addUnassignableTopics(failing *failure.Set) {
	if !f.group.TriedToJoin {
		return
	}
	for _, t := range f.topology.FailingSubscriptions() {
		if !f.group.Owned.IncludesAny(t) && t.Errors.Spans(f.config.Grace) {
			failing.Add(t.Name, failure.NoPartition, wire.NoBroker, t.Errors.Cause, t.Errors.First)
		}
	}
}

// addUnloadedTopics is for a direct consumer whose topic never loads, and so has no partition to blame.
func (f *Fetcher) addUnloadedTopics(failing *failure.Set, now time.Time) {
	// Without the present list of topics, only the end of the requests shows that one was purged.
	seesPurges := f.topology.Subscription.Current != nil
	for _, t := range f.topology.FailingSubscriptions() {
		stillWanted := seesPurges || t.Errors.FailedWithin(timing.FailureTTL, now)
		if len(t.Partitions) == 0 && stillWanted && t.Errors.Spans(f.config.Grace) {
			failing.Add(t.Name, failure.NoPartition, wire.NoBroker, t.Errors.Cause, t.Errors.First)
		}
	}
}

package fetcher

import (
	"time"

	"example.com/kmon/hooks/internal/failure"
	"example.com/kmon/internal/text"
	"example.com/kmon/internal/wire"
)

// addTopicFailures adds the failures that keep a whole topic from being consumed.
func (f *Fetcher) addTopicFailures(failing *failure.Set, now time.Time) {
	if f.config.InGroup {
		f.addOffsetFetchFailures(failing, now)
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

// addUnloadedTopics is for a direct consumer whose topic never loads, and so has no partition to blame.
func (f *Fetcher) addUnloadedTopics(failing *failure.Set, now time.Time) {
	subscription := &f.topology.Subscription
	if subscription.Regex {
		return
	}
	for t := range f.topology.All() {
		if len(t.Partitions) == 0 && subscription.MayInclude(t) && t.Errors.KeepsFailing(f.config.Grace, now) {
			failing.Add(t.Name, failure.NoPartition, wire.NoBroker, t.Errors.Cause, t.Errors.First)
		}
	}
}

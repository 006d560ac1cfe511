package metrics

import "go.opentelemetry.io/otel/attribute"

// fallbackFolds are the ways to fold a series that its client may not have, from the most detailed.
// Each has room of its own, so that job IDs in the groups do not cost the topics, or the reverse.
var fallbackFolds = [...][]attribute.Key{{KeyClient}, {KeyClient, KeyTopic}, {KeyClient, KeyGroup}}

// fallbacks chooses the series that take the measurements of clients which a budget has refused.
type fallbacks struct {
	room int                     // for each way of folding
	used [len(fallbackFolds)]int // the size of the series that each has made
}

// of returns the entry that takes the measurements of one that has been refused.
func (fb *fallbacks) of(e *entry) *entry {
	if e.fallback == nil {
		f := e.family
		f.folded.add(e.wanted)
		e.fallback = f.entryOrNew(place(fb.foldClient(f, e.series), f.entries))
	}
	return e.fallback
}

// foldClient gives up the client of a series, and its group and topic if there is no room for them.
func (fb *fallbacks) foldClient(f *family, s *Series) *Series {
	coarsest := s.withOthers(KeyClient, KeyGroup, KeyTopic)
	for i, keys := range fallbackFolds {
		folded := s.withOthers(keys...)
		if folded.identity() == coarsest.identity() || f.entries[folded.identity()] != nil {
			return folded
		}
		if fb.used[i]+f.size() <= fb.room {
			fb.used[i] += f.size()
			return folded
		}
	}
	return coarsest
}

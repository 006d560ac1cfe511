package topology

import "slices"

// A Subscription says which topics a client consumes.
type Subscription struct {
	Topics      []string // of kgo.ConsumeTopics, sorted; they are patterns if Regex is set
	Regex       bool
	Partitioned []string // the topics of kgo.ConsumePartitions, sorted
	InGroup     []string // what the member last told its coordinator; the membership sets it
}

// Configured reports whether the client was built to consume something.
func (s *Subscription) Configured() bool { return len(s.Topics) > 0 || len(s.Partitioned) > 0 }

// MayInclude reports whether the client may ask about a topic in order to consume it.
func (s *Subscription) MayInclude(t *Topic) bool {
	if s.Regex || t.Fetched {
		return true
	}
	return inSorted(s.Topics, t.Key) || inSorted(s.Partitioned, t.Key) || slices.Contains(s.InGroup, t.Key)
}

// IncludesWhole reports whether a direct consumer reads all of a topic's partitions.
func (s *Subscription) IncludesWhole(t *Topic) bool {
	return inSorted(s.Topics, t.Key) || s.Regex && t.Fetched
}

func inSorted(names []string, name string) bool {
	_, found := slices.BinarySearch(names, name)
	return found
}

package topology

import (
	"cmp"
	"slices"
)

// A Subscription says which topics a client consumes.
type Subscription struct {
	Topics      []string // of kgo.ConsumeTopics, sorted; they are patterns if Regex is set
	Regex       bool
	Partitioned []string // the topics of kgo.ConsumePartitions, sorted
	InGroup     []string // what the member last told its coordinator; the membership sets it
	// Current returns the topics that franz-go consumes now, in a new slice. It may be
	// called only once a broker has answered. If it is nil, the lists above stand in.
	Current func() []string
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

// FailingSubscriptions returns the topics that the client is to consume and for which
// Metadata last gave an error, by name. A regular expression asks for no topic in particular.
func (top *Topology) FailingSubscriptions() []*Topic {
	s := &top.Subscription
	if s.Regex {
		return nil
	}
	var failing []*Topic
	for t := range top.All() {
		if t.Errors.Active() {
			failing = append(failing, t)
		}
	}
	if len(failing) == 0 {
		return nil
	}
	slices.SortFunc(failing, func(a, b *Topic) int { return cmp.Compare(a.Key, b.Key) })
	if s.Current == nil {
		return slices.DeleteFunc(failing, func(t *Topic) bool { return !s.MayInclude(t) })
	}
	current := s.Current()
	slices.Sort(current)
	return slices.DeleteFunc(failing, func(t *Topic) bool { return !inSorted(current, t.Key) })
}

func inSorted(names []string, name string) bool {
	_, found := slices.BinarySearch(names, name)
	return found
}

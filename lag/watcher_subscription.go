package lag

import (
	"regexp"
	"slices"

	"example.com/kmon/internal/side"
)

// A subscription says which topics a group's members want to read.
type subscription struct {
	topics   map[string]bool           // those that a member names, or of which it has a partition
	patterns map[string]*regexp.Regexp // that the broker matches for a member, by their text
	// complete is whether the members are known to want no other topic.
	complete bool
}

func subscriptionOf(g *side.Group) subscription {
	s := subscription{topics: map[string]bool{}, patterns: map[string]*regexp.Regexp{}}
	s.complete = len(g.Members) > 0 && g.MembersCause == "" && !g.Rebalancing()
	patterns := map[string]bool{}
	for _, m := range g.Members {
		for _, topic := range m.Topics {
			s.topics[topic] = true
		}
		for _, p := range m.Partitions {
			s.topics[p.Topic] = true
		}
		if m.Pattern != "" {
			patterns[m.Pattern] = true
		} else if !m.SubscriptionKnown {
			s.complete = false
		}
	}
	for pattern := range patterns {
		// Kafka's patterns have Go's syntax, and must match the whole name.
		compiled, err := regexp.Compile("^(?:" + pattern + ")$")
		if err != nil {
			s.complete = false
			continue
		}
		s.patterns[pattern] = compiled
	}
	return s
}

func (s *subscription) has(topic string) bool {
	if s.topics[topic] {
		return true
	}
	for _, pattern := range s.patterns {
		if pattern.MatchString(topic) {
			return true
		}
	}
	return false
}

// resolvePatterns adds to each member's Topics those of the group that its pattern matches.
func (g *watchedGroup) resolvePatterns() {
	for i := range g.description.Members {
		m := &g.description.Members[i]
		pattern := g.subscription.patterns[m.Pattern]
		if pattern == nil {
			continue
		}
		m.Topics = slices.Clone(m.Topics)
		for topic := range g.subscription.topics {
			if pattern.MatchString(topic) && !slices.Contains(m.Topics, topic) {
				m.Topics = append(m.Topics, topic)
			}
		}
	}
}

// A topicInterest is what a group's members have shown of their interest in a topic. It
// lasts while the group rebalances or is empty, when there is no subscription to see.
type topicInterest uint8

const (
	interestUnknown topicInterest = iota
	wanted
	neverWanted
	noLongerWanted
)

func (g *watchedGroup) updateInterests() {
	for _, p := range g.partitions {
		switch {
		case g.subscription.has(p.name.Topic):
			p.interest = wanted
		case !g.subscription.complete:
		case p.interest == wanted:
			p.interest = noLongerWanted
		case p.interest == interestUnknown:
			p.interest = neverWanted
		}
	}
}

package assign

import (
	"slices"

	"example.com/kmon/assign/internal/group"
)

// A Member is one consumer's part in an assignment.
type Member struct {
	ID string
	// Topics are the topics that it subscribes to. It also counts as subscribed to
	// any topic of which it is assigned a partition.
	Topics []string
	// Assigned are its partitions, by topic.
	Assigned map[string][]int32
	// Owned, which is optional, is what it owned when it joined this round.
	// Without it, a round that withholds only the last partitions of topics
	// looks like a complete assignment of smaller topics.
	Owned map[string][]int32
}

// Skew says how an assignment falls short of the most even one.
type Skew struct {
	// Uneven is true if a move, or a chain of moves, between subscribers would
	// lower the sum of the squares of the members' totals.
	Uneven bool `json:"uneven"`
	// UnevenTopics are the topics that could be split more evenly without making the
	// totals worse, in sorted order. They are those that are more even in the nearest
	// assignment that [Fair] would accept.
	UnevenTopics []string `json:"uneven_topics,omitempty"`
	// Unsettled is true if a partition has no member or two, as in the first of
	// two cooperative rounds. The skew is then unknown and the other fields are zero.
	Unsettled bool `json:"unsettled"`
}

// Measure judges a whole group's assignment, made by any balancer. It counts
// partitions and knows nothing of racks or load. It finds no skew in what [Fair]
// assigns with its default options.
func Measure(members []Member) Skew {
	g, settled := settledGroup(members)
	if !settled {
		return Skew{Unsettled: true}
	}
	best, err := bestPlan(g, []goal{evenTotals, evenTopics})
	if err != nil {
		return Skew{Unsettled: true}
	}

	present := g.Owners()
	counts := make([]int64, len(members))
	skew := Skew{Uneven: sumOfSquares(present, counts) > sumOfSquares(best, counts)}
	for _, t := range g.Topics {
		if sumOfSquares(present[t.First:t.End], counts) > sumOfSquares(best[t.First:t.End], counts) {
			skew.UnevenTopics = append(skew.UnevenTopics, t.Name)
		}
	}
	return skew
}

// settledGroup returns the group in which members own what they are assigned,
// and whether that gives every partition known to exist exactly one owner.
func settledGroup(members []Member) (*group.Group, bool) {
	counts := make(map[string]int32)
	for _, m := range members {
		for topic, partitions := range m.Assigned {
			counts[topic] += int32(len(partitions))
		}
	}
	g := group.New(counts)
	var topics []string
	for _, m := range members {
		for topic, partitions := range m.Owned {
			if len(partitions) > 0 && slices.Max(partitions) >= counts[topic] {
				return nil, false
			}
		}
		topics = append(topics[:0], m.Topics...)
		for topic, partitions := range m.Assigned {
			if len(partitions) > 0 {
				topics = append(topics, topic)
			}
		}
		member := g.Add(m.ID, topics, 0)
		for topic, partitions := range m.Assigned {
			g.Claim(member, topic, partitions)
		}
	}
	return g, !slices.Contains(g.Owners(), group.Nobody)
}

// sumOfSquares returns the sum of the squares of the members' partition counts in
// plan. counts is scratch space with a zero for each member, and is left that way.
func sumOfSquares(plan group.Plan, counts []int64) int64 {
	for _, member := range plan {
		counts[member]++
	}
	var sum int64
	for _, member := range plan {
		sum += counts[member] * counts[member]
		counts[member] = 0
	}
	return sum
}

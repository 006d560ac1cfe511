// Package group models a classic consumer group as its leader sees it during a
// rebalance: who reads what, who holds what, and what may be handed out now.
// It leaves the choice of an assignment to a balancer.
//
// Members, topics and racks are numbered, and so are partitions, in one
// sequence across all topics. That keeps a million partitions in a few slices.
package group

import (
	"encoding/binary"
	"maps"
	"slices"
)

// Nobody stands in place of a member's number.
const Nobody = -1

// A Topic has the partitions numbered from First up to, not including, End.
type Topic struct {
	Name  string
	First int32
	End   int32 // greater than First
}

// A Member is one consumer.
type Member struct {
	ID           string
	Subscription int32 // an index of Group.Subscriptions
	generation   int32 // in which it was assigned the partitions that it claims
}

// A Group is the input to one round of balancing.
type Group struct {
	Topics  []Topic // sorted by name
	Members []Member
	// Subscriptions are the distinct sets of topics that members read, each sorted.
	Subscriptions [][]int32
	Racks         Racks

	topicNumbers        map[string]int32 // by name: an index of Topics
	subscriptionNumbers map[string]int32 // by encoded topic numbers: an index of Subscriptions

	// These are reused by each call of subscription, to avoid allocating.
	scratchTopics []int32
	scratchKey    []byte

	claimant  []int32 // by partition: the member with the newest claim, or Nobody
	contested []bool  // by partition: another member's claim is just as new
}

// New returns a group without members, for topics with these partition counts.
func New(partitionCounts map[string]int32) *Group {
	g := &Group{
		topicNumbers:        make(map[string]int32, len(partitionCounts)),
		subscriptionNumbers: make(map[string]int32),
	}
	var total int32
	for _, name := range slices.Sorted(maps.Keys(partitionCounts)) {
		if count := partitionCounts[name]; count > 0 {
			g.topicNumbers[name] = int32(len(g.Topics))
			g.Topics = append(g.Topics, Topic{Name: name, First: total, End: total + count})
			total += count
		}
	}
	g.claimant = slices.Repeat([]int32{Nobody}, int(total))
	g.contested = make([]bool, total)
	return g
}

// Partitions returns the number of partitions in all topics.
func (g *Group) Partitions() int32 { return int32(len(g.claimant)) }

// Add adds a member, whose claims date from generation, and returns its number.
// Unknown and repeated topics are ignored.
func (g *Group) Add(id string, topics []string, generation int32) int32 {
	g.Members = append(g.Members, Member{ID: id, Subscription: g.subscription(topics), generation: generation})
	return int32(len(g.Members) - 1)
}

// subscription returns the number of a set of topics, and adds the set if it is new.
func (g *Group) subscription(names []string) int32 {
	topics := g.scratchTopics[:0]
	key := g.scratchKey[:0]
	var next int32
	for _, name := range names {
		if t, ok := g.findTopic(name, next); ok {
			topics = append(topics, t)
			next = t + 1
		}
	}
	slices.Sort(topics)
	topics = slices.Compact(topics)
	for _, t := range topics {
		key = binary.LittleEndian.AppendUint32(key, uint32(t))
	}
	g.scratchTopics = topics
	g.scratchKey = key

	number, ok := g.subscriptionNumbers[string(key)]
	if !ok {
		number = int32(len(g.Subscriptions))
		g.subscriptionNumbers[string(key)] = number
		g.Subscriptions = append(g.Subscriptions, slices.Clone(topics))
	}
	return number
}

// findTopic tries a guess before the map, since members list topics in order.
func (g *Group) findTopic(name string, guess int32) (int32, bool) {
	if int(guess) < len(g.Topics) && g.Topics[guess].Name == name {
		return guess, true
	}
	t, ok := g.topicNumbers[name]
	return t, ok
}

// Claim records that a member says it holds these partitions of a topic, by
// their Kafka numbers. A newer generation's claim beats an older one. Claims on
// what does not exist are ignored.
func (g *Group) Claim(member int32, topic string, partitions []int32) {
	t, ok := g.topicNumbers[topic]
	if !ok {
		return
	}
	first := g.Topics[t].First
	end := g.Topics[t].End
	generation := g.Members[member].generation
	for _, number := range partitions {
		if number < 0 || number >= end-first {
			continue
		}
		p := first + number
		other := g.claimant[p]
		switch {
		case other == Nobody || g.Members[other].generation < generation:
			g.claimant[p] = member
			g.contested[p] = false
		case other != member && g.Members[other].generation == generation:
			g.contested[p] = true
		}
	}
}

// Owners returns who holds each partition now: Nobody where it is free, or
// contested. An owner may no longer read the partition's topic.
func (g *Group) Owners() Plan {
	owners := slices.Clone(g.claimant)
	for p, contested := range g.contested {
		if contested {
			owners[p] = Nobody
		}
	}
	return owners
}

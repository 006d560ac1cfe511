package level

import (
	"cmp"
	"slices"

	"example.com/kmon/assign/internal/group"
)

// A problem is a load, numbered as its group is.
type problem struct {
	group   *group.Group
	weights []float64 // by partition: its backlog and what arrives within the horizon
	resting []bool
	members []memberLoad
}

// sparingSilent returns a problem in which the silent members are given nothing.
func (pr problem) sparingSilent() problem {
	pr.members = slices.Clone(pr.members)
	for m, member := range pr.members {
		pr.members[m].refuses = member.refuses || member.silent
	}
	return pr
}

// A board is an assignment in the making.
type board struct {
	problem
	plan    group.Plan
	topicOf []int32  // by partition
	reads   [][]bool // by subscription, then topic
	seats   []seat   // by member
}

type seat struct {
	work    float64
	count   int
	movable []int32 // lightest first; a partition moves at most once
}

// newBoard leaves a partition unplaced if its owner no longer reads it.
func newBoard(pr problem, owners group.Plan) *board {
	g := pr.group
	b := &board{problem: pr, plan: slices.Clone(owners), topicOf: make([]int32, len(owners)), seats: make([]seat, len(g.Members))}
	for t, topic := range g.Topics {
		for p := topic.First; p < topic.End; p++ {
			b.topicOf[p] = int32(t)
		}
	}
	for _, topics := range g.Subscriptions {
		reads := make([]bool, len(g.Topics))
		for _, t := range topics {
			reads[t] = true
		}
		b.reads = append(b.reads, reads)
	}
	for p, owner := range b.plan {
		if owner != group.Nobody && !b.canRead(owner, int32(p)) {
			b.plan[p] = group.Nobody
		}
	}
	for m, held := range b.plan.ByMember(len(b.seats)) {
		s := &b.seats[m]
		for _, p := range held {
			s.work += b.weights[p]
		}
		s.count = len(held)
		s.movable = slices.DeleteFunc(held, func(p int32) bool { return b.resting[p] })
		slices.SortFunc(s.movable, b.byWeight)
	}
	return b
}

func (b *board) byWeight(p, q int32) int {
	return cmp.Or(cmp.Compare(b.weights[p], b.weights[q]), cmp.Compare(p, q))
}

func (b *board) canRead(member, partition int32) bool {
	return b.reads[b.group.Members[member].Subscription][b.topicOf[partition]]
}

func (b *board) accepts(member int32) bool {
	return !b.members[member].stalled && !b.members[member].refuses
}

// isRemote reports whether a member would fetch a partition from another rack.
func (b *board) isRemote(member, partition int32) bool {
	rack := b.group.Racks.OfPartition(partition)
	return rack != group.NoRack && rack != b.group.Racks.OfMember(int(member))
}

// finish returns the seconds that a member needs for its work and some more.
func (b *board) finish(member int32, more float64) float64 {
	return (b.seats[member].work + more) / b.members[member].speed
}

// offers returns the partitions that could go from one member to another,
// lightest first. The result is the board's own, or else scratch refilled.
func (b *board) offers(from, to int32, scratch *[]int32) []int32 {
	movable := b.seats[from].movable
	if b.group.Members[from].Subscription == b.group.Members[to].Subscription {
		return movable
	}
	*scratch = (*scratch)[:0]
	for _, p := range movable {
		if b.canRead(to, p) {
			*scratch = append(*scratch, p)
		}
	}
	return *scratch
}

func (b *board) hasOffer(from, to int32) bool {
	return slices.ContainsFunc(b.seats[from].movable, func(p int32) bool { return b.canRead(to, p) })
}

func (b *board) move(partition, to int32) {
	if from := b.plan[partition]; from != group.Nobody {
		s := &b.seats[from]
		i, _ := slices.BinarySearchFunc(s.movable, partition, b.byWeight)
		s.work -= b.weights[partition]
		s.count--
		s.movable = slices.Delete(s.movable, i, i+1)
	}
	b.plan[partition] = to
	b.seats[to].work += b.weights[partition]
	b.seats[to].count++
}

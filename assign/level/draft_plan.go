package level

import (
	"cmp"
	"slices"

	"example.com/kmon/assign/internal/group"
)

// A planInput is a groupLoad whose members and partitions are numbered as in
// group. Planning never modifies it.
type planInput struct {
	group *group.Group
	// work is, by partition, its backlog plus what arrives within the horizon.
	work    []float64
	pinned  []bool       // by partition
	members []memberLoad // by member; every speed is positive
}

// A draftPlan is an assignment that is being planned.
type draftPlan struct {
	planInput
	plan     group.Plan   // only move changes it
	assigned []memberWork // by member; always agrees with plan

	topicOf    []int32  // by partition
	subscribes [][]bool // by subscription, then by topic
}

// memberWork sums up the partitions that a draftPlan gives to one member.
type memberWork struct {
	work       float64
	partitions int
	// movable has those that may still move, sorted by compareWork. It leaves out
	// the pinned ones and those that the draft has moved already.
	movable []int32
}

// newDraftPlan starts from the present owners. It leaves a partition unowned if
// its owner no longer subscribes to its topic.
func newDraftPlan(input planInput, owners group.Plan) *draftPlan {
	g := input.group
	d := &draftPlan{
		planInput: input,
		plan:      slices.Clone(owners),
		assigned:  make([]memberWork, len(g.Members)),
		topicOf:   make([]int32, len(owners)),
	}
	for t, topic := range g.Topics {
		for p := topic.First; p < topic.End; p++ {
			d.topicOf[p] = int32(t)
		}
	}
	for _, topics := range g.Subscriptions {
		subscribes := make([]bool, len(g.Topics))
		for _, t := range topics {
			subscribes[t] = true
		}
		d.subscribes = append(d.subscribes, subscribes)
	}
	for p, owner := range d.plan {
		if owner != group.Nobody && !d.canConsume(owner, int32(p)) {
			d.plan[p] = group.Nobody
		}
	}
	for member, owned := range d.plan.ByMember(len(d.assigned)) {
		assigned := &d.assigned[member]
		for _, p := range owned {
			assigned.work += d.work[p]
		}
		assigned.partitions = len(owned)
		assigned.movable = slices.DeleteFunc(owned, func(p int32) bool { return d.pinned[p] })
		slices.SortFunc(assigned.movable, d.compareWork)
	}
	return d
}

// compareWork orders partitions by rising work, and then by number.
func (d *draftPlan) compareWork(p, q int32) int {
	return cmp.Or(cmp.Compare(d.work[p], d.work[q]), cmp.Compare(p, q))
}

// canConsume reports whether a member subscribes to a partition's topic.
func (d *draftPlan) canConsume(member, partition int32) bool {
	subscription := d.group.Members[member].Subscription
	return d.subscribes[subscription][d.topicOf[partition]]
}

func (d *draftPlan) mayReceive(member int32) bool {
	return !d.members[member].stalled && !d.members[member].mustNotReceive
}

// isRemote reports whether a member would fetch a partition from another rack.
func (d *draftPlan) isRemote(member, partition int32) bool {
	rack := d.group.Racks.OfPartition(partition)
	return rack != group.NoRack && rack != d.group.Racks.OfMember(int(member))
}

// finishTime returns the seconds that a member needs for its work.
func (d *draftPlan) finishTime(member int32) float64 {
	return d.assigned[member].work / d.members[member].speed
}

// finishTimeWith is finishTime with extra work, which may be negative.
func (d *draftPlan) finishTimeWith(member int32, extra float64) float64 {
	return (d.assigned[member].work + extra) / d.members[member].speed
}

// lastToFinish returns the eligible member with the highest finish time, or
// group.Nobody if none is eligible.
func (d *draftPlan) lastToFinish(eligible func(member int32) bool) int32 {
	last := int32(group.Nobody)
	var lastFinish float64
	for member := range int32(len(d.members)) {
		finish := d.finishTime(member)
		if (last == group.Nobody || finish > lastFinish) && eligible(member) {
			last = member
			lastFinish = finish
		}
	}
	return last
}

// movableBetween returns the partitions that could move from one member to
// another, sorted by compareWork. To avoid allocating, it returns either the
// draft's own slice or *scratch, so the caller must not modify or keep the result.
func (d *draftPlan) movableBetween(from, to int32, scratch *[]int32) []int32 {
	movable := d.assigned[from].movable
	if d.group.Members[from].Subscription == d.group.Members[to].Subscription {
		return movable
	}
	*scratch = (*scratch)[:0]
	for _, p := range movable {
		if d.canConsume(to, p) {
			*scratch = append(*scratch, p)
		}
	}
	return *scratch
}

func (d *draftPlan) anyMovableBetween(from, to int32) bool {
	return slices.ContainsFunc(d.assigned[from].movable, func(p int32) bool { return d.canConsume(to, p) })
}

// move gives a member a partition, which must be movable or unowned.
func (d *draftPlan) move(partition, to int32) {
	if from := d.plan[partition]; from != group.Nobody {
		owner := &d.assigned[from]
		i, _ := slices.BinarySearchFunc(owner.movable, partition, d.compareWork)
		owner.movable = slices.Delete(owner.movable, i, i+1)
		owner.work -= d.work[partition]
		owner.partitions--
	}
	d.plan[partition] = to
	d.assigned[to].work += d.work[partition]
	d.assigned[to].partitions++
}

package level

import (
	"math"
	"slices"

	"example.com/kmon/assign/internal/group"
)

// planPlacement plans for a group whose members or topics have changed while it is
// behind. Evening out the partition counts then, as Fair does, would undo what
// leveling has done. It is pure.
func planPlacement(input planInput, owners group.Plan) group.Plan {
	draft := newDraftPlan(input, owners)
	var newMembers []int32
	for member, assigned := range draft.assigned {
		if assigned.partitions == 0 {
			newMembers = append(newMembers, int32(member))
		}
	}
	draft.placeUnowned()

	// Each new member gets one partition first, since there may be too few to give
	// all of them a whole share.
	for _, member := range newMembers {
		draft.fillTo(member, 1)
	}
	share := evenShare(input)
	for _, member := range newMembers {
		draft.fillTo(member, share)
	}
	return draft.relieveLateMembers().target
}

// evenShare returns the number of partitions that a new member should get. Pinned
// partitions do not count. They cannot move, so a share that counted them would
// take too many of the others.
func evenShare(input planInput) int {
	var unpinned int
	for _, pinned := range input.pinned {
		if !pinned {
			unpinned++
		}
	}
	return unpinned / max(len(input.group.Members), 1)
}

// placeUnowned gives each partition without an owner to the member that would
// finish it soonest. It starts with the partition that has the most work.
func (d *draftPlan) placeUnowned() {
	var unowned []int32
	for p, owner := range d.plan {
		if owner == group.Nobody {
			unowned = append(unowned, int32(p))
		}
	}
	slices.SortFunc(unowned, d.compareWork)
	for _, p := range slices.Backward(unowned) {
		if member := d.soonestToFinish(p); member != group.Nobody {
			d.move(p, member)
		}
	}
}

// soonestToFinish returns the best member for an unowned partition, or group.Nobody
// if no member subscribes to its topic.
func (d *draftPlan) soonestToFinish(partition int32) int32 {
	best := int32(group.Nobody)
	soonest := math.Inf(1)
	work := d.work[partition]
	for member := range int32(len(d.assigned)) {
		// Adding a pause for each partition that the member has spreads out the
		// partitions that have no work yet.
		finish := d.finishTimeWith(member, work) + movePause*float64(d.assigned[member].partitions)
		if finish >= soonest || !d.canConsume(member, partition) {
			continue
		}
		if !d.mayReceive(member) {
			finish = math.MaxFloat64 // It is chosen only if no other subscriber may receive.
		} else if d.isRemote(member, partition) {
			finish += movePause
		}
		if finish < soonest {
			best = member
			soonest = finish
		}
	}
	return best
}

// fillTo moves partitions to a member until it has count of them. Each comes from
// the member that would finish last among those with more than count, and is that
// member's median partition by work.
func (d *draftPlan) fillTo(member int32, count int) {
	canSpareOne := func(other int32) bool {
		return d.assigned[other].partitions > count && d.anyMovableBetween(other, member)
	}
	var scratch []int32
	for d.assigned[member].partitions < count {
		donor := d.lastToFinish(canSpareOne)
		if donor == group.Nobody {
			return
		}
		movable := d.movableBetween(donor, member, &scratch)
		d.move(movable[len(movable)/2], member)
	}
}

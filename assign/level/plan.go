package level

import (
	"slices"

	"example.com/kmon/assign/internal/group"
)

// Times are in seconds here.
const (
	// horizon is how far ahead a plan looks. A longer one leaves more of a drain's
	// end unleveled, and a shorter one moves more partitions.
	horizon = 45
	// pause is about how long a moving partition goes unread.
	pause = 2
	// tolerance is how much later than the group a member may finish unaided.
	tolerance = 1.1
	// remoteToll makes a move dearer if it leaves a partition's rack.
	remoteToll = 1.5
	// silentToll does so if it goes to a silent member, since no round may follow
	// to make up for an error.
	silentToll = 1.5
	// leastGain, for each member, is what makes a rebalance worth its bother.
	leastGain = 0.01 * horizon
	// leastBacklog, for each member, must wait for those who are relieved. Commits
	// trail the work, so a group with less may have caught up already.
	leastBacklog = 1.5
	// silentFinish is the finish time that leaves a member about 30 s of backlog
	// when the next round is due.
	silentFinish = horizon + 30
	// urgentBacklog is worth a move even if no round can follow it for a long time.
	urgentBacklog = 2 * horizon
)

// These bound the time that a plan takes in a large group.
const (
	maxReceivers = 16 // tried for each step
	maxOffers    = 16 // of one member to another
	maxMoves     = 5000
)

const noPartition = -1

// A proposal is a new assignment and what it promises.
type proposal struct {
	target     group.Plan
	moves      int
	gain       float64
	worthwhile bool
}

// level plans moves that bring the members' finish times together. It is pure.
func level(pr problem, owners group.Plan) proposal {
	if !slices.ContainsFunc(pr.members, func(m memberLoad) bool { return m.silent }) {
		return levelAll(pr, owners)
	}
	// A large backlog in the hands of a silent member bars further rounds until it
	// has shrunk. So the others are tried first, and it gets one only as a last resort.
	sparing := levelAll(pr.sparingSilent(), owners)
	if sparing.worthwhile {
		return sparing
	}
	plan := levelAll(pr, owners)
	urgent := slices.ContainsFunc(pr.members, func(m memberLoad) bool { return m.backlog/m.speed > urgentBacklog })
	if !urgent && overloadsSilent(pr, owners, plan.target) {
		return sparing
	}
	return plan
}

// overloadsSilent reports whether a target adds so much to a silent member that
// it could not be trusted to answer the next round.
func overloadsSilent(pr problem, owners, target group.Plan) bool {
	before := newBoard(pr, owners)
	after := newBoard(pr, target)
	for m := range int32(len(pr.members)) {
		if pr.members[m].silent && after.finish(m, 0) > max(before.finish(m, 0), silentFinish) {
			return true
		}
	}
	return false
}

func levelAll(pr problem, owners group.Plan) proposal {
	b := newBoard(pr, owners)
	b.placeOrphans()
	return b.relieve()
}

// relieve helps whoever would finish last, step by step, until no step pays.
func (b *board) relieve() proposal {
	var work, speed float64
	for m, member := range b.members {
		if !member.stalled {
			work += b.seats[m].work
			speed += member.speed
		}
	}
	late := max(horizon, tolerance*work/speed)

	result := proposal{target: b.plan}
	needy := make([]bool, len(b.members))
	for m, member := range b.members {
		needy[m] = member.behind && !member.stalled
	}
	relieved := make([]bool, len(b.members))
	for result.moves < maxMoves {
		donor := b.latest(func(m int32) bool { return needy[m] })
		if donor == group.Nobody || b.finish(donor, 0) <= late {
			break
		}
		best := b.bestTrade(donor)
		if best.profit <= 0 {
			needy[donor] = false
			continue
		}
		b.move(best.give, best.receiver)
		result.moves++
		if best.take != noPartition {
			b.move(best.take, donor)
			result.moves++
		}
		result.gain += best.gain
		relieved[donor] = true
		needy[best.receiver] = true // it has the backlog now, and may pass on what it had
	}
	result.worthwhile = result.moves > 0 && b.pays(result.gain, relieved)
	return result
}

// pays weighs a plan against a rebalance, which disturbs every member.
func (b *board) pays(gain float64, relieved []bool) bool {
	var backlog float64
	for m, member := range b.members {
		if relieved[m] {
			backlog += member.backlog / member.speed
		}
	}
	size := float64(len(b.members))
	return gain >= leastGain*size && backlog >= leastBacklog*size
}

// latest returns the eligible member that would finish last, or Nobody.
func (b *board) latest(eligible func(member int32) bool) int32 {
	last := int32(group.Nobody)
	finish := 0.0
	for m := range int32(len(b.members)) {
		if f := b.finish(m, 0); (last == group.Nobody || f > finish) && eligible(m) {
			last = m
			finish = f
		}
	}
	return last
}

// A trade gives a receiver one of the donor's partitions, and may take one back.
type trade struct {
	receiver, give, take int32
	gain                 float64 // the fall in the later of the two finish times
	profit               float64 // the gain less the tolls
}

func (b *board) bestTrade(donor int32) (best trade) {
	before := b.finish(donor, 0)
	try := func(receiver, give, take int32) {
		shifted := b.weights[give]
		if take != noPartition {
			shifted -= b.weights[take]
		}
		gain := before - max(b.finish(donor, -shifted), b.finish(receiver, shifted))
		if gain <= best.profit {
			return
		}
		profit := gain - b.toll(give, donor, receiver)
		if take != noPartition {
			profit -= b.toll(take, donor, donor)
		}
		if profit > best.profit {
			best = trade{receiver, give, take, gain, profit}
		}
	}

	var giveScratch, takeScratch []int32
	for _, receiver := range b.receivers(donor) {
		gives := b.offers(donor, receiver, &giveScratch)
		takes := b.offers(receiver, donor, &takeScratch)
		if b.members[donor].refuses {
			takes = nil
		}
		for i := range min(len(gives), maxOffers) {
			give := spread(gives, i)
			if b.seats[donor].count > 1 {
				try(receiver, give, noPartition)
			}
			for j := range min(len(takes), maxOffers) {
				take := spread(takes, j)
				if b.weights[give]-b.weights[take] <= best.profit*b.members[donor].speed {
					break // it relieves the donor too little, and the rest are heavier
				}
				try(receiver, give, take)
			}
		}
	}
	return best
}

// spread returns the ith of at most maxOffers partitions, evenly spaced from
// the first to the last.
func spread(partitions []int32, i int) int32 {
	if len(partitions) <= maxOffers {
		return partitions[i]
	}
	return partitions[i*(len(partitions)-1)/(maxOffers-1)]
}

// toll is the gain that moving a partition must bring. It covers the pause, which
// matters less to a donor with much else to do, and the error in measured speeds.
func (b *board) toll(partition, donor, to int32) float64 {
	paused := 2 * pause * min(1, 2/float64(b.seats[donor].count))
	doubt := min(0.1*b.finish(donor, 0), b.weights[partition]/(2*b.members[donor].speed))
	if b.members[donor].isolates && to != donor {
		doubt = outlierDoubt * b.finish(donor, 0)
	}
	toll := max(paused, doubt)
	if b.isRemote(to, partition) {
		toll *= remoteToll
	}
	if b.members[to].silent {
		toll *= silentToll
	}
	return toll
}

// receivers returns the members that could take from a donor, and would finish
// soonest if they had its heaviest partition.
func (b *board) receivers(donor int32) []int32 {
	movable := b.seats[donor].movable
	if len(movable) == 0 {
		return nil
	}
	heaviest := b.weights[movable[len(movable)-1]]
	before := b.finish(donor, 0)
	found := make([]int32, 0, maxReceivers+1)
	for m := range int32(len(b.members)) {
		i := len(found)
		for f := b.finish(m, heaviest); i > 0 && f < b.finish(found[i-1], heaviest); {
			i--
		}
		if i < maxReceivers && b.finish(m, 0) < before && b.accepts(m) && b.hasOffer(donor, m) {
			found = slices.Insert(found, i, m)
			found = found[:min(len(found), maxReceivers)]
		}
	}
	return found
}

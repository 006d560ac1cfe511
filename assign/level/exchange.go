package level

import "slices"

const (
	// movePause is about how many seconds a partition goes unread when it moves.
	movePause = 2
	// speedError is the share of a donor's finish time that may be an error of measurement.
	speedError = 0.1
	// remoteCostFactor multiplies the cost of a move to a member that is not in the
	// rack of the partition's leader.
	remoteCostFactor = 1.5
	// nonReportingCostFactor multiplies the cost of a move to a non-reporting member,
	// because it may not be safe to correct an error with another rebalance.
	nonReportingCostFactor = 1.5
)

// These bound the time that the search for an exchange takes in a large group.
const (
	maxReceivers  = 16 // members that are tried for a donor
	maxCandidates = 16 // partitions that are tried from each of the two members
)

// noPartition stands in place of a partition's number.
const noPartition = -1

// An exchange moves one of a donor's partitions to a receiver, and may move one of
// the receiver's back.
type exchange struct {
	receiver int32
	give     int32   // the partition that the donor gives
	take     int32   // the partition that it takes in return, or noPartition
	gain     float64 // the donor's finish time before, less the later of the two members' after
	netGain  float64 // gain less the costs of the moves
}

// bestExchange returns the exchange with the highest net gain that it finds for a
// donor. It returns the zero value if none gains more than it costs.
func (d *draftPlan) bestExchange(donor int32) exchange {
	var best exchange
	finishBefore := d.finishTime(donor)
	consider := func(receiver, give, take int32) {
		movedWork := d.work[give]
		if take != noPartition {
			movedWork -= d.work[take]
		}
		finishAfter := max(d.finishTimeWith(donor, -movedWork), d.finishTimeWith(receiver, movedWork))
		gain := finishBefore - finishAfter
		if gain <= best.netGain {
			return
		}
		netGain := gain - d.moveCost(give, donor, receiver)
		if take != noPartition {
			netGain -= d.moveCost(take, donor, donor)
		}
		if netGain > best.netGain {
			best = exchange{receiver: receiver, give: give, take: take, gain: gain, netGain: netGain}
		}
	}

	var giveScratch, takeScratch []int32
	for _, receiver := range d.receiversFor(donor) {
		gives := d.movableBetween(donor, receiver, &giveScratch)
		takes := d.movableBetween(receiver, donor, &takeScratch)
		if d.members[donor].mustNotReceive {
			takes = nil
		}
		for i := range min(len(gives), maxCandidates) {
			give := candidate(gives, i)
			// A member's last partition is only ever swapped, so that no member is left idle.
			if d.assigned[donor].partitions > 1 {
				consider(receiver, give, noPartition)
			}
			for j := range min(len(takes), maxCandidates) {
				take := candidate(takes, j)
				if d.work[give]-d.work[take] <= best.netGain*d.members[donor].speed {
					break // This swap cannot beat the best, and the later ones take back more work.
				}
				consider(receiver, give, take)
			}
		}
	}
	return best
}

// candidate returns number i of at most maxCandidates partitions, which are evenly
// spaced from the first to the last.
func candidate(partitions []int32, i int) int32 {
	if len(partitions) <= maxCandidates {
		return partitions[i]
	}
	return partitions[i*(len(partitions)-1)/(maxCandidates-1)]
}

// moveCost returns the seconds that an exchange for a donor must gain to justify
// moving a partition to a member. For the partition that the donor takes back, that
// member is the donor itself.
func (d *draftPlan) moveCost(partition, donor, to int32) float64 {
	// The pause matters less to a donor that has many other partitions to work on.
	pauseCost := 2 * movePause * min(1, 2/float64(d.assigned[donor].partitions))

	// A gain that is within the error of the measured speeds may not be real.
	halfOfPartition := d.work[partition] / (2 * d.members[donor].speed)
	errorMargin := min(speedError*d.finishTime(donor), halfOfPartition)
	if d.members[donor].ownsOnlyOutlier && to != donor {
		errorMargin = outlierMinGain * d.finishTime(donor)
	}

	cost := max(pauseCost, errorMargin)
	if d.isRemote(to, partition) {
		cost *= remoteCostFactor
	}
	if d.members[to].nonReporting {
		cost *= nonReportingCostFactor
	}
	return cost
}

// receiversFor returns up to maxReceivers members that could take a partition from
// a donor. It picks those that would finish soonest with the donor's largest one.
func (d *draftPlan) receiversFor(donor int32) []int32 {
	movable := d.assigned[donor].movable
	if len(movable) == 0 {
		return nil
	}
	largest := d.work[movable[len(movable)-1]]
	donorFinish := d.finishTime(donor)
	receivers := make([]int32, 0, maxReceivers+1) // soonest first
	for member := range int32(len(d.members)) {
		finish := d.finishTimeWith(member, largest)
		rank := len(receivers)
		for rank > 0 && finish < d.finishTimeWith(receivers[rank-1], largest) {
			rank--
		}
		if rank >= maxReceivers {
			continue
		}
		finishesSooner := d.finishTime(member) < donorFinish
		if finishesSooner && d.mayReceive(member) && d.anyMovableBetween(donor, member) {
			receivers = slices.Insert(receivers, rank, member)
			receivers = receivers[:min(len(receivers), maxReceivers)]
		}
	}
	return receivers
}

package level

import (
	"slices"
	"time"

	"example.com/kmon/internal/side"
)

// A partition whose records are more expensive than the rest of its topic's makes
// its owner look slow. Only a second owner can tell an expensive partition from a
// slow member, because the slowness then follows the partition.
const (
	// minSlowdown is the share of its speed that an owner must have lost to count as slowed.
	minSlowdown = 0.15
	// minWorkShare is the share of an owner's work that a partition must make up to
	// count as the cause.
	minWorkShare = 0.2
	// minSlowedOwners is how many owners a partition must slow to count as expensive.
	minSlowedOwners = 2
)

// findPartitionFactors returns the new value of costs.partitionFactors.
func (h *history) findPartitionFactors(costs recordCosts, typicalSpeed float64) map[side.Partition]float64 {
	measured, behind := h.countMeasured()
	if measured < 2 {
		// The typical speed is that one member's own, so there is nothing to compare it with.
		return costs.partitionFactors
	}
	factors := map[side.Partition]float64{}
	for partition, factor := range costs.partitionFactors {
		if _, exists := h.commits[partition]; exists {
			factors[partition] = factor
		}
	}
	for partition, evidence := range h.slowdowns(costs, typicalSpeed) {
		wasExpensive := costs.factor(partition) > 1
		stillSlows := wasExpensive && evidence.slowedOwners > 0
		// Each former owner that was not slowed takes one more that was, since either
		// result may be an error of measurement.
		provedExpensive := evidence.slowedOwners >= minSlowedOwners+evidence.unaffectedFormerOwners
		switch {
		case wasExpensive && behind < 2:
			// The factor stays. The other members have caught up, and what remains of
			// their busy periods as those expire is too little to compare its owner with.
		case evidence.presentOwnerUnaffected:
			delete(factors, partition)
		case stillSlows || provedExpensive:
			factors[partition] = evidence.lowestFactor
		}
	}
	return factors
}

// slowdownEvidence sums up how one partition affected its present and former owners.
type slowdownEvidence struct {
	slowedOwners           int
	lowestFactor           float64 // of the slowed owners' estimates; 0 if there are none
	unaffectedFormerOwners int
	presentOwnerUnaffected bool
}

func (e *slowdownEvidence) addSlowedOwner(factor float64) {
	if e.slowedOwners == 0 || factor < e.lowestFactor {
		e.lowestFactor = factor
	}
	e.slowedOwners++
}

func (h *history) slowdowns(costs recordCosts, typicalSpeed float64) map[side.Partition]slowdownEvidence {
	all := map[side.Partition]slowdownEvidence{}
	for _, member := range h.members {
		for partition, factor := range costEstimates(member.busy, costs, typicalSpeed) {
			evidence := all[partition]
			switch {
			case factor > 1:
				evidence.addSlowedOwner(factor)
			case slices.Contains(member.partitions, partition):
				evidence.presentOwnerUnaffected = true
			default:
				evidence.unaffectedFormerOwners++
			}
			all[partition] = evidence
		}
	}
	return all
}

// partitionPeriods sums up the busy periods in which a member committed records of
// one partition.
type partitionPeriods struct {
	duration  time.Duration
	records   float64 // of that partition
	otherWork float64 // on all other partitions
}

// costEstimates returns one member's estimate of the cost factor of each partition
// that made up much of its work. That is the factor at which the member was as fast
// with the partition as without it, or 1 if it was hardly slower.
func costEstimates(busy workPeriods, costs recordCosts, typicalSpeed float64) map[side.Partition]float64 {
	byPartition := map[side.Partition]partitionPeriods{}
	for _, period := range busy {
		work := costs.work(period)
		for _, records := range period.committed {
			with := byPartition[records.partition]
			with.duration += period.duration
			with.records += records.count
			with.otherWork += work
			with.otherWork -= costs.ofPartition(records.partition) * records.count
			byPartition[records.partition] = with
		}
	}

	factors := map[side.Partition]float64{}
	totalWork := costs.work(busy...)
	totalDuration := busy.duration()
	for partition, with := range byPartition {
		ownWork := costs.ofPartition(partition) * with.records
		if with.duration < minBusyTime || ownWork < minWorkShare*(ownWork+with.otherWork) {
			continue
		}
		speedWithout := typicalSpeed
		if durationWithout := totalDuration - with.duration; durationWithout >= minBusyTime {
			speedWithout = (totalWork - ownWork - with.otherWork) / durationWithout.Seconds()
		}
		expectedWork := speedWithout * with.duration.Seconds()
		workAtTopicCost := costs.ofTopic(partition.Topic) * with.records
		factor := 1.0
		if workAtTopicCost+with.otherWork < (1-minSlowdown)*expectedWork {
			factor = (expectedWork - with.otherWork) / workAtTopicCost
		}
		factors[partition] = factor
	}
	return factors
}

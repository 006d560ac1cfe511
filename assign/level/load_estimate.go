package level

import "example.com/kmon/internal/side"

// estimateLoad returns the group's load as of the last sample, or nil while the
// history is too short to tell. While a member is behind, it also refits h.costs.
func (h *history) estimateLoad() *groupLoad {
	if h.overdueEnds() == nil {
		return nil
	}
	load := &groupLoad{at: h.now(), members: make(map[memberKey]memberLoad, len(h.members))}
	var busy workPeriods
	for key, member := range h.members {
		load.members[key] = memberLoad{behind: member.behind, stalled: member.isStalled(load.at)}
		busy = append(busy, member.busy...)
	}
	if !load.anyBehind() {
		return load
	}

	// Topics' costs and partitions' factors depend on each other. So the costs are
	// fitted with the old factors, and then again with the new ones.
	costs := fitTopicCosts(busy, h.costs)
	typical, known := h.typicalSpeed(costs)
	if !known {
		return nil
	}
	costs.partitionFactors = h.findPartitionFactors(costs, typical)
	h.costs = fitTopicCosts(busy, costs)
	load.typicalSpeed, _ = h.typicalSpeed(h.costs)

	h.estimatePartitions(load)
	h.estimateMembers(load)
	h.excludePausingMembers(load)
	return load
}

// estimatePartitions sets load.partitions.
func (h *history) estimatePartitions(load *groupLoad) {
	oldest := h.logEnds[0]
	newest := h.logEnds[len(h.logEnds)-1]
	seconds := newest.at.Sub(oldest.at).Seconds()
	load.partitions = make(map[side.Partition]partitionLoad, len(newest.offsets))
	for partition, end := range newest.offsets {
		cost := h.costs.ofPartition(partition)
		workFrom := func(offset int64) float64 { return cost * float64(max(end-offset, 0)) }

		measured := partitionLoad{pinned: load.at.Before(h.pins[partition].until)}
		if commit, hasCommit := h.commits[partition]; hasCommit {
			measured.backlog = workFrom(commit)
		} else {
			measured.workWithoutCommit = workFrom(h.firstEnds[partition])
			// A new owner could skip records that the present one has yet to read.
			measured.pinned = true
		}
		if oldEnd, known := oldest.offsets[partition]; known {
			measured.inflow = workFrom(oldEnd) / seconds
		}
		load.partitions[partition] = measured
	}

	for _, member := range h.members {
		for _, partition := range member.partitions {
			measured := load.partitions[partition]
			if member.waiting[partition].paused {
				measured = partitionLoad{pinned: true, paused: true}
			}
			// A commitCheck can test a member's revoke only while that member is behind.
			if member.nonReporting && !member.behind {
				measured.pinned = true
			}
			load.partitions[partition] = measured
		}
	}
}

// estimateMembers completes load.members. It needs load.partitions and load.typicalSpeed.
func (h *history) estimateMembers(load *groupLoad) {
	assumed := h.assumedSpeed(load.typicalSpeed)
	outliers := load.outliers()
	for key, member := range h.members {
		measured := load.members[key]
		speed, _ := h.speedOf(member, load.typicalSpeed)
		measured.speed = speed
		if !member.isMeasured() {
			measured.speed = max(speed, assumed)
		}
		for _, partition := range member.partitions {
			measured.backlog += load.partitions[partition].backlog
		}
		measured.mustNotReceive = member.polls.wereLong(load.at)
		measured.nonReporting = member.nonReporting
		measured.pollsBounded = member.polls.areBounded(load.at)
		measured.ownsOnlyOutlier = len(member.partitions) == 1 && outliers[member.partitions[0]]
		// Safety must not rest on the assumed speed, which may be too high.
		measured.rejoinSeconds = h.rejoinSeconds(member, speed, load)
		load.members[key] = measured
	}
}

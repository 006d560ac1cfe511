package level

import (
	"time"

	"example.com/kmon/internal/side"
)

// A groupLoad is the leader's estimate of its group's work and speeds at one time.
// Work is measured in the seconds that a typical member needs for it, so such a
// member has a speed of about 1. A groupLoad is not modified once it is returned.
//
// If no member is behind, there is nothing to plan. Then only at, and the members'
// behind and stalled, are set.
type groupLoad struct {
	at           time.Time
	partitions   map[side.Partition]partitionLoad
	members      map[memberKey]memberLoad
	typicalSpeed float64 // the median of the measured speeds
}

type partitionLoad struct {
	backlog float64 // the work between its commit and its log end; 0 without a commit
	inflow  float64 // the work that arrives each second
	// workWithoutCommit is the work that has been seen to arrive while it has had no
	// commit. It is 0 if it has one.
	workWithoutCommit float64
	pinned            bool // it must stay with its owner for now
	paused            bool // its owner has paused it, so it is pinned and has no work
}

func (p partitionLoad) hasWork() bool { return p.backlog > 0 || p.inflow > 0 }

type memberLoad struct {
	speed   float64 // the work that it does each second when it is busy
	backlog float64 // the sum over its partitions
	behind  bool    // see memberHistory.behind
	stalled bool    // it has stopped committing although records are overdue

	mustNotReceive  bool // no partition may move to it, because of its pauses or its long polls
	nonReporting    bool // it sends neither reports nor notes
	pollsBounded    bool // its notes prove that its polls do not grow with its backlog
	ownsOnlyOutlier bool // it has one partition, which is an outlier
	// rejoinSeconds is the longest that it may take to rejoin in a rebalance. It is
	// infinite if the member may be stuck.
	rejoinSeconds float64
}

func (l *groupLoad) anyBehind() bool {
	for _, member := range l.members {
		if member.behind {
			return true
		}
	}
	return false
}

func (l *groupLoad) anyPaused() bool {
	for _, partition := range l.partitions {
		if partition.paused {
			return true
		}
	}
	return false
}

// longestRejoin returns the most seconds that any of these members may take to
// rejoin. A member that is not in the load is new and has polled nothing, so it counts as 0.
func (l *groupLoad) longestRejoin(members []memberKey) float64 {
	var seconds float64
	for _, key := range members {
		seconds = max(seconds, l.members[key].rejoinSeconds)
	}
	return seconds
}

// planInputFor returns the load with the numbering of a group. A new member is
// assumed to have the typical speed, and a new partition to be empty.
func (l *groupLoad) planInputFor(joined *joinedGroup) planInput {
	input := planInput{
		group:   joined.Group,
		work:    make([]float64, joined.Partitions()),
		pinned:  make([]bool, joined.Partitions()),
		members: make([]memberLoad, len(joined.keys)),
	}
	for p, partition := range joined.allPartitions() {
		measured := l.partitions[partition]
		input.work[p] = measured.backlog + horizon*measured.inflow
		input.pinned[p] = measured.pinned
	}
	for number, key := range joined.keys {
		member, known := l.members[key]
		if !known {
			member.speed = l.typicalSpeed
		}
		input.members[number] = member
	}
	return input
}

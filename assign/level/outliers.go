package level

import (
	"maps"
	"time"

	"example.com/kmon/assign/internal/group"
	"example.com/kmon/internal/side"
)

// An outlier is a partition whose backlog is far above the others'. If no member
// can keep up with it, errors in the measured speeds would move it from member to
// member forever. So an outlier that has moved is pinned to its new owner, for a
// longer time after each move.
const (
	// outlierFactor is how many times the other partitions' mean backlog an
	// outlier's backlog exceeds.
	outlierFactor = 4

	firstPinDuration = 2 * time.Minute
	pinGrowthFactor  = 4
	maxPinDuration   = 32 * time.Minute

	// outlierMinGain is the share of its owner's finish time that moving an outlier
	// must gain once it is that member's only partition. Few other members are busy
	// by then, so their speeds are poorly known.
	outlierMinGain = 0.35
)

// A pin keeps a partition with its owner for a time. The zero value has expired.
type pin struct {
	until    time.Time
	duration time.Duration // in all, from which the next pin's follows
}

// pinMovedOutliers pins the outliers that target moves.
func (h *history) pinMovedOutliers(s sample, target group.Plan, load *groupLoad) {
	if h.pins == nil {
		h.pins = map[side.Partition]pin{}
	}
	// A partition that has stayed put for twice its pin's duration starts over.
	maps.DeleteFunc(h.pins, func(_ side.Partition, old pin) bool { return s.at.Sub(old.until) > old.duration })

	outliers := load.outliers()
	for p, partition := range s.joined.allPartitions() {
		if target[p] == s.owners[p] || !outliers[partition] {
			continue
		}
		duration := max(firstPinDuration, pinGrowthFactor*h.pins[partition].duration)
		duration = min(duration, maxPinDuration)
		h.pins[partition] = pin{until: s.at.Add(duration), duration: duration}
	}
}

// outliers returns the set of partitions that are outliers.
func (l *groupLoad) outliers() map[side.Partition]bool {
	var total float64
	for _, measured := range l.partitions {
		total += measured.backlog
	}
	others := float64(len(l.partitions) - 1)
	outliers := map[side.Partition]bool{}
	for partition, measured := range l.partitions {
		othersBacklog := total - measured.backlog
		if measured.backlog*others > outlierFactor*othersBacklog {
			outliers[partition] = true
		}
	}
	return outliers
}

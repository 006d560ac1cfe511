package level

import (
	"maps"
	"time"

	"example.com/kmon/assign/internal/group"
	"example.com/kmon/internal/side"
)

// A partition that no member can keep up with would tour the group on errors of
// measurement. So one whose backlog stands out rests after a move, longer each time.
const (
	outlierFactor = 4 // times the other partitions' mean backlog
	firstRest     = 2 * time.Minute
	restGrowth    = 4
	longestRest   = 32 * time.Minute
	// outlierDoubt is the share of its finish time that an outlier must gain once it
	// has a member to itself. Few others are busy then, so speeds are poorly known.
	outlierDoubt = 0.35
)

type rest struct {
	until  time.Time
	length time.Duration
}

// noteMoves puts to rest the outliers that a target moves.
func (h *history) noteMoves(s sample, target group.Plan, l *load) {
	if h.rests == nil {
		h.rests = map[side.Partition]rest{}
	}
	maps.DeleteFunc(h.rests, func(_ side.Partition, r rest) bool { return s.at.Sub(r.until) > r.length })

	outliers := l.outliers()
	for p, name := range s.roster.partitions() {
		if target[p] != s.owners[p] && outliers[name] {
			length := min(max(firstRest, restGrowth*h.rests[name].length), longestRest)
			h.rests[name] = rest{until: s.at.Add(length), length: length}
		}
	}
}

// outliers returns the partitions whose backlog stands out.
func (l *load) outliers() map[side.Partition]bool {
	var total float64
	for _, p := range l.partitions {
		total += p.backlog
	}
	found := map[side.Partition]bool{}
	for name, p := range l.partitions {
		if p.backlog*float64(len(l.partitions)-1) > outlierFactor*(total-p.backlog) {
			found[name] = true
		}
	}
	return found
}

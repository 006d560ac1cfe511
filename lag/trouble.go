package lag

import (
	"slices"

	"example.com/kmon/internal/causes"
)

// troubleOf ranks a status for the choice of series that are not folded. It is 0 for OK.
func troubleOf(status Status, cause string) uint8 {
	if status == OK || cause == causes.NotSubscribed {
		return 0
	}
	return uint8(max(slices.Index(statusesBestFirst(), status), 0))
}

// trouble is that of the group's worst partition, or its own if that is worse.
func (g *Group) trouble() uint8 {
	worst := troubleOf(g.Status, g.Cause)
	for i := range g.Partitions {
		worst = max(worst, troubleOf(g.Partitions[i].Status, g.Partitions[i].Cause))
	}
	return worst
}

package level

import (
	"math"
	"slices"

	"example.com/kmon/assign/internal/group"
)

// place plans for a group whose members or topics changed while it is behind.
// Evening the counts now would undo what leveling has done. It is pure.
func place(pr problem, owners group.Plan) group.Plan {
	b := newBoard(pr, owners)
	var newcomers []int32
	for m, s := range b.seats {
		if s.count == 0 {
			newcomers = append(newcomers, int32(m))
		}
	}
	b.placeOrphans()
	// Resting partitions stay, and a share that counted them would be made up of the others.
	var free int
	for _, resting := range pr.resting {
		if !resting {
			free++
		}
	}
	// One each comes first, since there may not be enough for a whole share.
	for _, share := range []int{1, free / max(len(b.seats), 1)} {
		for _, m := range newcomers {
			b.topUp(m, share)
		}
	}
	return b.relieve().target
}

// placeOrphans gives the partitions without an owner, heaviest first, to
// whoever would finish them soonest.
func (b *board) placeOrphans() {
	var orphans []int32
	for p, owner := range b.plan {
		if owner == group.Nobody {
			orphans = append(orphans, int32(p))
		}
	}
	slices.SortFunc(orphans, b.byWeight)
	for _, p := range slices.Backward(orphans) {
		if reader := b.soonestReader(p); reader != group.Nobody {
			b.move(p, reader)
		}
	}
}

func (b *board) soonestReader(orphan int32) int32 {
	best := int32(group.Nobody)
	soonest := math.Inf(1)
	for m := range int32(len(b.seats)) {
		// A pause for each partition held spreads those that weigh nothing yet.
		finish := b.finish(m, b.weights[orphan]) + pause*float64(b.seats[m].count)
		if finish >= soonest || !b.canRead(m, orphan) {
			continue
		}
		if !b.accepts(m) {
			finish = math.MaxFloat64 // only if nobody else reads it
		} else if b.isRemote(m, orphan) {
			finish += pause
		}
		if finish < soonest {
			best = m
			soonest = finish
		}
	}
	return best
}

// topUp brings a member to a share of partitions, each time with a middling one
// from the member above that share who would finish last.
func (b *board) topUp(member int32, share int) {
	var scratch []int32
	for b.seats[member].count < share {
		donor := b.latest(func(m int32) bool { return b.seats[m].count > share && b.hasOffer(m, member) })
		if donor == group.Nobody {
			return
		}
		offers := b.offers(donor, member, &scratch)
		b.move(offers[len(offers)/2], member)
	}
}

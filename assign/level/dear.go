package level

import (
	"cmp"
	"slices"
	"time"

	"example.com/kmon/internal/side"
)

// A partition with dearer records than the rest of its topic makes its owner look
// slow. Only a second owner can tell the two apart: the slowness follows it.
const (
	// leastSlowdown is the share of its speed that an owner must have lost.
	leastSlowdown = 0.15
	// leastShare is the share of an owner's work that a partition must be, to be blamed.
	leastShare = 0.2
)

// findDear returns the cost factors of the partitions that slowed the owners that
// were busy with them. It takes two to name a partition, and one more for each former
// owner that was not slowed, since that may be an error of measurement.
func (h *history) findDear(c costs, typicalSpeed float64) map[side.Partition]float64 {
	measured, behind := h.measuredMembers()
	if measured < 2 { // the typical speed is then the one owner's own
		return c.dear
	}
	dear := map[side.Partition]float64{}
	for name, factor := range c.dear {
		if _, exists := h.commits[name]; exists {
			dear[name] = factor
		}
	}
	for name, v := range h.slowdownVotes(c, typicalSpeed) {
		known := c.factor(name) > 1
		switch {
		case known && behind < 2:
			// What is left of the others' spans as they expire is no measure of its owner.
		case v.cleared:
			delete(dear, name)
		case known && v.slowed > 0, v.slowed >= 2+v.unslowed:
			dear[name] = v.leastFactor
		}
	}
	return dear
}

// A vote sums up how a partition's owners fared with it.
type vote struct {
	slowed      int
	leastFactor float64 // of those who were
	unslowed    int     // former owners
	cleared     bool    // its present owner is not slowed
}

func (h *history) slowdownVotes(c costs, typicalSpeed float64) map[side.Partition]vote {
	votes := map[side.Partition]vote{}
	for _, t := range h.members {
		for name, factor := range testimony(t.busy, c, typicalSpeed) {
			v := votes[name]
			switch {
			case factor > 1:
				v.slowed++
				v.leastFactor = min(cmp.Or(v.leastFactor, factor), factor)
			case slices.Contains(t.partitions, name):
				v.cleared = true
			default:
				v.unslowed++
			}
			votes[name] = v
		}
	}
	return votes
}

// measuredMembers counts those whose speed is known, and how many of them are still behind.
func (h *history) measuredMembers() (measured, behind int) {
	for _, t := range h.members {
		if !t.isMeasured() {
			continue
		}
		measured++
		if t.behind {
			behind++
		}
	}
	return measured, behind
}

// testimony returns, for each of a member's main partitions, the cost factor at
// which the member was as fast with it as without: 1 if it was hardly slower.
func testimony(busy spans, c costs, typicalSpeed float64) map[side.Partition]float64 {
	type stint struct {
		length          time.Duration
		records, others float64 // the partition's records, and the work done beside them
	}
	stints := map[side.Partition]stint{}
	for _, s := range busy {
		work := c.work(s)
		for _, r := range s.records {
			st := stints[r.partition]
			stints[r.partition] = stint{st.length + s.length, st.records + r.count, st.others + work - c.of(r.partition)*r.count}
		}
	}

	factors := map[side.Partition]float64{}
	allWork := c.work(busy...)
	allLength := busy.length()
	for name, st := range stints {
		own := c.of(name) * st.records
		plain := c.ofTopic(name.Topic) * st.records
		if st.length < leastEvidence || own < leastShare*(own+st.others) {
			continue
		}
		speed := typicalSpeed
		if without := allLength - st.length; without >= leastEvidence {
			speed = (allWork - own - st.others) / without.Seconds()
		}
		factors[name] = 1
		if capacity := speed * st.length.Seconds(); plain+st.others < (1-leastSlowdown)*capacity {
			factors[name] = (capacity - st.others) / plain
		}
	}
	return factors
}

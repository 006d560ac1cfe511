package level

import (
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

// findDear returns the cost factors of the partitions that slowed every owner
// that was busy with them. It takes two to name a partition, and its present owner
// to clear it: what is left of a former owner's spans as they expire proves nothing new.
func (h *history) findDear(c costs, typicalSpeed float64) map[side.Partition]float64 {
	if h.measuredMembers() < 2 { // the typical speed is then the one owner's own
		return c.dear
	}
	least, witnesses := map[side.Partition]float64{}, map[side.Partition]int{}
	for _, t := range h.members {
		for name, factor := range testimony(t.busy, c, typicalSpeed) {
			if factor == 1 && c.factor(name) > 1 && !slices.Contains(t.partitions, name) {
				continue
			}
			if witnesses[name]++; witnesses[name] == 1 || factor < least[name] {
				least[name] = factor
			}
		}
	}
	dear := map[side.Partition]float64{}
	for name, factor := range c.dear {
		if _, exists := h.commits[name]; exists && witnesses[name] == 0 {
			dear[name] = factor
		}
	}
	for name, factor := range least {
		if factor > 1 && (witnesses[name] > 1 || c.factor(name) > 1) {
			dear[name] = factor
		}
	}
	return dear
}

func (h *history) measuredMembers() (n int) {
	for _, t := range h.members {
		if t.busy.length() >= leastEvidence {
			n++
		}
	}
	return n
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
	allWork, allLength := c.work(busy...), busy.length()
	for name, st := range stints {
		own, plain := c.of(name)*st.records, c.ofTopic(name.Topic)*st.records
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

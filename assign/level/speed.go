package level

import "slices"

// typicalSpeed returns the median speed of the measured members, and whether there are any.
func (h *history) typicalSpeed(costs recordCosts) (speed float64, known bool) {
	var speeds []float64
	for _, member := range h.members {
		if member.isMeasured() {
			speeds = append(speeds, costs.speed(member.busy))
		}
	}
	if len(speeds) == 0 {
		return 0, false
	}
	slices.Sort(speeds)
	return speeds[len(speeds)/2], true
}

// speedOf returns a member's speed, and whether it comes from the member's own
// commits. If it does not, it is the typical speed.
func (h *history) speedOf(member *memberHistory, typical float64) (speed float64, known bool) {
	speed = typical
	if member.isMeasured() {
		speed = h.cautiousSpeed(member.busy, typical)
		known = true
	}
	showsItsLimit := known && member.behind
	if showsItsLimit || member.recent.duration() < minBusyTime {
		return speed, known
	}
	// A member can do at least as much as it is doing now.
	throughput := h.cautiousSpeed(member.recent, typical)
	if throughput > typical {
		known = true
	}
	return max(speed, throughput), known
}

// cautiousSpeed returns the speed in some periods. A speed above the typical one
// counts only as far as the samples prove it, because any member whose speed is
// overestimated would be given the largest backlog.
func (h *history) cautiousSpeed(periods workPeriods, typical float64) float64 {
	limit := max(typical, h.costs.provenSpeed(periods))
	return min(h.costs.speed(periods), limit)
}

// assumedSpeed returns the speed to plan with for members that have not been
// behind, and so have not shown their limit. It can exceed the typical speed: if
// the few members that are behind are slower than those that keep up, the latter
// are the better guide. At least one member must be measured.
func (h *history) assumedSpeed(typical float64) float64 {
	var speeds []float64
	for _, member := range h.members {
		if speed, known := h.speedOf(member, typical); known {
			speeds = append(speeds, speed)
		}
	}
	slices.Sort(speeds)
	// With only one member measured, the other speeds merely reflect traffic. Their
	// median would make the busiest member look like the one with the most to spare.
	if measured, _ := h.countMeasured(); measured < 2 {
		return speeds[len(speeds)-1]
	}
	median := speeds[(len(speeds)-1)/2]
	return max(typical, median)
}

// countMeasured returns how many members have a measured speed, and how many of
// those are still behind.
func (h *history) countMeasured() (measured, behind int) {
	for _, member := range h.members {
		if !member.isMeasured() {
			continue
		}
		measured++
		if member.behind {
			behind++
		}
	}
	return measured, behind
}

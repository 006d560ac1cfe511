package metrics

import "slices"

// shareACluster reports whether any two of the parts have one cluster name, and so may
// report the same things.
func shareACluster(parts []*Meter) bool {
	var names []string
	for _, m := range parts {
		name := m.ClusterName()
		if name == "" {
			continue
		}
		if slices.Contains(names, name) {
			return true
		}
		names = append(names, name)
	}
	return false
}

// withoutRepeats leaves, of each thing that several parts report, the points of the part
// that reports the worst. It works in place.
func (in *instrument) withoutRepeats(points []point) []point {
	worst := make(map[seriesKey]point, len(points))
	for _, p := range points {
		subject := subjectOf(p.series)
		if other, seen := worst[subject]; !seen || in.isWorse(p, other) {
			worst[subject] = p
		}
	}
	return slices.DeleteFunc(points, func(p point) bool { return p.part != worst[subjectOf(p.series)].part })
}

// subjectOf identifies what a series is about. A group's statuses are one subject, or a
// partition on which two parts disagree would be counted under both of its statuses.
func subjectOf(s *Series) seriesKey {
	if coarser := s.fold(); coarser.level == statusLevel {
		return seriesKeyOf(coarser.series)
	}
	return seriesKeyOf(s)
}

func (in *instrument) isWorse(a, b point) bool {
	if a.trouble.Own != b.trouble.Own {
		return a.trouble.Own > b.trouble.Own
	}
	return in.badness(a.value) > in.badness(b.value)
}

package metrics

import (
	"cmp"
	"slices"

	"go.opentelemetry.io/otel/attribute"
)

// Trouble ranks a point before its value does, when not all can keep their series. Higher
// is worse, and 0 is no trouble.
type Trouble struct {
	Own uint8
	// Group is that of the point's whole group. The partition that is to blame for it may
	// have no point, if its value is unknown.
	Group uint8
}

// The values of a healthy group go up and down, and its series would come and go with
// them. So for a metric with a Noise, what has a series is ranked by its recent peak, and
// gives way only to something that is clearly worse.
const (
	incumbentFactor = 2
	peakDecay       = 0.99 // for each collection
)

// peaks has an entry for each branch and leaf that a collection has kept.
type peaks map[seriesKey]float64

// A seriesKey identifies a partition's series without preparing its attributes.
type seriesKey struct {
	series    attribute.Distinct
	partition int64 // or -1
}

func seriesKeyOf(s *Series) seriesKey {
	if s.topic != nil {
		return seriesKey{s.topic.identity(), int64(s.partition)}
	}
	return seriesKey{s.identity(), -1}
}

func (p peaks) of(s *Series) (peak float64, incumbent bool) {
	// Most partitions have never been exported, which spares them the map.
	if s.prepared.Load() != nil {
		peak, incumbent = p[seriesKeyOf(s)]
	}
	return peak, incumbent
}

// A candidate is a branch or a leaf that could be kept.
type candidate struct {
	index     int
	weight    float64
	trouble   uint8
	incumbent bool
}

func (t *tree) candidate(index int, s *Series, value float64, trouble uint8) candidate {
	peak, incumbent := t.incumbents.of(s)
	weight := t.weight(value, peak)
	if incumbent && t.Noise > 0 {
		weight *= incumbentFactor
	}
	return candidate{index: index, weight: weight, trouble: trouble, incumbent: incumbent}
}

func (t *tree) noteKept(s *Series, value float64) {
	key := seriesKeyOf(s)
	t.successors[key] = t.weight(value, t.incumbents[key])
}

// weight is higher for a worse value. peak is the last collection's weight, or 0.
func (in *instrument) weight(value, peak float64) float64 {
	if in.Noise == 0 {
		return in.badness(value)
	}
	weight := max(value, 0) + in.Noise
	if in.LowIsBad {
		weight = 1 / weight
	}
	return max(weight, peak*peakDecay)
}

func worstFirst(a, b candidate) int {
	switch {
	case a.trouble != b.trouble:
		return cmp.Compare(b.trouble, a.trouble)
	case a.weight != b.weight:
		return cmp.Compare(b.weight, a.weight)
	case a.incumbent == b.incumbent:
		return cmp.Compare(a.index, b.index)
	case a.incumbent:
		return -1
	default:
		return 1
	}
}

// A shortlist finds the worst few of very many candidates, without sorting them all.
type shortlist struct {
	length     int
	candidates []candidate
	// isFull is true once the first length candidates are sorted, and others have been dropped.
	isFull bool
}

func (s *shortlist) offer(c candidate) {
	if s.isFull && worstFirst(c, s.candidates[s.length-1]) > 0 {
		return
	}
	s.candidates = append(s.candidates, c)
	if len(s.candidates) == 2*s.length {
		s.candidates = s.sorted()
		s.isFull = true
	}
}

func (s *shortlist) sorted() []candidate {
	slices.SortFunc(s.candidates, worstFirst)
	return s.candidates[:min(len(s.candidates), s.length)]
}

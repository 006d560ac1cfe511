package metrics

import (
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"example.com/kmon/internal/timing"
)

// A Collection gathers the present values of gauges and up-down counters.
// What is not set has no series, which is how unknown is exported.
type Collection struct {
	points [][]point // by the index of the definition
	folded []int     // how many series the parts have folded themselves, by the same index
	set    *instrumentSet
	part   int32 // numbers the part that is setting its values
}

type point struct {
	series  *Series
	value   float64
	trouble Trouble
	part    int32
}

// Float sets one series.
func (c *Collection) Float(r Reading, s *Series, v float64) { c.Ranked(r, s, v, Trouble{}) }

// Ranked sets one series of something that has a status.
func (c *Collection) Ranked(r Reading, s *Series, v float64, trouble Trouble) {
	if c.set.defs[r.index] != r.Def {
		panic(r.Name + " is a metric of another part")
	}
	points := &c.points[r.index]
	if *points == nil {
		*points = make([]point, 0, c.set.observed[r.Def].lastPoints.Load())
	}
	*points = append(*points, point{s, v, trouble, c.part})
}

// Folded adds to kmon.series.folded, for series that the part has merged before setting them.
func (c *Collection) Folded(r Reading, series int) { c.folded[r.index] += series }

// Int sets one series.
func (c *Collection) Int(r Reading, s *Series, v int64) { c.Float(r, s, float64(v)) }

// Bool sets one series to 1 or 0.
func (c *Collection) Bool(r Reading, s *Series, v bool) {
	if v {
		c.Float(r, s, 1)
	} else {
		c.Float(r, s, 0)
	}
}

// Age sets one series to the seconds from since to now, or to 0 if since is zero.
func (c *Collection) Age(r Reading, s *Series, since, now time.Time) {
	c.Float(r, s, max(timing.Age(since, now), 0).Seconds())
}

// export returns how many points it had to fold. shared says that they come from several parts.
func (in *instrument) export(o metric.Observer, points []point, shared bool) (folded int) {
	var kept *peaks
	if len(points) > MaxSeries {
		points, folded, kept = in.fold(points)
	} else if shared && in.Kind == KindGauge {
		points = in.merged(points)
	}
	in.incumbents.Store(kept)
	for _, p := range points {
		if in.whole != nil {
			o.ObserveInt64(in.whole, int64(p.value), p.series.attrs().observe[:]...)
		} else {
			o.ObserveFloat64(in.fractional, p.value, p.series.attrs().observe[:]...)
		}
	}
	return folded
}

// merged leaves one point for each series. Two parts that have no name of their
// own, such as the balancers of one group, can set the same one, and of a gauge the
// SDK would keep whichever came last.
func (in *instrument) merged(points []point) []point {
	set := in.newPointSet(len(points))
	for _, p := range points {
		set.add(p.series, p.value)
	}
	return set.points
}

func (in *instrument) badness(value float64) float64 {
	if in.LowIsBad {
		return -value
	}
	return value
}

// combine returns the sum of an up-down counter's values, or the worse of a gauge's.
func (in *instrument) combine(a, b float64) float64 {
	switch {
	case in.Kind == KindUpDownCounter:
		return a + b
	case in.LowIsBad:
		return min(a, b)
	default:
		return max(a, b)
	}
}

// A pointSet has one point for each series, which combines the values that it was given.
type pointSet struct {
	instrument *instrument
	points     []point
	index      map[attribute.Distinct]int
}

func (in *instrument) newPointSet(size int) pointSet {
	return pointSet{in, make([]point, 0, size), make(map[attribute.Distinct]int, size)}
}

func (set *pointSet) add(s *Series, value float64) {
	if i, there := set.index[s.identity()]; there {
		set.points[i].value = set.instrument.combine(set.points[i].value, value)
		return
	}
	set.index[s.identity()] = len(set.points)
	set.points = append(set.points, point{series: s, value: value})
}

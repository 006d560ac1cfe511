package metrics

import (
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

// A Collection gathers the present values of gauges and up-down counters.
// What is not set has no series, which is how unknown is exported.
type Collection struct {
	points map[*Def]*[]point
	set    *instrumentSet
}

type point struct {
	series *Series
	value  float64
}

// Float sets one series.
func (c *Collection) Float(r Reading, s *Series, v float64) {
	points := c.points[r.Def]
	if points == nil {
		points = new(make([]point, 0, c.set.observed[r.Def].lastPoints.Load()))
		c.points[r.Def] = points
	}
	*points = append(*points, point{s, v})
}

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
	if since.IsZero() {
		since = now
	}
	c.Float(r, s, max(now.Sub(since), 0).Seconds())
}

// export returns how many points it had to fold.
func (in *instrument) export(o metric.Observer, points []point) (folded int) {
	in.lastPoints.Store(int64(len(points)))
	folded = len(points) - MaxSeries
	if folded > 0 {
		points = in.capped(points)
	}
	for _, p := range points {
		if in.whole != nil {
			o.ObserveInt64(in.whole, int64(p.value), p.series.attrs().observe[:]...)
		} else {
			o.ObserveFloat64(in.fractional, p.value, p.series.attrs().observe[:]...)
		}
	}
	return folded
}

// capped keeps the worst points and folds the rest: into their sum for an
// up-down counter, and into the worst of them for a gauge. Of equal points it
// keeps the first, so that the same series survive each collection.
func (in *instrument) capped(points []point) []point {
	badness := make([]float64, len(points))
	for i, p := range points {
		badness[i] = in.badness(p.value)
	}
	slices.Sort(badness)
	worst := badness[len(badness)-MaxSeries:]
	threshold := worst[0]
	ties := 0
	for ties < len(worst) && worst[ties] == threshold {
		ties++
	}

	kept := in.newPointSet(MaxSeries + maxFolded)
	rest := points[:0]
	for _, p := range points {
		switch bad := in.badness(p.value); {
		case bad == threshold && ties > 0:
			ties--
			fallthrough
		case bad > threshold:
			kept.add(p.series, p.value)
		default:
			rest = append(rest, p)
		}
	}
	for _, p := range rest {
		kept.add(place(p.series, kept.index), p.value)
	}
	return kept.points
}

// merged leaves one point for each series. Two parts that have no name of their
// own, such as canaries on two clusters, can set the same one, and of a gauge the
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

// A pointSet has one point for each series: the sum of an up-down counter's
// values, or the worst of a gauge's.
type pointSet struct {
	instrument *instrument
	points     []point
	index      map[attribute.Distinct]int
}

func (in *instrument) newPointSet(size int) pointSet {
	return pointSet{in, make([]point, 0, size), make(map[attribute.Distinct]int, size)}
}

func (set *pointSet) add(s *Series, value float64) {
	in := set.instrument
	switch i, there := set.index[s.identity()]; {
	case !there:
		set.index[s.identity()] = len(set.points)
		set.points = append(set.points, point{s, value})
	case in.Kind == KindUpDownCounter:
		set.points[i].value += value
	case in.badness(value) > in.badness(set.points[i].value):
		set.points[i].value = value
	}
}

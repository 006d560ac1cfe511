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
	points map[Name]*[]point
	set    *instrumentSet
}

type point struct {
	series *Series
	value  float64
}

// Float sets one series.
func (c *Collection) Float(name Name, s *Series, v float64) {
	points := c.points[name]
	if points == nil {
		points = new(make([]point, 0, c.set.observed[name].lastPoints.Load()))
		c.points[name] = points
	}
	*points = append(*points, point{s, v})
}

// Int sets one series.
func (c *Collection) Int(name Name, s *Series, v int64) { c.Float(name, s, float64(v)) }

// Bool sets one series to 1 or 0.
func (c *Collection) Bool(name Name, s *Series, v bool) {
	if v {
		c.Float(name, s, 1)
	} else {
		c.Float(name, s, 0)
	}
}

// Age sets one series to the seconds from since to now, or to 0 if since is zero.
func (c *Collection) Age(name Name, s *Series, since, now time.Time) {
	if since.IsZero() {
		since = now
	}
	c.Float(name, s, max(now.Sub(since), 0).Seconds())
}

// export returns how many points it had to fold.
func (in *instrument) export(o metric.Observer, points []point) (folded int) {
	in.lastPoints.Store(int64(len(points)))
	if folded = len(points) - MaxSeries; folded > 0 {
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
	sign := 1.0
	if in.LowIsBad {
		sign = -1
	}
	badness := make([]float64, len(points))
	for i, p := range points {
		badness[i] = sign * p.value
	}
	slices.Sort(badness)
	worst := badness[len(badness)-MaxSeries:]
	threshold, ties := worst[0], 0
	for ties < len(worst) && worst[ties] == threshold {
		ties++
	}

	kept := make([]point, 0, MaxSeries+maxFolded)
	index := make(map[attribute.Distinct]int, cap(kept))
	keep := func(s *Series, value float64) {
		switch i, there := index[s.identity()]; {
		case !there:
			index[s.identity()] = len(kept)
			kept = append(kept, point{s, value})
		case in.Kind == UpDownCounter:
			kept[i].value += value
		case sign*value > sign*kept[i].value:
			kept[i].value = value
		}
	}
	rest := points[:0]
	for _, p := range points {
		switch bad := sign * p.value; {
		case bad == threshold && ties > 0:
			ties--
			fallthrough
		case bad > threshold:
			keep(p.series, p.value)
		default:
			rest = append(rest, p)
		}
	}
	for _, p := range rest {
		keep(place(p.series, index), p.value)
	}
	return kept
}

package metrics

import (
	"cmp"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

// A Collection gathers the present values of gauges and up-down counters.
// What is not set has no series, which is how unknown is exported.
type Collection struct {
	points map[Name][]point
}

type point struct {
	series *Series
	value  float64
}

// Float sets one series.
func (c *Collection) Float(name Name, s *Series, v float64) {
	c.points[name] = append(c.points[name], point{s, v})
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
	if folded = len(points) - MaxSeries; folded > 0 {
		points = in.capped(points)
	}
	for _, p := range points {
		if in.whole != nil {
			o.ObserveInt64(in.whole, int64(p.value), p.series.attrs().observe...)
		} else {
			o.ObserveFloat64(in.fractional, p.value, p.series.attrs().observe...)
		}
	}
	return folded
}

// capped keeps the worst points and folds the rest: into their sum for an
// up-down counter, and into the worst of them for a gauge. Equal points keep
// their order, so that the same series survive each collection.
func (in *instrument) capped(points []point) []point {
	slices.SortStableFunc(points, func(a, b point) int {
		if in.LowIsBad {
			return cmp.Compare(a.value, b.value)
		}
		return cmp.Compare(b.value, a.value)
	})
	kept := make([]point, 0, MaxSeries+maxFolded)
	index := make(map[attribute.Distinct]int, cap(kept))
	for _, p := range points {
		s := place(p.series, index)
		if i, there := index[s.identity()]; !there {
			index[s.identity()] = len(kept)
			kept = append(kept, point{s, p.value})
		} else if in.Kind == UpDownCounter {
			kept[i].value += p.value
		}
	}
	return kept
}

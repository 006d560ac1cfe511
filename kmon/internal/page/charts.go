package page

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/kmon/hooks"
)

// Charts are inline SVG. They are sized by SVG attributes, because the page's
// Content-Security-Policy allows no style attribute.

// A Bar is one row of a bar chart.
type Bar struct {
	Label string
	Value string  // as it is printed beside the bar
	Width float64 // the raw value, until scaled makes it a percentage of the longest bar
	Own   bool    // the bar stands for the client shown, and is highlighted
}

// memberBars returns a bar for each member if the client leads its group. Any other
// member knows only its own partitions, and gets a bar for each topic. If there are
// too many bars, those in the middle are left out, so that both extremes show.
func memberBars(m *hooks.Member) Top[Bar] {
	var bars []Bar
	add := func(label string, partitions int, own bool) {
		bars = append(bars, Bar{Label: label, Value: count(int64(partitions)), Width: float64(partitions), Own: own})
	}
	if m.Assignment != nil {
		for _, share := range m.Assignment.Members {
			add(cmp.Or(share.InstanceID, share.ID), share.Partitions, share.ID == m.ID)
		}
	} else {
		for _, topic := range slices.Sorted(maps.Keys(m.Owned)) {
			add(topic, len(m.Owned[topic]), true)
		}
	}
	slices.SortStableFunc(bars, func(a, b Bar) int { return cmp.Compare(b.Width, a.Width) })
	more := max(len(bars)-maxMembers, 0)
	if more > 0 {
		bars = slices.Delete(bars, maxMembers/2, maxMembers/2+more)
	}
	return Top[Bar]{Items: scaled(bars), More: int64(more)}
}

func roundTripBars(trips []hooks.RoundTrips) Top[Bar] {
	var bars []Bar
	for _, t := range trips {
		bars = append(bars, Bar{
			Label: fmt.Sprint("broker ", t.Broker),
			Value: seconds(t.MeanSeconds) + ", at most " + seconds(t.MaxSeconds),
			Width: t.MeanSeconds,
			Own:   true,
		})
	}
	slices.SortStableFunc(bars, func(a, b Bar) int { return cmp.Compare(b.Width, a.Width) })
	return top(scaled(bars), maxMembers)
}

// scaled turns the widths into percentages of the first bar, which must be the longest.
func scaled(bars []Bar) []Bar {
	if len(bars) > 0 && bars[0].Width > 0 {
		longest := bars[0].Width
		for i := range bars {
			bars[i].Width *= 100 / longest
		}
	}
	return bars
}

// An Episode is one rebalance, as a row of the timeline.
type Episode struct {
	hooks.Rebalance
	Took     time.Duration
	Segments []Segment
}

// A Segment is one phase of a rebalance, placed in its row.
type Segment struct {
	Name string
	Took time.Duration
	// X and Width are percentages of the row's width.
	X, Width float64
}

// minSegmentWidth keeps a quick phase visible. It is a percentage of the row's width.
const minSegmentWidth = 0.8

// timeline lays out the latest rebalances, newest first, on one scale.
func timeline(m *hooks.Member, now time.Time) []Episode {
	all := m.Rebalances
	if m.Rebalancing != nil {
		all = append(slices.Clip(all), *m.Rebalancing)
	}
	latest := all[max(len(all)-maxRebalances, 0):]

	var rows []Episode
	longest := time.Millisecond
	for _, r := range slices.Backward(latest) {
		took := cmp.Or(r.End, now).Sub(r.Start)
		rows = append(rows, Episode{Rebalance: r, Took: took})
		longest = max(longest, took)
	}
	// The scale leaves room for six phases that are drawn wider than they were.
	widthPerSecond := (100 - 6*minSegmentWidth) / longest.Seconds()
	for i := range rows {
		rows[i].Segments = segments(rows[i].Rebalance, widthPerSecond, now)
	}
	return rows
}

// segments places a rebalance's phases. One that was widened pushes the next to the right.
func segments(r hooks.Rebalance, widthPerSecond float64, now time.Time) []Segment {
	var placed []Segment
	previousEnd := 0.0
	for _, phase := range r.Phases {
		took := cmp.Or(phase.End, now).Sub(phase.Start)
		s := Segment{
			Name:  phase.Name,
			Took:  took,
			X:     max(phase.Start.Sub(r.Start).Seconds()*widthPerSecond, previousEnd),
			Width: max(took.Seconds()*widthPerSecond, minSegmentWidth),
		}
		placed = append(placed, s)
		previousEnd = s.X + s.Width
	}
	return placed
}

// sparkline returns the points of an SVG polyline in a box of 60 by 16, whose bottom stands for 0.
func sparkline(values []int64) string {
	if len(values) < 2 {
		return ""
	}
	highest := float64(max(slices.Max(values), 1))
	points := make([]string, len(values))
	for i, v := range values {
		x := 60 * float64(i) / float64(len(values)-1)
		y := 15 - 14*float64(v)/highest
		points[i] = fmt.Sprintf("%.1f,%.1f", x, y)
	}
	return strings.Join(points, " ")
}

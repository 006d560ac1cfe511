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

// Charts are inline SVG, sized by attributes: the policy allows no style attribute.

// A Bar is one row of a bar chart.
type Bar struct {
	Label, Value string
	Width        float64 // of 100
	Own          bool    // it stands for the client shown
}

// memberBars gives every member's partitions if the client leads its group, and
// otherwise its own by topic. Of too many, it keeps both extremes.
func memberBars(m *hooks.Member) Top[Bar] {
	var bars []Bar
	add := func(label string, partitions int, own bool) {
		bars = append(bars, Bar{label, count(int64(partitions)), float64(partitions), own})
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
	return Top[Bar]{scaled(bars), int64(more)}
}

func roundTripBars(trips []hooks.RoundTrips) Top[Bar] {
	var bars []Bar
	for _, t := range trips {
		bars = append(bars, Bar{fmt.Sprint("broker ", t.Broker), seconds(t.MeanSeconds) + ", at most " + seconds(t.MaxSeconds), t.MeanSeconds, true})
	}
	slices.SortStableFunc(bars, func(a, b Bar) int { return cmp.Compare(b.Width, a.Width) })
	return top(scaled(bars), maxMembers)
}

// scaled makes the first bar, which is the longest, 100 wide.
func scaled(bars []Bar) []Bar {
	if len(bars) > 0 && bars[0].Width > 0 {
		longest := bars[0].Width
		for i := range bars {
			bars[i].Width *= 100 / longest
		}
	}
	return bars
}

// An Episode is one row of a timeline.
type Episode struct {
	hooks.Rebalance
	Took     time.Duration
	Segments []Segment
}

// A Segment is a phase's place in its row, of 100.
type Segment struct {
	Name     string
	Took     time.Duration
	X, Width float64
}

// timeline lays out the latest rebalances, newest first, on one scale.
func timeline(m *hooks.Member, now time.Time) (rows []Episode) {
	all := m.Rebalances
	if m.Rebalancing != nil {
		all = append(slices.Clip(all), *m.Rebalancing)
	}
	longest := time.Millisecond
	for _, r := range slices.Backward(all[max(len(all)-maxRebalances, 0):]) {
		rows = append(rows, Episode{Rebalance: r, Took: cmp.Or(r.End, now).Sub(r.Start)})
		longest = max(longest, rows[len(rows)-1].Took)
	}
	const thinnest = 0.8 // so that a quick phase can still be seen
	scale := (100 - 6*thinnest) / longest.Seconds()
	for i := range rows {
		row := &rows[i]
		free := 0.0
		for _, p := range row.Phases {
			took := cmp.Or(p.End, now).Sub(p.Start)
			s := Segment{p.Name, took, max(p.Start.Sub(row.Start).Seconds()*scale, free), max(took.Seconds()*scale, thinnest)}
			row.Segments = append(row.Segments, s)
			free = s.X + s.Width
		}
	}
	return rows
}

// sparkline returns the points of a line in a box of 60 by 16, from 0 up.
func sparkline(values []int64) string {
	if len(values) < 2 {
		return ""
	}
	highest := float64(max(slices.Max(values), 1))
	points := make([]string, len(values))
	for i, v := range values {
		points[i] = fmt.Sprintf("%.1f,%.1f", 60*float64(i)/float64(len(values)-1), 15-14*float64(v)/highest)
	}
	return strings.Join(points, " ")
}

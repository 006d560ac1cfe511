package main

import (
	"bytes"
	"fmt"
	"slices"
)

// The picture's size, and the plot's edges within it, in pixels.
const (
	width  = 760
	height = 380

	left   = 64
	right  = 736
	top    = 64
	bottom = 330
)

// draw returns the backlogs over time as an SVG.
func (c *comparison) draw() []byte {
	seconds := len(c.ideal)
	highest := slices.Max(slices.Concat(c.sticky.backlogs, c.leveled.backlogs, c.ideal))
	step := roundStep(highest)
	ceiling := (highest/step + 1) * step
	x := func(second int) float64 { return left + (right-left)*float64(second)/float64(seconds) }
	y := func(records int) float64 { return bottom - (bottom-top)*float64(records)/float64(ceiling) }

	var svg bytes.Buffer
	add := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	add(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="13" fill="#333">`,
		width, height)
	add(`<rect width="%d" height="%d" fill="#fff"/>`, width, height)
	add(`<text x="%d" y="26" font-size="16" font-weight="bold">Backlog in records: %d members on %d partitions</text>`, left, c.members, c.partitions)
	add(`<rect x="%d" y="%d" width="%.1f" height="%d" fill="#f3f3f3"/>`, left, top, x(c.peakSeconds())-left, bottom-top)
	add(`<text x="%d" y="%d" fill="#666">peak</text>`, left+8, top+18)
	for records := 0; records <= ceiling; records += step {
		add(`<path d="M%d %.1fH%d" stroke="#ddd"/>`, left, y(records), right)
		add(`<text x="%d" y="%.1f" text-anchor="end">%d</text>`, left-8, y(records)+4, records)
	}
	for second := 0; second <= seconds; second += roundStep(seconds) {
		add(`<text x="%.1f" y="%d" text-anchor="middle">%d</text>`, x(second), bottom+18, second)
	}
	add(`<text x="%d" y="%d" text-anchor="middle">seconds</text>`, (left+right)/2, bottom+38)

	for i, line := range []struct {
		label, stroke string
		backlogs      []int
	}{
		{"cooperative-sticky", `stroke="#d55e00" stroke-width="2.5"`, c.sticky.backlogs},
		{"leveling", `stroke="#0072b2" stroke-width="2.5"`, c.leveled.backlogs},
		{"every member always busy", `stroke="#555" stroke-width="1.5" stroke-dasharray="4 4"`, c.ideal},
	} {
		path := fmt.Appendf(nil, "M%d %d", left, bottom)
		for second, backlog := range line.backlogs {
			path = fmt.Appendf(path, "L%.1f %.1f", x(second+1), y(backlog))
		}
		add(`<path d="%s" fill="none" %s/>`, path, line.stroke)
		key := left + 180*i
		add(`<path d="M%d 46h24" %s/><text x="%d" y="50">%s</text>`, key, line.stroke, key+30, line.label)
	}
	add(`</svg>`)
	return svg.Bytes()
}

// roundStep returns the least of 1, 2, 5, 10, 20 and so on that spans n in 8 steps.
func roundStep(n int) int {
	for power := 1; ; power *= 10 {
		for _, step := range []int{power, 2 * power, 5 * power} {
			if 8*step >= n {
				return step
			}
		}
	}
}

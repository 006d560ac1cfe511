package side

import (
	"regexp"
	"slices"
)

// A Filter selects topics or groups by name. The zero Filter selects all.
type Filter struct {
	// Include limits the names to those that match one of its patterns, unless it is empty.
	Include []*regexp.Regexp
	// Exclude leaves out the names that match one of its patterns, even if they are included.
	Exclude []*regexp.Regexp
}

// Selects reports whether a name passes the Filter.
func (f Filter) Selects(name string) bool {
	included := len(f.Include) == 0 || MatchesAny(f.Include, name)
	return included && !MatchesAny(f.Exclude, name)
}

// SelectsAll reports whether the Filter has no pattern.
func (f Filter) SelectsAll() bool { return len(f.Include) == 0 && len(f.Exclude) == 0 }

// MatchesAny reports whether one of the patterns matches some part of a name.
func MatchesAny(patterns []*regexp.Regexp, name string) bool {
	return slices.ContainsFunc(patterns, func(p *regexp.Regexp) bool { return p.MatchString(name) })
}

package locate

import "example.com/kmon/internal/stacktag"

// Tagged is a call that runs under a Tag. All goroutines under that Tag are candidates.
type Tagged struct {
	Tag stacktag.Tag
	// Calls is how many are running under the Tag, or 0 if that is unknown. If that many are in
	// sight, stacks that are too deep to show a Tag are ruled out.
	Calls int
}

func (t Tagged) candidates(p *Process) []candidate {
	if t.Tag == stacktag.None {
		return nil
	}
	var found []candidate
	for _, s := range p.Profile.stacks {
		if at := t.Tag.Index(s.addresses); at >= 0 {
			found = append(found, candidate{stack: s, inside: at})
		}
	}
	// With none in sight and no count, the call may simply have returned.
	if countGoroutines(found) == t.Calls {
		return found
	}
	return append(found, p.cutOff(func(s stack) bool { return t.Tag.Index(s.addresses) >= 0 })...)
}

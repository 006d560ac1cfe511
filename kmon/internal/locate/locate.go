// Package locate finds the line on which the application is stuck, in a goroutine profile.
//
// A profile has stacks, but neither goroutine IDs nor arguments, so nothing in it says which
// client a goroutine works for. Each [Target] therefore picks every stack that could be the
// one that is meant. If that one might be missing from them, it picks none.
package locate

import (
	"slices"
	"strings"

	"example.com/kmon/internal/bridge/callers"
)

const (
	// maxCandidates is how many places a Result may name. With more it names none, since a
	// shortened list could leave out the right one.
	maxCandidates = 4
	// A Result's Stack has up to this many frames on either side of the location.
	calleesShown = 6
	callersShown = 3
)

// A Target identifies a goroutine. It is a [Promise], [Rebalance], [PollLoop] or [Tagged].
type Target interface {
	candidates(*Process) []candidate
}

// A Process is what is known of the whole process at one moment.
type Process struct {
	Profile Profile
	// Clients are all that kmon watches, with any Monitor.
	Clients []callers.Client
	// IdleProducers is how many clients are known to have been running no promise.
	IdleProducers int
}

// A Result is empty if the place is unknown.
type Result struct {
	// Location is one place, or several that are joined by " or ".
	Location string
	// Stack has the frames around the location, the innermost first, if there is only one.
	Stack []string
}

// A candidate is a stack that could be the target's.
type candidate struct {
	stack
	// inside is how many of its frames, from the innermost, belong to the call that is stuck.
	inside int
}

// Find returns where the target is.
func (p *Process) Find(target Target) Result {
	var locations []string
	var shown surroundings
	for i, c := range target.candidates(p) {
		at := c.location()
		if at < 0 {
			return Result{}
		}
		locations = append(locations, c.frames[at].String())
		if i == 0 {
			shown = c.around(at)
		}
		shown = shown.sharedWith(c.around(at))
	}
	slices.Sort(locations)
	locations = slices.Compact(locations)
	switch {
	case len(locations) == 1:
		slices.Reverse(shown.callees)
		return Result{Location: locations[0], Stack: slices.Concat(shown.callees, locations, shown.callers)}
	case len(locations) <= maxCandidates:
		return Result{Location: strings.Join(locations, " or ")}
	default:
		return Result{}
	}
}

// location returns the index of the frame to name, or -1.
func (c candidate) location() int {
	if at := innermostOfApplication(c.frames[:c.inside]); at >= 0 {
		return at
	}
	return innermostOfApplication(c.frames)
}

// innermostOfApplication prefers the service's own code to that of its dependencies. Where
// there is none, the outermost dependency stands in for the service, and the others are its drivers.
func innermostOfApplication(frames []frame) int {
	if at := slices.IndexFunc(frames, func(f frame) bool { return f.origin == service }); at >= 0 {
		return at
	}
	for _, outermost := range slices.Backward(frames) {
		if outermost.origin == dependency {
			return slices.IndexFunc(frames, func(f frame) bool { return f.module == outermost.module })
		}
	}
	return -1
}

// surroundings are the frames on both sides of a location, the nearest first.
type surroundings struct{ callees, callers []string }

func (c candidate) around(at int) surroundings {
	callees := slices.Clone(c.frames[:at])
	slices.Reverse(callees)
	return surroundings{callees: describe(callees, calleesShown), callers: describe(c.frames[at+1:], callersShown)}
}

// describe leaves out the runtime's frames and kmon's internal ones, which are alike on every stack.
func describe(frames []frame, limit int) []string {
	var lines []string
	for _, f := range frames {
		if len(lines) < limit && !f.isRuntime() && !f.kmonInternal {
			lines = append(lines, f.String())
		}
	}
	return lines
}

// sharedWith keeps what is true of both, for goroutines that came to one line by different ways.
func (s surroundings) sharedWith(other surroundings) surroundings {
	return surroundings{callees: commonStart(s.callees, other.callees), callers: commonStart(s.callers, other.callers)}
}

func commonStart(a, b []string) []string {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return a[:n]
}

// client returns one of the asking Monitor's clients, and all others in the process.
func (p *Process) client(name string) (own callers.Client, others []callers.Client) {
	for _, c := range p.Clients {
		if c.Own && c.Name == name {
			own = c
		} else {
			others = append(others, c)
		}
	}
	return own, others
}

// cutOff returns the stacks that lack their outer frames, and so could be anyone's, except
// those that still show what they are.
func (p *Process) cutOff(recognized func(stack) bool) []candidate {
	var found []candidate
	for _, s := range p.Profile.stacks {
		if s.isCutOff() && !recognized(s) {
			found = append(found, candidate{stack: s, inside: len(s.frames)})
		}
	}
	return found
}

func countGoroutines(candidates []candidate) (n int) {
	for _, c := range candidates {
		n += c.goroutines
	}
	return n
}

package locate

import (
	"cmp"
	"slices"
)

// PollLoop is the goroutine that polls a client, and has stopped doing so.
type PollLoop struct{ Client string }

func (t PollLoop) candidates(p *Process) []candidate {
	var found []candidate
	for _, poller := range p.pollers(t.Client) {
		if !poller.waitsForRecords {
			found = append(found, poller.candidate)
		}
	}
	return found
}

// A poller is a stack that is in one of a client's loops.
type poller struct {
	candidate
	depth           int
	waitsForRecords bool
}

// pollers returns the stacks among which the client's own pollers are sure to be, or none.
func (p *Process) pollers(name string) []poller {
	own, others := p.client(name)
	var otherLoops [][]loop
	for _, other := range others {
		otherLoops = append(otherLoops, p.loopsOf(other))
	}
	var found []poller
	for _, l := range p.loopsOf(own) {
		found = append(found, p.pollersIn(l, otherLoops)...)
	}
	return found
}

// pollersIn takes one loop of a client, and the loops of each other client.
func (p *Process) pollersIn(l loop, otherLoops [][]loop) []poller {
	var found []poller
	for _, s := range p.Profile.stacks {
		depth := l.depth(s)
		fitsBetter := func(loops []loop) bool { return deepest(loops, s) > depth }
		if depth > 0 && !slices.ContainsFunc(otherLoops, fitsBetter) {
			inLoop := candidate{stack: s, inside: len(s.frames) - depth + 1}
			found = append(found, poller{candidate: inLoop, depth: depth, waitsForRecords: l.waitsForRecords(s)})
		}
	}
	clients := 1
	for _, loops := range otherLoops {
		if slices.ContainsFunc(found, func(f poller) bool { return deepest(loops, f.stack) == f.depth }) {
			clients++
		}
	}
	found, goroutines := bestFitting(found, clients)
	// Where clients share a loop, ours may have ended or be too deep to see. It is known to be
	// among these only if there is one goroutine for each.
	if clients > 1 && goroutines != clients {
		return nil
	}
	return found
}

// bestFitting returns the deepest pollers, enough to make up the wanted number of goroutines,
// with any that are as deep as the last of those.
func bestFitting(pollers []poller, wanted int) (best []poller, goroutines int) {
	slices.SortFunc(pollers, func(a, b poller) int { return cmp.Compare(b.depth, a.depth) })
	for i, p := range pollers {
		if goroutines >= wanted && p.depth < pollers[i-1].depth {
			return pollers[:i], goroutines
		}
		goroutines += p.goroutines
	}
	return pollers, goroutines
}

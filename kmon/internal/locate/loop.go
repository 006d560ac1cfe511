package locate

import (
	"cmp"
	"slices"
	"strings"

	"example.com/kmon/internal/bridge/callers"
)

// maxLooksSince is after how many looks at other polls a loop counts as having ended.
const maxLooksSince = 256

// A loop is a whole stack from which a client was polled. Its innermost frame is the
// application's call of franz-go.
type loop struct{ stack }

// loopsOf returns the loop that polled last, and those that have taken turns with it. One
// that had stopped before that one began has been replaced.
func (p *Process) loopsOf(client callers.Client) []loop {
	polls := slices.DeleteFunc(slices.Clone(client.Polls), func(poll callers.Poll) bool {
		return p.Profile.symbols.stack(poll.Stack).has(closeClient)
	})
	if len(polls) == 0 {
		return nil
	}
	latest := slices.MaxFunc(polls, func(a, b callers.Poll) int { return cmp.Compare(a.LastLook, b.LastLook) })
	var loops []loop
	for _, poll := range polls {
		s := p.Profile.symbols.stack(poll.Stack)
		at := slices.IndexFunc(s.frames, frame.isApplication)
		isCurrent := poll.LastLook >= max(latest.FirstLook, latest.LastLook-maxLooksSince)
		if isCurrent && at >= 0 && !s.isCutOff() {
			loops = append(loops, loop{stack{addresses: s.addresses[at:], frames: s.frames[at:]}})
		}
	}
	return loops
}

// depth returns how many of the loop's calls, from the outermost, a stack is still in. It
// returns 0 if the stack cannot be the loop's.
//
// A goroutine's outer frames stay as they were at the poll, down to one function that has gone
// on to another line. The calls inside that one, such as a helper that polls, have returned.
func (l loop) depth(s stack) int {
	if s.isCutOff() {
		return 0
	}
	for depth := 1; depth <= min(len(l.frames), len(s.frames)); depth++ {
		inLoop := len(l.frames) - depth
		inStack := len(s.frames) - depth
		switch {
		case l.frames[inLoop].function != s.frames[inStack].function:
			return 0
		case inLoop == 0:
			return depth
		case l.addresses[inLoop] == s.addresses[inStack]:
		case isHelper(l.frames[inLoop-1], l.frames[inLoop:]):
			return depth
		default:
			return 0
		}
	}
	return 0
}

// isHelper reports whether the first of the outer frames can be taken for the loop, once its
// callee has returned. One that was handed the callee from elsewhere, as a worker pool or a
// supervisor is, runs other work on other goroutines that look the same.
func isHelper(callee frame, outer []frame) bool {
	isClosure := callee.declaration() != callee.function
	madeCallee := func(f frame) bool { return strings.HasPrefix(callee.function, f.declaration()+".") }
	if isClosure && !slices.ContainsFunc(outer, madeCallee) {
		return false
	}
	caller := outer[0]
	return caller.origin == service || caller.origin == dependency && callee.origin == dependency
}

// waitsForRecords reports whether a stack of the loop is at its poll, and held up by nothing else.
func (l loop) waitsForRecords(s stack) bool {
	at := slices.IndexFunc(s.frames, frame.isApplication)
	atPoll := at >= 0 && slices.Equal(s.addresses[at:], l.addresses)
	return atPoll && !s.has(awaitRebalance)
}

// deepest returns the greatest depth of a stack in any of the loops.
func deepest(loops []loop, s stack) (depth int) {
	for _, l := range loops {
		depth = max(depth, l.depth(s))
	}
	return depth
}

package locate

import (
	"path"
	"slices"
	"strings"

	"example.com/kmon/internal/bridge/callers"
)

// A callback is application code on a goroutine that franz-go runs for a group.
type callback struct {
	candidate
	// entry is the function that franz-go called.
	entry string
	// ofCommit is true if it was called for a commit, which holds up a rebalance only indirectly.
	ofCommit bool
}

// asCallback does not depend on which of franz-go's functions calls each callback, since
// that differs by protocol and by the stage of the rebalance.
func asCallback(s stack) (callback, bool) {
	outermost := -1
	for i, f := range s.frames {
		if f.managesGroup() {
			outermost = i
		}
	}
	if outermost < 0 || slices.ContainsFunc(s.frames[outermost:], frame.isApplication) {
		return callback{}, false
	}
	for _, f := range slices.Backward(s.frames[:outermost]) {
		if f.isApplication() {
			return callback{candidate: candidate{stack: s, inside: outermost}, entry: f.function, ofCommit: s.frames[outermost].commits()}, true
		}
	}
	return callback{}, false
}

func isCallback(s stack) bool {
	_, ok := asCallback(s)
	return ok
}

// A fit says how well a callback agrees with a client's options.
type fit int

const (
	// unnamed is not proof of another client's callback. One that is given to CommitOffsets is no option.
	unnamed fit = iota
	// likely means that an option is a wrapper around it, or a method of the same name. A
	// method value that is taken from an interface does not tell its receiver's type.
	likely
	named
)

func (c callback) fit(client callers.Client) fit {
	best := unnamed
	for _, option := range client.Callbacks {
		function, isMethodValue := strings.CutSuffix(option, "-fm")
		sameMethod := isMethodValue && path.Ext(function) == path.Ext(c.entry)
		wraps := isFranzGoFunction(function) && c.has(function)
		if function == c.entry {
			return named
		}
		if sameMethod || wraps {
			best = likely
		}
	}
	return best
}

func (c callback) bestFit(clients []callers.Client) fit {
	best := unnamed
	for _, client := range clients {
		best = max(best, c.fit(client))
	}
	return best
}

func isFranzGoFunction(function string) bool { return strings.HasPrefix(function, kgoPrefix) }

func hasApplicationCallback(client callers.Client) bool {
	return slices.ContainsFunc(client.Callbacks, func(option string) bool { return !isFranzGoFunction(option) })
}

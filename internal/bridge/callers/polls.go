package callers

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"
)

const (
	// maxFrames is as many as a goroutine profile keeps by default.
	maxFrames = 128
	// maxStacks is how many distinct stacks are kept of one client.
	maxStacks = 4
	// looksPerPeriod bounds the cost when goroutines take turns to poll.
	looksPerPeriod = 16
)

// A Poll is a stack from which a client was polled.
type Poll struct {
	// Stack has return addresses, the innermost first.
	Stack []uintptr
	// FirstLook and LastLook number the looks at the client's polls that found this stack.
	FirstLook, LastLook int64
}

// A pollLog keeps the stacks of a client's latest polls.
//
// Walking a stack costs more than a poll does, so it looks only once a period, and when a poll
// comes from another place than the one before. Without the second rule it would miss a new
// loop that hangs on its first records.
type pollLog struct {
	// lastPlace is the stackPlace of the last poll that was looked at in this period, or 0.
	lastPlace atomic.Uintptr
	looksLeft atomic.Int32 // in this period

	mu     sync.Mutex // guards what follows
	looks  int64
	stacks [maxStacks]loggedStack
}

type loggedStack struct {
	frames              [maxFrames]uintptr // padded with zeros
	firstLook, lastLook int64              // 0 while it is unused
}

// stackPlace returns an address on the caller's stack. It differs between goroutines and
// between depths of one, and is only ever compared.
func stackPlace() uintptr {
	var local byte
	return uintptr(unsafe.Pointer(&local))
}

func (l *pollLog) started() {
	place := stackPlace()
	if place != l.lastPlace.Load() && l.looksLeft.Load() > 0 {
		l.look(place)
	}
}

func (l *pollLog) renew() {
	l.looksLeft.Store(looksPerPeriod)
	l.lastPlace.Store(0)
}

// look is not inlined, or every poll would have its large stack frame to set up.
//
//go:noinline
func (l *pollLog) look(place uintptr) {
	l.looksLeft.Add(-1)
	l.lastPlace.Store(place)
	var frames [maxFrames]uintptr
	const skipped = 4 // runtime.Callers, this function, started and PollStarted
	runtime.Callers(skipped, frames[:])

	l.mu.Lock()
	defer l.mu.Unlock()
	l.looks++
	oldest := &l.stacks[0]
	for i := range l.stacks {
		stack := &l.stacks[i]
		if stack.frames == frames {
			stack.lastLook = l.looks
			return
		}
		if stack.lastLook < oldest.lastLook {
			oldest = stack
		}
	}
	*oldest = loggedStack{frames: frames, firstLook: l.looks, lastLook: l.looks}
}

func (l *pollLog) read() []Poll {
	l.mu.Lock()
	defer l.mu.Unlock()
	var polls []Poll
	for _, stack := range l.stacks {
		if stack.lastLook > 0 {
			frames := slices.DeleteFunc(stack.frames[:], func(pc uintptr) bool { return pc == 0 })
			polls = append(polls, Poll{Stack: frames, FirstLook: stack.firstLook, LastLook: stack.lastLook})
		}
	}
	return polls
}

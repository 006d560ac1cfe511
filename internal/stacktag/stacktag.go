// Package stacktag lets a call be recognized in a goroutine profile, which has only
// stacks and no goroutine IDs. Profiler labels would do too, but setting them
// replaces the application's own, and they cannot be read back to restore them.
//
// The runtime keeps each distinct stack of its heap profile for good. So a caller should
// use one Tag for many calls, and take another only to set a slow call apart.
package stacktag

import (
	"runtime"
	"slices"
	"sync"
)

// A Tag is a number that two stack frames spell out, one digit each.
type Tag uint8

// None is the Tag that nobody holds, and so identifies nothing.
const None Tag = 0

const (
	digits = 16
	// Count is the number of Tags, including None.
	Count = digits * digits
)

// A profile covers the whole process, so all Monitors draw from one set.
var (
	mu   sync.Mutex
	held [Count]bool
)

// Take returns the lowest Tag that nobody holds, or None if all are held.
func Take() Tag {
	mu.Lock()
	defer mu.Unlock()
	tag := Tag(slices.Index(held[1:], false) + 1)
	held[tag] = tag != None
	return tag
}

// Release gives the Tag back. No call may still be running under it.
func (t Tag) Release() {
	mu.Lock()
	defer mu.Unlock()
	held[t] = false
}

// Index returns the place of the Tag's innermost frame in a stack, or -1 if the stack
// does not have the Tag. The stack is a list of return addresses, the innermost first.
func (t Tag) Index(stack []uintptr) int {
	if t == None {
		return -1
	}
	frames := t.frames()
	for i := range len(stack) - 1 {
		if stack[i] == frames[0] && stack[i+1] == frames[1] {
			return i
		}
	}
	return -1
}

func (t Tag) frames() (frames [2]uintptr) {
	_ = t.Call(func() error {
		const skipped = 2 // runtime.Callers and this function
		runtime.Callers(skipped, frames[:])
		return nil
	})
	return frames
}

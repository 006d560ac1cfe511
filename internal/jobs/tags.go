package jobs

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/kmon/internal/stacktag"
	"example.com/kmon/internal/worklist"
)

// maxTags is how many a Tracker may hold at once, which leaves some for the others.
const maxTags = 8

// tags gives each attempt a stack tag, by which its goroutine can be found if it hangs. All get
// the same one until an attempt has lasted from one tick to the next. New attempts then get
// another, so that the slow one has its tag to itself once those that began with it have ended.
type tags struct {
	// attemptsUnder takes the locks under which attempts read the current tag and are counted. So it
	// sees all that have a tag which was replaced before the call.
	attemptsUnder func(stacktag.Tag) int
	latest        atomic.Uint32

	mu       sync.Mutex     // guards the fields below, and changes of latest
	replaced []stacktag.Tag // those that are still held
	tickedAt time.Duration
	stopped  bool
}

func (t *tags) current() stacktag.Tag { return stacktag.Tag(t.latest.Load()) }

// ended is called once an attempt is no longer counted.
func (t *tags) ended(tag stacktag.Tag) {
	if tag == t.current() {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.releaseUnused()
}

func (t *tags) tick(waiting []worklist.Record, now time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	isSlow := func(r worklist.Record) bool { return r.Running && r.Tag == t.current() && r.RunningSince <= t.tickedAt }
	if !t.stopped && len(t.replaced)+1 < maxTags && slices.ContainsFunc(waiting, isSlow) {
		t.renew()
	}
	t.tickedAt = now
}

// renew keeps the current tag if the process has no other to spare.
func (t *tags) renew() {
	if next := stacktag.Take(); next != stacktag.None {
		t.replace(next)
	}
}

// stop gives each tag back as soon as nothing runs under it, and takes no more.
func (t *tags) stop() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.replace(stacktag.None)
	t.stopped = true
}

func (t *tags) replace(next stacktag.Tag) {
	if previous := t.current(); previous != stacktag.None {
		t.replaced = append(t.replaced, previous)
	}
	t.latest.Store(uint32(next))
	t.releaseUnused()
}

func (t *tags) releaseUnused() {
	stillUsed := t.replaced[:0]
	for _, tag := range t.replaced {
		if t.attemptsUnder(tag) > 0 {
			stillUsed = append(stillUsed, tag)
		} else {
			tag.Release()
		}
	}
	t.replaced = stillUsed
}

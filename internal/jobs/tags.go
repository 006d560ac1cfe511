package jobs

import (
	"slices"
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
	current  stacktag.Tag
	held     int
	running  [stacktag.Count]int32 // attempts, by tag
	tickedAt time.Duration
	stopped  bool
}

func (t *tags) begin() stacktag.Tag {
	t.running[t.current]++
	return t.current
}

func (t *tags) end(tag stacktag.Tag) {
	t.running[tag]--
	t.releaseIfUnused(tag)
}

func (t *tags) tick(waiting []worklist.Record, now time.Duration) {
	isSlow := func(r worklist.Record) bool { return r.Running && r.Tag == t.current && r.RunningSince <= t.tickedAt }
	if !t.stopped && t.held < maxTags && slices.ContainsFunc(waiting, isSlow) {
		t.renew()
	}
	t.tickedAt = now
}

// renew keeps the current tag if the process has no other to spare.
func (t *tags) renew() {
	if next := stacktag.Take(); next != stacktag.None {
		t.held++
		t.replace(next)
	}
}

// stop gives each tag back as soon as nothing runs under it, and takes no more.
func (t *tags) stop() {
	t.replace(stacktag.None)
	t.stopped = true
}

func (t *tags) replace(next stacktag.Tag) {
	previous := t.current
	t.current = next
	t.releaseIfUnused(previous)
}

func (t *tags) releaseIfUnused(tag stacktag.Tag) {
	if tag != t.current && tag != stacktag.None && t.running[tag] == 0 {
		tag.Release()
		t.held--
	}
}

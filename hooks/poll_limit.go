package hooks

import (
	"bytes"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"

	"example.com/kmon/hooks/internal/fetcher"
)

// A pollLimit finds out how many records a poll may take. The buffer shows that
// afterwards, except when a seek, a rebalance or Close discards it first. No hook is
// given the limit, so it is read from the arguments in the poll's stack trace.
//
// A trace takes microseconds. So a call of PollFetches is traced only once, and a poll
// that is over the budget is taken to be like the one before.
type pollLimit struct {
	last  atomic.Int64 // 0 if it is not known
	spent atomic.Bool  // the period's budget is used up

	// mu is not the client's lock, so that a trace does not hold up the connections.
	mu          sync.Mutex
	looks       int        // in this period
	allLooks    int        // in all periods
	varies      bool       // the limit has been seen to change
	unlimitedAt pollFrames // of the last call of PollFetches
	trace       []byte     // nil until the first poll
}

// pollFrames reach from the hook to the caller of PollRecords.
type pollFrames [6]uintptr

// traceSize holds the frames up to the caller of PollRecords, even if their paths are long.
const traceSize = 4 << 10

// read must be called on the goroutine that polls, directly by what OnPollStart calls.
func (l *pollLimit) read() int64 {
	if l.spent.Load() {
		return l.last.Load()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	var frames pollFrames
	const skipped = 3 // runtime.Callers, this function and its caller
	runtime.Callers(skipped, frames[:])
	limit := int64(fetcher.NoLimit)
	if frames != l.unlimitedAt {
		limit = l.readTrace(frames)
	}
	if last := l.last.Swap(limit); last != 0 && last != limit {
		l.varies = true
	}
	l.looks++
	l.allLooks++
	l.spent.Store(l.looks >= l.budget())
	return limit
}

// budget returns how many polls are looked at in a period.
func (l *pollLimit) budget() int {
	const firstPolls = 64
	if l.varies || l.allLooks < firstPolls {
		return 512
	}
	return 1
}

// renew is called once a period.
func (l *pollLimit) renew() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.looks = 0
	l.spent.Store(false)
}

func (l *pollLimit) readTrace(frames pollFrames) int64 {
	if l.trace == nil {
		l.trace = make([]byte, traceSize)
	}
	trace := l.trace[:runtime.Stack(l.trace, false)]
	if bytes.Contains(trace, []byte("kgo.(*Client).PollFetches(")) {
		l.unlimitedAt = frames
		return fetcher.NoLimit
	}
	return limitIn(trace)
}

// limitIn returns the last argument of PollRecords in a stack trace, or 0 if it cannot be read.
// The runtime puts a question mark after a value that it is not sure of, which then does not parse.
func limitIn(trace []byte) int64 {
	_, call, _ := bytes.Cut(trace, []byte("kgo.(*Client).PollRecords("))
	arguments, _, isWhole := bytes.Cut(call, []byte(")"))
	_, last, _ := bytes.Cut(arguments, []byte("}, 0x"))
	word, err := strconv.ParseUint(string(last), 16, strconv.IntSize)
	if err != nil || !isWhole {
		return 0
	}
	if limit := int(word); limit > 0 {
		return int64(limit)
	}
	return fetcher.NoLimit
}

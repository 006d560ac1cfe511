//go:build synctests

package kmon_test

import (
	"context"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/task"
	"example.com/kmon/internal/test/loops"
)

// historyStyles has a number of entries that shares no factor with 32, so that each meets every pairing
// of consumer and producer. An empty one is the history's own loop, and empty Commits are left to chance.
var historyStyles = []loops.Style{
	{Shape: loops.Pausing},
	{},
	{Shape: loops.Inline, Commits: loops.AtRotation},
	{Shape: loops.Transactional, Commits: loops.InTransaction},
	{Shape: loops.Pool},
	{Shape: loops.Seeking},
	{},
	{Shape: loops.BoundedQueues},
	{Shape: loops.Inline, Commits: loops.Autocommit, CommitEvery: 10 * time.Minute},
	{},
	{Shape: loops.UnboundedQueues},
	{Shape: loops.Inline, Commits: loops.Elsewhere},
	{},
	{Shape: loops.Inline},
	{Shape: loops.Inline, Commits: loops.Marks, CommitEvery: 10 * time.Minute},
}

// chooseStyle picks the consumers' loop, and the length of the producer's transactions.
func (h *history) chooseStyle(seed int) {
	random := rand.New(rand.NewPCG(uint64(seed), 1))
	if h.producing == "transactional" && random.IntN(3) > 0 {
		h.transactions = between(random, time.Minute, longestTransaction-longestOutage)
	}
	style := historyStyles[uint(seed)%uint(len(historyStyles))]
	if style.Shape == "" || h.consuming == "share" { // The loops need offsets, which a share group lacks.
		return
	}

	if style.Commits == "" {
		style.Commits = pick(random, loops.Marks, loops.Marks, loops.Manual, loops.Manual, loops.Elsewhere, loops.Autocommit)
	}
	if style.Commits == loops.Autocommit && style.Shape.Concurrent() {
		style.Commits = loops.Marks // Otherwise a killed member would lose records, which is not healthy.
	}
	if style.Commits == loops.AtRotation {
		style.CommitEvery = between(random, 3*time.Minute, 20*time.Minute)
	}
	if !h.grouped() {
		style.Commits = loops.Elsewhere
		if style.Shape == loops.Transactional {
			style.Shape = loops.Seeking
		}
	}
	style.QueueLength = 1 + random.IntN(5)
	style.RetryAfter = between(random, 500*time.Millisecond, 3*time.Second)
	h.style = style
	h.flaky.Every = between(random, 2*time.Minute, 10*time.Minute)
	h.flaky.Times = 1 + random.IntN(4)
	h.marks = style.Commits == loops.Marks
	h.flushes = h.flushes && !h.transacts()
}

// ownLoop reports whether the consumers run [history.poll], and not a loop of package loops.
func (h *history) ownLoop() bool { return h.style.Shape == "" }

func (h *history) transacts() bool { return h.style.Shape == loops.Transactional }

// A styledLoop has the state that a pod's loop needs for the history's slow events.
type styledLoop struct {
	*history
	pod *pod
	// slowFor is the work on each record, until slowUntil. Both are in nanoseconds.
	slowFor   atomic.Int64
	slowUntil atomic.Int64
}

func (h *history) startStyledLoop(p *pod, opts []kgo.Opt) {
	l := &styledLoop{history: h, pod: p}
	cfg := loops.Config{
		Style: h.style, Direct: !h.grouped(), Store: &h.store, TransactionalID: p.name, Output: invoices,
		Handle: l.handle, Done: h.notePolled, BeforePoll: p.pollLimit, AfterPoll: l.afterPoll,
		Log: func(err error) { h.events.add("  " + p.name + ": " + err.Error()) },
	}
	if h.flushes {
		cfg.BeforeRevoke = p.flush
	}
	consumer := p.startLoop(cfg, p.identify(opts)...)
	p.client = consumer.Client
	p.app = consumer
	p.t.Cleanup(p.stop)
}

func (l *styledLoop) afterPoll(ctx context.Context, records []*kgo.Record) {
	if len(records) > pollBound {
		l.slowFor.Store(int64(longStep) / int64(len(records)))
		l.slowUntil.Store(time.Now().Add(longStep).UnixNano())
		l.pod.longPoll.Store(false)
	}
	task.Sleep(ctx, l.work)
	l.pod.running.Pass()
}

func (l *styledLoop) handle(ctx context.Context, r *kgo.Record) error {
	// A transaction that took so long would time out, which is not healthy.
	if !l.transacts() && time.Now().UnixNano() < l.slowUntil.Load() {
		task.Sleep(ctx, time.Duration(l.slowFor.Load()))
	}
	l.pod.running.Pass()
	return l.flaky.Handle(r)
}

//go:build synctests

package kmon_test

import (
	"fmt"
	"math/rand/v2"
	"time"

	"example.com/kmon/internal/test/loops"
)

// A plan is what a seed chooses for an incident.
type plan struct {
	seed  int
	fault *faultKind
	style loops.Style
	kind  string // of consumer

	members    int
	partitions int32
	target     int32 // the partition that the fault strikes
	isolated   bool  // consumers use read_committed
	pollLimit  int
	fetchWait  time.Duration

	pace time.Duration // between the upstream producer's sends
	// transactions is how long each upstream transaction lasts, or zero if there are none.
	transactions time.Duration
	// onlyTarget leaves the other partitions idle.
	onlyTarget bool
	// driesUp ends the traffic a few sends after the fault.
	driesUp bool

	healthy    time.Duration // the least time before the fault
	rebalances bool          // a member is replaced in that time
}

func (p plan) String() string {
	return fmt.Sprintf("%s; %v; %d %s members (read_committed %t, polls of %d, fetch wait %v); partition %d of %d; "+
		"sends every %v (transactions of %v, others idle %t, drying up %t); healthy for %v (rebalance %t)",
		p.fault.name, p.style, p.members, p.kind, p.isolated, p.pollLimit, p.fetchWait, p.target, p.partitions,
		p.pace, p.transactions, p.onlyTarget, p.driesUp, p.healthy, p.rebalances)
}

func (p plan) direct() bool { return p.kind == "direct" }

// showsProgress reports whether the client learns which records are finished, and not only which were polled.
func (p plan) showsProgress() bool {
	return p.style.Commits != loops.Autocommit && p.style.Commits != loops.Elsewhere
}

// hidesStuckRecord lists what is left out, because no observer of the client could tell it from health.
// In each case a record is stuck on another goroutine, and the consumer has default autocommit,
// which commits past it, or keeps its offsets elsewhere, as a direct consumer does. Then:
//
//   - With unbounded queues or a pool, polls and commits go on as before.
//   - With pausing, the partition is paused with nothing uncommitted, as if on purpose.
//   - With bounded queues, nothing shows unless enough traffic follows to fill the queue.
//
// If that traffic does follow, the incident is kept, and its clock starts when the poll loop blocks.
func (p plan) hidesStuckRecord() bool {
	if p.showsProgress() || !p.style.Shape.Concurrent() {
		return false
	}
	return p.style.Shape != loops.BoundedQueues || p.driesUp
}

// newPlan gives the faults equal shares of any run of seeds, and draws the rest until it suits the fault.
func newPlan(seed int, random *rand.Rand) plan {
	fault := &faultKinds[uint(seed)%uint(len(faultKinds))]
	for {
		p := drawPlan(random)
		p.seed = seed
		p.fault = fault
		if fault.suits == nil || fault.suits(p) {
			return p
		}
	}
}

func drawPlan(random *rand.Rand) plan {
	p := plan{
		kind:       pick(random, "classic", "classic eager", "KIP-848", "KIP-848", "direct"),
		members:    pick(random, 1, 1, 2, 3),
		partitions: pick[int32](random, 1, 2, 3, 6),
		isolated:   pick(random, false, true),
		pollLimit:  pick(random, 0, 0, 5, 500),
		fetchWait:  pick(random, 5*time.Second, between(random, 5*time.Second, 30*time.Second)),
		pace:       drawPace(random),
		onlyTarget: random.IntN(5) == 0,
		driesUp:    random.IntN(5) == 0,
		healthy:    pick(random, between(random, 5*time.Second, 2*time.Minute), between(random, 2*time.Minute, 15*time.Minute)),
		rebalances: random.IntN(3) == 0,
	}
	p.target = random.Int32N(p.partitions)
	p.transactions = pick(random, 0, 0, 0, time.Nanosecond, between(random, 10*time.Second, longestTransaction-p.pace))
	p.style = drawStyle(random, pick(random, loops.Shapes...))
	if p.direct() {
		// A direct consumer has no group to commit to, so it can have no session either.
		for p.style.Shape == loops.Transactional {
			p.style = drawStyle(random, pick(random, loops.Shapes...))
		}
		p.style.Commits = loops.Elsewhere
		p.style.CommitEvery = 0
		p.members = min(p.members, int(p.partitions))
	}
	return p
}

func drawPace(random *rand.Rand) time.Duration {
	busy := between(random, time.Second, 4*time.Second)
	steady := between(random, 4*time.Second, 15*time.Second)
	sparse := between(random, 15*time.Second, time.Minute)
	return pick(random, busy, steady, sparse)
}

func drawStyle(random *rand.Rand, shape loops.Shape) loops.Style {
	style := loops.Style{
		Shape:       shape,
		Commits:     pick(random, loops.Autocommit, loops.Marks, loops.Marks, loops.Manual, loops.Manual, loops.Elsewhere),
		QueueLength: 1 + random.IntN(5),
		RetryAfter:  between(random, 500*time.Millisecond, 3*time.Second),
	}
	autocommits := style.Commits == loops.Autocommit || style.Commits == loops.Marks
	switch {
	case shape == loops.Transactional:
		style.Commits = loops.InTransaction
	case shape == loops.Inline && random.IntN(4) == 0:
		style.Commits = loops.AtRotation
		style.CommitEvery = between(random, 3*time.Minute, 20*time.Minute)
	case autocommits && random.IntN(6) == 0:
		style.CommitEvery = 10 * time.Minute
	}
	return style
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return (least + time.Duration(random.Int64N(int64(most-least)))).Round(time.Millisecond)
}

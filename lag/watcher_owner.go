package lag

import (
	"time"

	"example.com/kmon/internal/timing"
	"example.com/kmon/lag/internal/estimate"
)

const (
	// ownerRestartTime keeps a stalled partition from becoming Stopped while its owner restarts.
	ownerRestartTime = time.Minute
	// changesInALoop is how many arrivals and departures show a loop. One restart makes two.
	changesInALoop = 3
	// longestRestartDelay is how long a group may stay empty between two rounds of a crash
	// loop. Kubernetes waits for up to 5 min.
	longestRestartDelay = 30 * time.Minute
)

// A watchedMember is what the partitions of one member know of it, and through it of each
// other. The Watcher's lock guards it.
type watchedMember struct {
	id   string
	left bool // whether it is gone from the group
	work backlogWork
	// readsUncommitted is set once it has committed past an open transaction. A client's
	// isolation level is fixed, so that holds for as long as it is a member.
	readsUncommitted bool
	// trend follows the sum of its partitions' lag, which swings less than the lag of any
	// one of them if they take turns.
	trend estimate.Trend
}

// An ownerHistory follows the owners of one partition.
type ownerHistory struct {
	last      *watchedMember // the latest owner, for as long as it is in the group
	lastSince time.Time      // when it got the partition

	everOwned      bool      // whether any sample had mayBeOwned
	everAssigned   bool      // whether any sample had an owner
	ownedSince     time.Time // zero unless the latest sample has mayBeOwned
	ownerlessSince time.Time // zero if it has

	// changes counts the owners that have joined or left the group since the commit last
	// moved or nothing waited, up to changesInALoop.
	changes   uint8
	changedAt time.Time
}

func (h *ownerHistory) observe(sample *offsetSample, isStuck bool) {
	mayBeOwned := sample.ownership.mayBeOwned()
	timing.HoldSince(&h.ownedSince, mayBeOwned, sample.at)
	timing.HoldSince(&h.ownerlessSince, !mayBeOwned, sample.at)
	if mayBeOwned {
		h.everOwned = true
	}
	if h.last != nil && h.last.left {
		h.last = nil
		h.noteChange(sample.at)
	}
	if sample.ownership != owned || sample.member == h.last {
		return
	}
	// A move between two members that both stay is an ordinary rebalance, and a first owner
	// is a return only if the group has been missed.
	if h.last == nil && (h.everAssigned || isStuck) {
		h.noteChange(sample.at)
	}
	h.everAssigned = true
	h.last = sample.member
	h.lastSince = sample.at
}

func (h *ownerHistory) noteChange(at time.Time) {
	h.changes = min(h.changes+1, changesInALoop)
	h.changedAt = at
}

// comeAndGo reports whether owners keep joining and leaving without a commit. That ends
// when one has stayed for the stall threshold, or when no further one has come.
func (h *ownerHistory) comeAndGo(now time.Time, stallThreshold time.Duration) bool {
	if h.changes < changesInALoop {
		return false
	}
	if h.last != nil {
		return now.Sub(h.changedAt) < stallThreshold
	}
	return now.Sub(h.changedAt) < longestRestartDelay
}

// ownersComeAndGo is comeAndGo as of the latest sample.
func (p *watchedPartition) ownersComeAndGo() bool {
	return p.owners.comeAndGo(p.sample.at, p.wait.threshold())
}

// ownerIsGone reports whether the partition has been without an owner for longer than a restart takes.
func (h *ownerHistory) ownerIsGone(now time.Time) bool {
	return !h.everOwned || h.ownerlessFor(now) >= ownerRestartTime
}

func (h *ownerHistory) ownerlessFor(now time.Time) time.Duration {
	return timing.Age(h.ownerlessSince, now)
}

// ownedFor returns for how long the partition has had some owner without a break.
func (h *ownerHistory) ownedFor(now time.Time) time.Duration { return timing.Age(h.ownedSince, now) }

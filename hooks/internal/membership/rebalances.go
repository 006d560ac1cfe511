package membership

import (
	"slices"
	"time"
)

// What begins a rebalance. hooks.Rebalance explains them.
const (
	triggerFirstJoin = "first_join"
	triggerGroup     = "group"
	triggerMember    = "member"
	TriggerError     = "error"
)

const (
	phaseRevoke = "revoke"
	phaseJoin   = "join"
	phaseSync   = "sync"
)

const (
	historyAge = 15 * time.Minute
	minHistory = 10 // these are kept whatever their age, and only they keep their phases
	maxHistory = 1000
	maxPhases  = 16 // that are kept of one rebalance; all are measured
)

// A Rebalance is one rebalance with all its rounds. hooks.Rebalance explains its fields.
type Rebalance struct {
	Trigger string
	Start   time.Time
	End     time.Time // zero while it is in progress
	Phases  []Phase   // those that have ended

	Gained  int
	Revoked int
	Lost    int
}

// A Phase has the fields of hooks.Phase, to which it converts.
type Phase struct {
	Name  string
	Start time.Time
	End   time.Time
}

// Moves are the names of the partitions that a rebalance changed, such as orders-3.
type Moves struct {
	Gained  []string
	Revoked []string
	Lost    []string
}

// rebalances turns a member's steps into rebalances and their phases.
type rebalances struct {
	// current is nil, in progress, or ended and kept until continueBy in case a second round follows.
	current    *Rebalance
	continueBy time.Time
	rounds     int   // of current, that are over
	phase      Phase // of current; it is open if it has a name
	moved      Moves // by current

	history  []Rebalance // concluded, oldest first
	recorder Recorder
}

func (r *rebalances) inProgress() bool { return r.current != nil && r.current.End.IsZero() }

func (r *rebalances) age(now time.Time) time.Duration {
	if r.current == nil {
		return 0
	}
	return now.Sub(r.current.Start)
}

// begin starts a rebalance, unless one is in progress or this is its second round.
func (r *rebalances) begin(trigger string, now time.Time) {
	if r.inProgress() {
		return
	}
	isSecondRound := r.current != nil && trigger == triggerGroup && !now.After(r.continueBy)
	if isSecondRound {
		r.current.End = time.Time{}
		return
	}
	r.conclude()
	r.current = &Rebalance{Trigger: trigger, Start: now}
	r.rounds = 0
	r.moved = Moves{}
	r.recorder.RebalanceBegan(trigger)
}

// enterPhase ends the open phase and opens the named one, unless they are the same.
func (r *rebalances) enterPhase(name string, now time.Time) {
	if r.current == nil || r.phase.Name == name {
		return
	}
	r.endPhase(now)
	r.phase = Phase{Name: name, Start: now}
}

func (r *rebalances) endPhase(now time.Time) {
	if r.phase.Name == "" {
		return
	}
	ended := r.phase
	ended.End = now
	r.recorder.PhaseEnded(ended.Name, now.Sub(ended.Start))
	if len(r.current.Phases) < maxPhases {
		r.current.Phases = append(r.current.Phases, ended)
	}
	r.phase = Phase{Start: now}
}

// end ends the rebalance, if there is one, for good.
func (r *rebalances) end(now time.Time) { r.endUnlessContinued(0, now) }

// endUnlessContinued ends the rebalance, but lets the coordinator reopen it within the window.
func (r *rebalances) endUnlessContinued(window time.Duration, now time.Time) {
	if r.current == nil {
		return
	}
	r.endPhase(now)
	r.current.End = now
	r.continueBy = now.Add(window)
	r.rounds++
	if window == 0 {
		r.conclude()
	}
}

// conclude records the current rebalance if it has ended, and otherwise drops it.
func (r *rebalances) conclude() {
	concluded := r.current
	r.current = nil
	r.phase = Phase{}
	if concluded == nil || concluded.End.IsZero() {
		return
	}
	r.recorder.RebalanceEnded(*concluded, r.moved)
	r.history = append(r.history, *concluded)
	if old := len(r.history) - minHistory - 1; old >= 0 {
		r.history[old].Phases = nil
	}
	if len(r.history) > maxHistory {
		r.history = slices.Delete(r.history, 0, 1)
	}
}

func (r *rebalances) advance(now time.Time) {
	if r.current != nil && !r.inProgress() && now.After(r.continueBy) {
		r.conclude()
	}
	for len(r.history) > minHistory && now.Sub(r.history[0].End) > historyAge {
		r.history = slices.Delete(r.history, 0, 1)
	}
}

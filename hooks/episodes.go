package hooks

import (
	"slices"
	"time"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/text"
)

const (
	triggerFirstJoin = "first_join"
	triggerGroup     = "group"
	triggerMember    = "member"
	triggerError     = "error"

	phaseRevoke = "revoke"
	phaseJoin   = "join"
	phaseSync   = "sync"

	historyAge = 15 * time.Minute
	minHistory = 10 // and only these keep their phases
	maxHistory = 1000
	maxPhases  = 16 // kept of one episode; all are measured
)

// episodes turns a member's steps into rebalances and their phases.
type episodes struct {
	c *client

	// current is in progress, or has an End and rests until mergeUntil, in case a
	// second round follows.
	current    *Rebalance
	mergeUntil time.Time
	rounds     int   // of current, that are over
	phase      Phase // open if it has a name
	moved      moves

	history []Rebalance
}

func (e *episodes) inProgress() bool { return e.current != nil && e.current.End.IsZero() }

func (e *episodes) age(now time.Time) time.Duration {
	if e.current == nil {
		return 0
	}
	return now.Sub(e.current.Start)
}

// begin starts an episode, unless one is in progress or this is its second round.
func (e *episodes) begin(trigger string, now time.Time) {
	if r := e.current; r != nil {
		if r.End.IsZero() || trigger == triggerGroup && !now.After(e.mergeUntil) {
			r.End = time.Time{}
			return
		}
		e.conclude()
	}
	e.current = &Rebalance{Trigger: trigger, Start: now}
	e.rounds = 0
	e.moved = moves{}
	e.c.count(metrics.RebalanceEpisodes, e.c.consumer.With(metrics.KeyTrigger.String(trigger)), 1)
}

// enter ends the open phase, if it is another, and opens the named one, if any.
func (e *episodes) enter(name string, now time.Time) {
	if e.phase.Name == name || e.current == nil {
		return
	}
	if ended := e.phase; ended.Name != "" {
		ended.End = now
		series := e.c.consumer.With(metrics.KeyPhase.String(ended.Name))
		e.c.record(e.c.tracker.meter.Timer(metrics.PhaseDuration, series), now.Sub(ended.Start))
		if len(e.current.Phases) < maxPhases {
			e.current.Phases = append(e.current.Phases, ended)
		}
	}
	e.phase = Phase{Name: name, Start: now}
}

// rest ends the episode, unless the coordinator calls again within window.
func (e *episodes) rest(window time.Duration, now time.Time) {
	if e.current == nil {
		return
	}
	e.enter("", now)
	e.current.End = now
	e.mergeUntil = now.Add(window)
	e.rounds++
	if window == 0 {
		e.conclude()
	}
}

// conclude records the episode if it has ended, and else drops it.
func (e *episodes) conclude() {
	r := e.current
	e.current = nil
	e.phase = Phase{}
	if r == nil || r.End.IsZero() {
		return
	}
	e.c.record(e.c.tracker.meter.Timer(metrics.RebalanceDuration, e.c.consumer), r.End.Sub(r.Start))
	e.c.tracker.spans.add(tracedRebalance{*r, e.c.name, text.Clean(e.c.member.group), e.moved})
	e.history = append(e.history, *r)
	if old := len(e.history) - minHistory - 1; old >= 0 {
		e.history[old].Phases = nil
	}
	if len(e.history) > maxHistory {
		e.history = slices.Delete(e.history, 0, 1)
	}
}

func (e *episodes) tick(now time.Time) {
	if e.current != nil && !e.current.End.IsZero() && now.After(e.mergeUntil) {
		e.conclude()
	}
	for len(e.history) > minHistory && now.Sub(e.history[0].End) > historyAge {
		e.history = slices.Delete(e.history, 0, 1)
	}
}

func (e *episodes) facts(now time.Time) (inProgress *Rebalance, finished []Rebalance) {
	e.tick(now)
	finished = slices.Clone(e.history)
	if e.current != nil {
		finished = append(finished, *e.current)
	}
	for i := range finished {
		finished[i].Phases = slices.Clone(finished[i].Phases)
	}
	if !e.inProgress() {
		return nil, finished
	}
	r := finished[len(finished)-1]
	if e.phase.Name != "" {
		r.Phases = append(r.Phases, e.phase)
	}
	return &r, finished[:len(finished)-1]
}

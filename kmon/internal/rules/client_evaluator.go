package rules

import (
	"maps"
	"time"

	"example.com/kmon/hooks"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
)

// A Result is what is wrong with a Monitor's clients.
type Result struct {
	// Findings share their Partitions and Broker with the facts and the lags.
	Findings []health.Finding
	// LivenessFailure says why restarting the process would help, or is empty. It
	// names no topic, group or host, since probes are often open to anyone.
	LivenessFailure string
}

// A ClientEvaluator finds what is wrong with a Monitor's clients. It is not safe
// for concurrent use.
type ClientEvaluator struct {
	thresholds finding.Thresholds
	engine     *finding.Engine[*client]
	liveness   liveness

	// balances are those of the last evaluation. Measuring a large group takes a while,
	// so each assignment is measured once.
	balances map[assignmentID]balance
	// pollsStalledAt has only the clients for which that was within the grace period.
	pollsStalledAt map[string]time.Time
	// recordStuckAt has only those for which that was within recoveryTime.
	recordStuckAt map[string]time.Time
	// outageAt has only those for which that was within the windows of a storm.
	outageAt map[string]time.Time
	timeouts timeouts
	// subjects is empty between evaluations, and is kept only for its capacity.
	subjects []finding.Subject[*client]
}

type assignmentID struct {
	client     string
	leader     string // its member ID
	generation int32
}

// NewClientEvaluator returns a ClientEvaluator that has seen nothing.
func NewClientEvaluator(thresholds finding.Thresholds) *ClientEvaluator {
	return &ClientEvaluator{
		thresholds:     thresholds,
		engine:         finding.NewEngine(clientFindings, thresholds),
		pollsStalledAt: map[string]time.Time{},
		recordStuckAt:  map[string]time.Time{},
		outageAt:       map[string]time.Time{},
		liveness:       liveness{grace: thresholds.Grace},
	}
}

// Evaluate must be given all of the Monitor's clients. lags are by client name.
func (e *ClientEvaluator) Evaluate(clients []hooks.Facts, lags map[string]Lag, now time.Time) Result {
	balances := map[assignmentID]balance{}
	inputs := make([]client, len(clients))
	subjects := e.subjects
	for i := range clients {
		facts := &clients[i]
		inputs[i] = client{Facts: facts, Thresholds: e.thresholds, lag: lags[facts.Name], balance: e.balanceOf(facts, balances)}
		e.recallStalls(&inputs[i], now)
		subjects = append(subjects, finding.Subject[*client]{Input: &inputs[i], At: facts.At, Client: facts.Name, ResumedAt: facts.ResumedAt})
	}
	e.balances = balances
	maps.DeleteFunc(e.pollsStalledAt, func(_ string, at time.Time) bool { return now.Sub(at) > e.thresholds.Grace })
	maps.DeleteFunc(e.recordStuckAt, func(_ string, at time.Time) bool { return now.Sub(at) > recoveryTime(e.thresholds) })
	maps.DeleteFunc(e.outageAt, func(_ string, at time.Time) bool { return now.Sub(at) > stormWindows*stormWindow })

	result := e.engine.Evaluate(now, subjects...)
	clear(subjects)
	e.subjects = subjects[:0]
	findings := e.timeouts.bridgeRebuilds(result.Findings, clients, e.thresholds.Grace, now)
	explainByCommitOutages(findings, e.thresholds.Grace)
	return Result{Findings: findings, LivenessFailure: e.liveness.failure(clients, result.Hangs)}
}

// recallStalls tells a client of its stalls in earlier evaluations, and notes those of this one.
func (e *ClientEvaluator) recallStalls(c *client, now time.Time) {
	c.pollsStalledAt = e.pollsStalledAt[c.Name]
	if c.Consumer != nil && pollsHaveStalled(c) {
		e.pollsStalledAt[c.Name] = now
	}
	c.recordStuckAt = e.recordStuckAt[c.Name]
	if hasStuckRecord(c) {
		e.recordStuckAt[c.Name] = now
	}
	if hasCoordinatorOutage(c.Member) {
		e.outageAt[c.Name] = now
	}
	c.outageAt = e.outageAt[c.Name]
}

// balanceOf returns the balance of the assignment that a group leader made, and adds it
// to those that the next evaluation can reuse.
func (e *ClientEvaluator) balanceOf(facts *hooks.Facts, next map[assignmentID]balance) balance {
	member := facts.Member
	if member == nil || member.Assignment == nil {
		return balance{}
	}
	id := assignmentID{client: facts.Name, leader: member.ID, generation: member.Generation}
	measured, known := e.balances[id]
	if !known {
		measured = measureBalance(member)
	}
	next[id] = measured
	return measured
}

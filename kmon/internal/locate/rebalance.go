package locate

import (
	"slices"

	"example.com/kmon/internal/bridge/callers"
)

// Rebalance is the goroutine that holds up a member's rebalance: a callback or, under
// kgo.BlockRebalanceOnPoll, the poll loop.
type Rebalance struct {
	Client string
	// OutsidePoll is true if the application is known not to be waiting in a poll of the client.
	OutsidePoll bool
}

func (t Rebalance) candidates(p *Process) []candidate {
	own, others := p.client(t.Client)
	running := p.callbacksOf(own, others)
	if len(running.certain) > 0 {
		if slices.ContainsFunc(running.certain, func(c candidate) bool { return c.has(commitAndWait) }) {
			return slices.Concat(running.certain, running.ofCommits)
		}
		return running.certain
	}
	if own.BlocksRebalance && p.Profile.goroutinesIn(awaitAllowRebalance) > 0 {
		return t.pollersOr(p, running.shared)
	}
	found := slices.Concat(running.shared, running.ofCommits, running.unnamed)
	if len(found) == 0 && !hasApplicationCallback(own) {
		return nil
	}
	return append(found, p.cutOff(isCallback)...)
}

// pollersOr adds the poll loop to the callbacks, since the rebalance that waits for
// AllowRebalance may be another client's. Without the loop, the callbacks alone could mislead.
func (t Rebalance) pollersOr(p *Process, callbacks []candidate) []candidate {
	pollers := p.pollers(t.Client)
	if len(pollers) == 0 {
		return nil
	}
	for _, poller := range pollers {
		isAnothers := poller.waitsForRecords && t.OutsidePoll
		if !isAnothers && !poller.has(awaitRebalance) {
			callbacks = append(callbacks, poller.candidate)
		}
	}
	return callbacks
}

// runningCallbacks are those that could be one client's.
type runningCallbacks struct {
	certain   []candidate // among its options, and no other watched client's
	shared    []candidate // perhaps among its options, or among another client's as well
	unnamed   []candidate // among nobody's options
	ofCommits []candidate // called for a commit, and so in none of the lists above
}

func (p *Process) callbacksOf(own callers.Client, others []callers.Client) runningCallbacks {
	var running runningCallbacks
	for _, s := range p.Profile.stacks {
		c, ok := asCallback(s)
		if !ok {
			continue
		}
		ownFit := c.fit(own)
		otherFit := c.bestFit(others)
		switch {
		case ownFit < otherFit:
		case c.ofCommit:
			running.ofCommits = append(running.ofCommits, c.candidate)
		case ownFit == named && otherFit < named:
			running.certain = append(running.certain, c.candidate)
		case ownFit == unnamed:
			running.unnamed = append(running.unnamed, c.candidate)
		default:
			running.shared = append(running.shared, c.candidate)
		}
	}
	return running
}

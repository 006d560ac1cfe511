package level

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/task"
)

const (
	// sampleInterval is the time between the leader's samples of the group.
	sampleInterval = 5 * time.Second
	// maxExpectedGain keeps the finish time of a member that has nearly stopped
	// from overflowing a Duration.
	maxExpectedGain = 1 << 62 * time.Nanosecond
)

// A leaderLoop samples the group while this member leads it, and starts a
// rebalance when a plan is both safe and worthwhile. Only Run's goroutine uses it.
type leaderLoop struct {
	balancer *Balancer
	client   *kgo.Client
	sampler  *sampler
	history  history

	lastLedAt time.Time // of the last step in which this member was the leader; zero if none
	anyBehind bool      // the last step found a member that is behind
	// usedCommitCheck is true if the last rebalance that this loop started came
	// with a commitCheck.
	usedCommitCheck bool
}

// run takes a step every sampleInterval until ctx ends. It has a ticker of its own
// instead of task.Every, because it sometimes has to shift the ticker's phase.
func (l *leaderLoop) run(ctx context.Context) {
	ticker := time.NewTicker(sampleInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		shouldRebalance := l.step(ctx)
		if !shouldRebalance {
			l.readNotesBetweenSamples(ctx)
			continue
		}
		l.client.ForceRebalance()
		if l.usedCommitCheck {
			shiftPhase(ctx, ticker)
		}
	}
}

// readNotesBetweenSamples reads the notes once more, halfway to the next sample.
// Otherwise a member that commits just before each sample would always have
// replaced its note by the time that the leader reads it.
func (l *leaderLoop) readNotesBetweenSamples(ctx context.Context) {
	if !l.anyBehind {
		return
	}
	if task.Sleep(ctx, sampleInterval/2) {
		l.sampler.readNotes(ctx)
	}
}

// shiftPhase delays all later samples by a random time. If rebalances kept the
// same phase as a member's autocommits, those could hide a revoke that does not
// commit from every commitCheck.
func shiftPhase(ctx context.Context, ticker *time.Ticker) {
	if task.Sleep(ctx, rand.N(sampleInterval)) {
		ticker.Reset(sampleInterval)
	}
}

// step takes a sample and plans, and reports whether to start a rebalance now.
func (l *leaderLoop) step(ctx context.Context) (shouldRebalance bool) {
	defer task.Recover("leveling")
	l.anyBehind = false
	joined := l.balancer.ledGroup()
	if joined == nil {
		// Leadership also lapses during each rebalance, which must not cost the history.
		if time.Since(l.lastLedAt) > staleAfter {
			l.sampler.close()
			l.history = history{}
		}
		return false
	}
	l.lastLedAt = time.Now()

	latest, cause := l.sampler.take(ctx, joined)
	if cause != "" {
		l.balancer.setHold(SampleFailed, cause)
		return false
	}
	l.history.add(latest)
	if reason := l.tryToLevel(joined, latest); reason != "" {
		l.balancer.setHold(reason, "")
		return false
	}
	return true
}

// tryToLevel plans from the history and adopts the plan. It returns the reason not
// to rebalance, or "" if it has adopted a plan.
func (l *leaderLoop) tryToLevel(joined *joinedGroup, latest sample) Hold {
	if latest.owners == nil {
		return Rebalancing
	}
	load := l.history.estimateLoad()
	l.anyBehind = load != nil && load.anyBehind()
	if reason := l.balancer.recordLoad(latest, load); reason != "" {
		return reason
	}
	plan := planLeveling(load.planInputFor(latest.joined), latest.owners)
	if !plan.worthwhile {
		return NoGain
	}
	check := l.history.newCommitCheck(latest)
	if !l.balancer.adoptPlan(joined, latest.joined, plan, check) {
		return Rebalancing
	}
	l.usedCommitCheck = len(check) > 0
	l.history.pinMovedOutliers(latest, plan.target, load)
	return ""
}

// ledGroup returns the group that this member leads, or nil if it does not lead.
func (b *Balancer) ledGroup() *joinedGroup {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.leadership.joined
}

func (b *Balancer) setHold(reason Hold, cause string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.status.Hold = reason
	b.status.Cause = cause
}

// recordLoad passes a sample's load to the leadership. It returns the reason not
// to plan with that load, or "" if there is none.
func (b *Balancer) recordLoad(latest sample, load *groupLoad) Hold {
	present := make(map[string]bool, len(latest.memberIDs))
	for _, memberID := range latest.memberIDs {
		present[memberID] = true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	// A static member that restarts gets a new ID without a rebalance, so only a
	// sample shows that its old process is gone.
	joined := b.leadership.joined
	if joined != nil && slices.Equal(joined.keys, latest.joined.keys) {
		b.leadership.forgetDeparted(present)
	}
	return b.leadership.onLoad(load)
}

// adoptPlan makes a plan the target of the next rebalance. It does nothing and
// returns false if a rebalance has begun since ledGroup returned led. plannedFor
// is the same group as led, but is sure to have its partition counts.
func (b *Balancer) adoptPlan(led, plannedFor *joinedGroup, plan proposal, check commitCheck) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	if b.leadership.joined != led || b.leadership.awaitsRound(now) {
		return false
	}
	b.leadership.startLeveling(plannedFor, plan.target, now)
	b.leadership.pendingCheck = check

	gainSeconds := min(plan.gain, maxExpectedGain.Seconds())
	b.status = Status{
		Hold:          CoolingDown,
		Rebalances:    b.status.Rebalances + 1,
		Moves:         b.status.Moves + plan.moves,
		LastRebalance: now,
		ExpectedGain:  time.Duration(gainSeconds * float64(time.Second)),
	}
	b.instruments.rebalances.Add(1)
	b.instruments.moves.Add(int64(plan.moves))
	return true
}

package level

import (
	"time"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/text"
)

// A Hold is a reason not to start a rebalance.
type Hold string

// The reasons.
const (
	NotRunning    Hold = "not_running"    // Run is not running, so the Balancer is just assign.Fair
	NotLeader     Hold = "not_leader"     // another member leads, or the group uses another balancer
	Rebalancing   Hold = "rebalancing"    // partitions are changing hands
	SampleFailed  Hold = "sample_failed"  // the offsets could not be read; Status.Cause says why
	Measuring     Hold = "measuring"      // there are too few samples to judge by
	CaughtUp      Hold = "caught_up"      // no member is behind
	CoolingDown   Hold = "cooling_down"   // the last rebalance is less than 30 s ago
	NoGain        Hold = "no_gain"        // members are behind, but no move is worth its cost
	SlowRebalance Hold = "slow_rebalance" // a round took over half the rebalance timeout; lasts until the group has caught up

	MayTimeOut        Hold = "may_time_out"       // nothing shows that every member would answer a rebalance before it is evicted
	RevokeUncommitted Hold = "revoke_uncommitted" // a member's revoke left polled records uncommitted; lasts until it leaves or restarts
)

// Status is what one Balancer has done, and why it is doing no more right now.
type Status struct {
	Hold Hold `json:"hold"`
	// Cause goes with SampleFailed: a Kafka error's name, or one of the causes in
	// docs/metrics.md.
	Cause string `json:"cause,omitempty"`

	// Rebalances counts those that this member started in order to level, and
	// Moves the partitions that they were to move.
	Rebalances int `json:"rebalances"`
	Moves      int `json:"moves"`
	// LastRebalance is when it started the latest of them, or zero.
	LastRebalance time.Time `json:"last_rebalance,omitzero"`
	// ExpectedGain is how much sooner the members relieved by that rebalance
	// were expected to finish, added up.
	ExpectedGain time.Duration `json:"expected_gain_ns"`
}

// Status returns the present status. It does no I/O.
func (b *Balancer) Status() Status {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.statusLocked()
}

func (b *Balancer) statusLocked() Status {
	s := b.status
	switch {
	case !b.running:
		s.Hold = NotRunning
		s.Cause = ""
	case b.lead.awaitsRound(time.Now()):
		s.Hold = Rebalancing
		s.Cause = ""
	case b.lead.roster == nil:
		s.Hold = NotLeader
		s.Cause = ""
	}
	return s
}

// instruments are a Balancer's metrics. Their series are known once it runs.
type instruments struct {
	meter             *metrics.Meter
	group             *metrics.Series
	rebalances, moves *metrics.Count
}

func (in *instruments) bind(group string) {
	in.group = metrics.NewSeries(metrics.KeyGroup.String(text.Clean(group)))
	in.rebalances = in.meter.Count(metrics.LevelRebalances, in.group)
	in.moves = in.meter.Count(metrics.LevelMoves, in.group)
}

func (b *Balancer) collect(c *metrics.Collection) {
	b.mu.Lock()
	s := b.statusLocked()
	group := b.instruments.group
	b.mu.Unlock()
	if s.Hold == NotRunning {
		return
	}
	c.Int(metrics.LevelHolding, group.With(metrics.KeyHold.String(string(s.Hold))), 1)
	if s.Hold != NotLeader && s.Rebalances > 0 {
		c.Float(metrics.LevelGain, group, s.ExpectedGain.Seconds())
	}
}

package level

import (
	"time"

	"example.com/kmon/internal/bridge/conversion"
)

// A Hold is the reason why a [Balancer] is not starting a rebalance right now.
type Hold string

// The reasons to start no rebalance. They are also the values of the reason
// attribute of the kmon.level.holding metric.
const (
	// NotRunning means that [Balancer.Run] is not running, so the Balancer acts
	// as assign.Fair does. It then has no kmon.level.holding series.
	NotRunning Hold = "not_running"
	// NotLeader means that another member leads the group, or that the group uses
	// another balancer.
	NotLeader Hold = "not_leader"
	// GroupConverted means that the broker has converted the group to KIP-848, as it
	// does when one member joins with that protocol. The broker then assigns the
	// partitions. It lasts until a leader has assigned them again.
	GroupConverted Hold = "group_converted"
	// Rebalancing means that a rebalance is in progress.
	Rebalancing Hold = "rebalancing"
	// SampleFailed means that the leader could not read the group's offsets.
	// [Status.Cause] says why.
	SampleFailed Hold = "sample_failed"
	// Measuring means that the leader has too few samples to know the members' load.
	Measuring Hold = "measuring"
	// CaughtUp means that no member is behind.
	CaughtUp Hold = "caught_up"
	// CoolingDown means that the last leveling rebalance, or the last change of
	// leader, was less than 30 s ago.
	CoolingDown Hold = "cooling_down"
	// NoGain means that members are behind, but no move is worth its cost.
	NoGain Hold = "no_gain"
	// SlowRebalance means that a round of a leveling rebalance took more than half
	// of [kgo.RebalanceTimeout] (60 s by default). It lasts until the group has
	// caught up.
	SlowRebalance Hold = "slow_rebalance"
	// MayTimeOut means that the leader has no evidence that every member would
	// rejoin the group well within the rebalance timeout. A member that misses the
	// timeout is evicted.
	MayTimeOut Hold = "may_time_out"
	// RevokeUncommitted means that a member gave up a partition without committing
	// the records that it had polled from it. It lasts until that member leaves or
	// restarts.
	RevokeUncommitted Hold = "revoke_uncommitted"
)

// Status says what one Balancer has done, and why it is doing no more right now.
type Status struct {
	// Hold is the present reason to start no rebalance.
	Hold Hold `json:"hold"`
	// Cause is empty unless Hold is [SampleFailed]. It is then the name of a Kafka
	// error, or one of the causes that docs/metrics.md lists.
	Cause string `json:"cause,omitempty"`

	// Rebalances is the number of leveling rebalances that this member has started.
	Rebalances int `json:"rebalances"`
	// Moves is the number of partitions that those rebalances were planned to move.
	Moves int `json:"moves"`
	// LastRebalance is when it started the latest of them. It is zero if there has
	// been none.
	LastRebalance time.Time `json:"last_rebalance,omitzero"`
	// ExpectedGain is how much sooner the latest rebalance was expected to let
	// members finish their work, summed over the members that it took work from.
	ExpectedGain time.Duration `json:"expected_gain_ns"`
}

// Status returns the Balancer's present status. It does no I/O.
func (b *Balancer) Status() Status {
	converted := b.reportsConverted()
	b.mu.Lock()
	defer b.mu.Unlock()
	status := b.status
	switch {
	case !b.running:
		status.Hold = NotRunning
	case converted:
		status.Hold = GroupConverted
	case b.leadership.awaitsRound(time.Now()):
		status.Hold = Rebalancing
	case b.leadership.joined == nil:
		status.Hold = NotLeader
	default:
		return status
	}
	status.Cause = ""
	return status
}

// reportsConverted prefers what a Monitor has seen, so that the status agrees with its
// finding. A Monitor also reads the JoinGroup responses, and the rounds of other balancers.
// Nothing but the status may go by this, or a Monitor would change what the client sends.
func (b *Balancer) reportsConverted() bool {
	client, _ := b.runningClient()
	if converted, known := conversion.Read(client.Client); known {
		return converted
	}
	return b.groupIsConverted()
}

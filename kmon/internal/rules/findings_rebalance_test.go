package rules

import (
	"testing"
	"time"

	"example.com/kmon/hooks"
	"example.com/kmon/kmon/health"
)

func TestRebalanceBlocked(t *testing.T) {
	blockedFor := func(d time.Duration, unfinished int64) *hooks.Member {
		return &hooks.Member{BlockedSince: ago(d), RebalanceTimeout: time.Minute, UnfinishedRecords: unfinished}
	}
	runClientCases(t, health.RebalanceBlocked, map[string]clientCase{
		"briefly":                     {member: blockedFor(grace-time.Second, 0)},
		"up to the rebalance timeout": {member: blockedFor(time.Minute, 0), want: "warning application"},
		"past the rebalance timeout":  {member: blockedFor(time.Minute+time.Second, 0), want: "critical application"},
		"by a poll": {
			member:  blockedFor(grace, 500),
			want:    "warning long_poll",
			message: "The member must rejoin its group or give up partitions, but it is waiting for AllowRebalance after a poll with 500 unfinished records.",
		},
	})
}

func TestRebalanceSlow(t *testing.T) {
	waitingFor := func(d time.Duration) *hooks.Member {
		return &hooks.Member{WaitingSince: ago(d), SessionTimeout: 45 * time.Second}
	}
	runClientCases(t, health.RebalanceSlow, map[string]clientCase{
		"briefly": {member: waitingFor(29 * time.Second)},
		"while a dead member could still time out":      {member: waitingFor(75 * time.Second), want: "info waiting_for_members"},
		"past the session timeout and the grace period": {member: waitingFor(76 * time.Second), want: "warning waiting_for_members"},
	})
}

func TestRebalanceStorm(t *testing.T) {
	rebalancingFor := func(d time.Duration) *hooks.Member {
		return &hooks.Member{Rebalancing: &hooks.Rebalance{Start: ago(d)}}
	}
	runClientCases(t, health.RebalanceStorm, map[string]clientCase{
		"over half of the window, only just now": {member: rebalancingFor(151 * time.Second), heldFor: grace},
		"over half of the window, for the grace period": {
			member:  rebalancingFor(4 * time.Minute),
			heldFor: grace,
			want:    "warning time_spent",
			message: "The member spent 80% of the last 5 minutes rebalancing.",
		},
	})
}

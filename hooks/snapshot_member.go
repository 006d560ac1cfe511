package hooks

import (
	"time"

	"example.com/kmon/hooks/internal/liveness"
	"example.com/kmon/hooks/internal/membership"
	"example.com/kmon/internal/bridge/detail"
)

func (c *client) memberFacts(details *detail.Client, now time.Time) *Member {
	s := c.member.Snapshot(now)
	if s.Heartbeat == liveness.Unknown {
		return &Member{Group: s.Group, Heartbeat: Unknown}
	}
	details.Static = c.settings.Static && c.settings.Knows("InstanceID")
	details.CommitNotRetried = s.CommitNotRetried
	f := &Member{
		Group:              s.Group,
		Protocol:           Protocol(s.Protocol),
		ID:                 s.ID,
		Generation:         s.Generation,
		Left:               s.Left,
		Balancer:           s.Balancer,
		Offered:            s.Offered,
		Converted:          s.Converted,
		ServerSideBalancer: c.settings.ServerSideBalancer,
		SessionTimeout:     c.settings.SessionTimeout,
		RebalanceTimeout:   c.settings.RebalanceTimeout,
		Heartbeat:          State(s.Heartbeat),
		AcceptedAt:         s.AcceptedAt,
		WaitingSince:       s.WaitingSince,
		BlockedSince:       s.BlockedSince,
		SilentSince:        s.SilentSince,
		HungSince:          s.HungSince,
		UnfinishedRecords:  s.UnfinishedRecords,
		HeartbeatFailure:   (*Failure)(s.HeartbeatFailure),
		JoinFailure:        (*Failure)(s.JoinFailure),
		CommitFailure:      (*Failure)(s.CommitFailure),
		Uncommitted:        publicFailures(s.Uncommitted),
		Owned:              s.Owned,
		Assignment:         publicAssignment(s.Plan),
		Rebalances:         convertAll(s.Concluded, publicRebalance),
	}
	if s.JustEnded != nil {
		f.Rebalances = append(f.Rebalances, publicRebalance(*s.JustEnded))
	}
	if s.Rebalancing != nil {
		f.Rebalancing = new(publicRebalance(*s.Rebalancing))
		if s.OpenPhase.Name != "" {
			f.Rebalancing.Phases = append(f.Rebalancing.Phases, Phase(s.OpenPhase))
		}
	}
	return f
}

func publicRebalance(r membership.Rebalance) Rebalance {
	return Rebalance{
		Trigger: r.Trigger,
		Start:   r.Start,
		End:     r.End,
		Phases:  convertAll(r.Phases, func(p membership.Phase) Phase { return Phase(p) }),
		Gained:  r.Gained,
		Revoked: r.Revoked,
		Lost:    r.Lost,
	}
}

func publicAssignment(plan *membership.Plan) *Assignment {
	if plan == nil {
		return nil
	}
	members := convertAll(plan.Members, func(m membership.PlannedMember) Assignee {
		return Assignee{ID: m.ID, InstanceID: m.InstanceID, Partitions: m.Partitions, encoded: m.Encoded}
	})
	return &Assignment{Members: members, Partitions: plan.Partitions, Spread: plan.Spread, Idle: plan.Idle, Usable: plan.Usable}
}

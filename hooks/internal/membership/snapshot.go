package membership

import (
	"slices"
	"time"

	"example.com/kmon/hooks/internal/failure"
	"example.com/kmon/hooks/internal/liveness"
	"example.com/kmon/internal/text"
	"example.com/kmon/internal/timing"
)

// A Snapshot describes a member. hooks.Member explains its fields. If the group's
// requests cannot be followed, Heartbeat is Unknown and only Group is set.
type Snapshot struct {
	Group      string
	Protocol   Protocol
	ID         string
	Generation int32
	Left       bool
	Balancer   string
	Offered    []string
	Converted  bool

	Heartbeat         liveness.State
	AcceptedAt        time.Time
	WaitingSince      time.Time
	BlockedSince      time.Time
	SilentSince       time.Time
	HungSince         time.Time
	UnfinishedRecords int64

	HeartbeatFailure *failure.Failure
	JoinFailure      *failure.Failure
	CommitFailure    *failure.Failure
	CommitNotRetried bool
	Uncommitted      []failure.Failure

	Owned map[string][]int32

	// These share memory with the Member, and must be copied before its next event.
	Plan        *Plan
	Rebalancing *Rebalance  // nil unless one is in progress
	OpenPhase   Phase       // of that one, if it has a name
	Concluded   []Rebalance // oldest first
	JustEnded   *Rebalance  // nil, or newer than those and still open to a second round
}

// Snapshot changes nothing. It expects Advance to have been called for the same time.
func (m *Member) Snapshot(now time.Time) Snapshot {
	s := Snapshot{Group: text.Clean(m.config.Group), Heartbeat: liveness.Unknown}
	if !m.network.Gaps.SeesGroup() {
		return s
	}
	s.Protocol = m.protocol
	s.ID = text.Clean(m.id)
	s.Generation = m.generation
	s.Converted = m.isConverted()
	if !m.classic.converted {
		s.Balancer = text.Clean(m.classic.balancer)
	}
	s.Offered = slices.Clone(m.classic.offered)
	s.Heartbeat = liveness.Idle
	s.Concluded = m.rebalances.history
	if !m.rebalances.inProgress() {
		s.JustEnded = m.rebalances.current
	}
	if m.HasLeft(now) {
		s.Left = true
		s.Owned = m.describeOwned(nil)
		return s
	}

	if m.rebalances.inProgress() {
		s.Rebalancing = m.rebalances.current
		s.OpenPhase = m.rebalances.phase
	}
	s.AcceptedAt = m.acceptedAt
	s.Plan = m.classic.plan
	s.Uncommitted = m.revokes.recentlyUncommitted(now)
	s.CommitFailure = m.commitFailure(now)
	s.CommitNotRetried = m.commitStaysRefused(now)
	m.describePartitions(&s)
	m.describeStall(&s, now)
	m.describeHeartbeat(&s, now)
	if m.silentSince(now).IsZero() {
		s.JoinFailure = m.joinFailure(now)
	}
	return s
}

func (m *Member) describePartitions(s *Snapshot) {
	s.Owned = m.describeOwned(m.owned)
	// Until the first join, only the options say which topics the member wants.
	subscription := &m.topology.Subscription
	if m.protocol == "" && !subscription.Regex {
		for _, name := range subscription.Topics {
			s.Owned[text.Clean(name)] = []int32{}
		}
	}
}

func (m *Member) describeStall(s *Snapshot, now time.Time) {
	s.BlockedSince = m.blockedSince(now)
	if s.BlockedSince.IsZero() {
		s.SilentSince = m.silentSince(now)
	} else if m.awaitsPoll() {
		s.UnfinishedRecords = m.progress.Unfinished()
	}
	if since := timing.Latest(s.BlockedSince, s.SilentSince); !since.IsZero() {
		s.HungSince = m.hungSince(since, now)
	}
}

func (m *Member) describeHeartbeat(s *Snapshot, now time.Time) {
	if m.state == joining && m.inFlight > 0 {
		s.WaitingSince = m.rebalances.phase.Start
	}
	s.HeartbeatFailure = m.heartbeatFailure(now)
	switch {
	case s.HeartbeatFailure != nil:
		s.Heartbeat = liveness.Stuck
	case m.state == active:
		s.Heartbeat = liveness.Active
	case m.state == joining:
		s.Heartbeat = liveness.Waiting
	}
}

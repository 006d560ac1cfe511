package rules

import (
	"fmt"
	"slices"
	"time"

	"example.com/kmon/assign"
	"example.com/kmon/hooks"
	"example.com/kmon/internal/causes"
)

func memberStopped(s *subject) []condition {
	return since(s.Member.SilentSince, causes.NotSent, "The member has not left, yet no longer tries to reach its coordinator.")
}

func rebalanceBlocked(s *subject) []condition {
	m := s.Member
	if m.BlockedSince.IsZero() {
		return nil
	}
	c := condition{
		Failure: hooks.Failure{Cause: "application", Since: m.BlockedSince},
		message: "The member must rejoin or give up partitions, and a callback or a poll holds it.",
		unusual: s.age(m.BlockedSince) > m.RebalanceTimeout,
	}
	if m.UnfinishedRecords > 0 {
		c.Cause = "long_poll"
		c.awaitsPoll = true
		c.message = fmt.Sprintf("The member must rejoin or give up partitions, and waits for AllowRebalance after a poll with %d unfinished records.", m.UnfinishedRecords)
		c.advice = "Bound the poll with PollRecords, so that its work ends well within the rebalance timeout. If it is bounded, take a goroutine dump."
	}
	return []condition{c}
}

func memberHungSince(s *subject) time.Time { return s.Member.HungSince }

// revokeUncommitted is only info without marks, where a rebalance repeats some
// records even with franz-go's own callback.
func revokeUncommitted(s *subject) []condition {
	conditions := each(s.Member.Uncommitted, "OnPartitionsRevoked left finished records uncommitted, so their next owner repeats them")
	for i := range conditions {
		conditions[i].unusual = conditions[i].Cause == causes.PolledRecords
	}
	return conditions
}

// heartbeatFailing leaves heartbeats that are not even sent to the local rules.
func heartbeatFailing(s *subject) []condition {
	if f := s.Member.HeartbeatFailure; f != nil && f.Cause != causes.NotSent {
		return failing(f, "Heartbeats keep failing")
	}
	return nil
}

func joinFailing(s *subject) []condition {
	f := s.Member.JoinFailure
	return unusualIf(f != nil && f.Cause == causes.NoMatch, failing(f, "The member cannot get into its group"))
}

// rebalanceSlow is only a warning once a dead member would have timed out.
func rebalanceSlow(s *subject) []condition {
	m := s.Member
	return unusualIf(s.age(m.WaitingSince) > m.SessionTimeout+s.Grace,
		since(m.WaitingSince, "waiting_for_members", "The member has joined, and waits for the others."))
}

const (
	stormWindow   = 5 * time.Minute
	stormEpisodes = 10
)

func rebalanceStorm(s *subject) []condition {
	spent, episodes := s.rebalancing()
	if spent > stormWindow/2 {
		return when(true, "time_spent", fmt.Sprintf("The member spent %.0f%% of the last 5 min rebalancing.", 100*spent.Seconds()/stormWindow.Seconds()))
	}
	if slices.Min(episodes[:]) > stormEpisodes {
		return when(true, "frequency", fmt.Sprintf("The group has kept rebalancing for 15 min, %d times in the last 5.", episodes[0]))
	}
	return nil
}

// rebalancing returns the time spent in the last window, and the episodes begun
// in each of the last three, latest first. An episode that a suspension of the
// process interrupted counts from the end of that.
func (s *subject) rebalancing() (spent time.Duration, episodes [3]int) {
	add := func(start, end time.Time) {
		if start.Before(s.ResumedAt) && !end.Before(s.ResumedAt) {
			start = s.ResumedAt
		}
		spent += max(min(s.age(start), stormWindow)-s.age(end), 0)
		if window := int(s.age(start) / stormWindow); window >= 0 && window < len(episodes) {
			episodes[window]++
		}
	}
	for _, r := range s.Member.Rebalances {
		add(r.Start, r.End)
	}
	if r := s.Member.Rebalancing; r != nil {
		add(r.Start, s.At)
	}
	return spent, episodes
}

func commitFailing(s *subject) []condition {
	return failing(s.Member.CommitFailure, "Commits keep failing")
}

func assignmentSkewed(s *subject) []condition {
	switch topics := s.skew.UnevenTopics; {
	case s.skew.Uneven:
		return when(true, "uneven_totals", fmt.Sprintf("Members differ by %d partitions under the %q balancer, and could be more even.",
			s.Member.Assignment.Spread, s.Member.Balancer))
	case len(topics) > 0:
		return unusualIf(true, when(true, "uneven_topic", fmt.Sprintf("Members' totals are even, but not the split of %d topic(s), such as %q.",
			len(topics), topics[0])))
	}
	return nil
}

func partitionsNotMultiple(s *subject) []condition {
	a := s.Member.Assignment
	if a == nil || a.Partitions%len(a.Members) == 0 {
		return nil
	}
	size := assign.Size(a.Partitions, len(a.Members))
	return when(true, "remainder", fmt.Sprintf("%d partitions do not divide among %d members, so %.0f%% of their capacity is usable. Even counts nearby: %s members, or %s partitions.",
		size.Partitions, size.Members, 100*size.Usable,
		either(size.FewerMembers, size.MoreMembers), either(size.FewerPartitions, size.MorePartitions)))
}

// either names two counts, of which one may be 0 for none.
func either(a, b int) string {
	if a == 0 || b == 0 {
		return fmt.Sprint(a + b)
	}
	return fmt.Sprintf("%d or %d", a, b)
}

func balancerInactive(s *subject) []condition {
	switch m := s.Member; {
	case m.Left || !slices.Contains(m.Offered, assign.Protocol):
		return nil
	case m.Protocol == hooks.ConsumerProtocol:
		return when(true, "server_side_balancer", "kmon's balancer is listed, but the broker assigns this group's partitions.")
	case m.Balancer != "" && m.Balancer != assign.Protocol:
		return when(true, "other_balancer", fmt.Sprintf("kmon's balancer is listed, but the group chose %q.", m.Balancer))
	default:
		return when(m.ServerSideBalancer && m.Offered[0] == assign.Protocol, "server_side_off",
			"Listing kmon's balancer first has switched ServerSideBalancer off.")
	}
}

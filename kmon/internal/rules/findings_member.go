package rules

import (
	"time"

	"example.com/kmon/hooks"
	"example.com/kmon/internal/causes"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
)

var _ = clientFindings.Add(clientFinding{
	Code:       health.MemberStopped,
	Rank:       80,
	Severities: []health.Severity{health.Critical},
	Wait:       finding.GracePeriod,
	Scope:      members,
	Check:      checkMemberStopped,
	Local:      true,
	Probe: finding.Probe[*client]{
		FailsAfter: stuckThreshold,
		HungSince:  memberHungSince,
		ExcusedBy:  []finding.KafkaFault{finding.BrokerOutage, finding.CommitOutage},
	},
	Advice: "Restart the client. franz-go stops managing the group permanently if a callback such as OnOffsetsFetched returns context.Canceled.",
})

func checkMemberStopped(c *client) []finding.Condition {
	return since(c.Member.SilentSince, causes.NotSent, "The member has not left its group, but it no longer tries to reach its coordinator.")
}

func memberHungSince(c *client) time.Time { return c.Member.HungSince }

var _ = clientFindings.Add(clientFinding{
	Code:       health.HeartbeatFailing,
	Rank:       100,
	Severities: []health.Severity{health.Critical},
	Wait:       finding.AlreadyWaited,
	Scope:      members,
	Check:      checkHeartbeatFailing,
	SymptomOf:  []health.Code{health.RebalanceBlocked, health.BrokerUnreachable},
	Advice:     adviceOnCoordinator,
})

const adviceOnCoordinator = "Check the group's coordinator, and this client's connection to it."

func checkHeartbeatFailing(c *client) []finding.Condition {
	failure := c.Member.HeartbeatFailure
	if failure != nil && failure.Cause == causes.NotSent {
		// Heartbeats that are not even sent are a fault in this process, which
		// member_stopped or rebalance_blocked reports.
		return nil
	}
	conditions := fromFailure(failure, "The member's heartbeats keep failing")
	if c.details().Static {
		return withAdvice(adviceOnCoordinator+" Make sure that no other process uses this instance ID.", conditions)
	}
	return conditions
}

var _ = clientFindings.Add(clientFinding{
	Code:       health.JoinFailing,
	Rank:       110,
	Severities: []health.Severity{health.Critical, health.Info},
	Wait:       finding.AlreadyWaited,
	Scope:      members,
	Check:      checkJoinFailing,
	SymptomOf:  []health.Code{health.BrokerUnreachable, health.HeartbeatFailing},
	Advice: "Check that the topics exist, that the group's ACLs admit this client, " +
		"and that this member has a balancer in common with the others.",
})

func checkJoinFailing(c *client) []finding.Condition {
	failure := c.Member.JoinFailure
	severity := health.Critical
	if failure != nil && failure.Cause == causes.NoMatch {
		// A regular expression may be waiting for topics that do not exist yet.
		severity = health.Info
	}
	conditions := withSeverity(severity, fromFailure(failure, "The member cannot join its group"))
	if failure != nil && failure.Topic != "" {
		conditions[0].Advice = "Check the topic's spelling, that it exists, and that this client is allowed to describe and read it."
	}
	return conditions
}

var _ = clientFindings.Add(clientFinding{
	Code:       health.CommitFailing,
	Rank:       140,
	Severities: []health.Severity{health.Critical},
	Wait:       finding.AlreadyWaited,
	Scope:      members,
	Check:      checkCommitFailing,
	SymptomOf:  []health.Code{health.BrokerUnreachable, health.HeartbeatFailing},
	Signals:    finding.CommitOutage,
	Advice: "Records since the last successful commit will be consumed again. " +
		"Check the group's ACLs, its coordinator and the __consumer_offsets topic.",
})

func checkCommitFailing(c *client) []finding.Condition {
	if c.Member.Protocol == hooks.ShareProtocol {
		return refusedAcknowledgements(c.Member.CommitFailure)
	}
	if !c.details().CommitNotRetried {
		return fromFailure(c.Member.CommitFailure, "The member's offset commits keep failing")
	}
	conditions := fromFailure(c.Member.CommitFailure, "The member's last offset commit failed, and it has not tried again")
	for i := range conditions {
		conditions[i].SignalsNothing = true // an application that waited for Kafka would keep trying
	}
	return conditions
}

func refusedAcknowledgements(failure *hooks.Failure) []finding.Condition {
	conditions := fromFailure(failure, "The member's acknowledgements keep being refused")
	for i := range conditions {
		conditions[i].SignalsNothing = true // no poll waits for an acknowledgement
		conditions[i].Advice = "Those records are delivered again, until they reach the delivery limit. " +
			"For INVALID_RECORD_STATE, finish or renew each record within share.record.lock.duration.ms. " +
			"For SHARE_SESSION_NOT_FOUND, poll more often than kgo.ConnIdleTimeout. " +
			"Otherwise check the ACLs, the partitions' leaders and the __share_group_state topic."
	}
	return conditions
}

var _ = clientFindings.Add(clientFinding{
	Code:       health.RevokeUncommitted,
	Rank:       150,
	Severities: []health.Severity{health.Warning, health.Info},
	Wait:       finding.Immediately,
	Scope:      members,
	Check:      checkRevokeUncommitted,
	Advice: "Setting OnPartitionsRevoked removes franz-go's own commit on revoke. " +
		"End your callback with CommitMarkedOffsets, or with CommitUncommittedOffsets if you do not mark records.",
})

func checkRevokeUncommitted(c *client) []finding.Condition {
	conditions := fromFailures(c.Member.Uncommitted,
		"OnPartitionsRevoked returned without committing finished records, so their next owner will consume them again")
	for i := range conditions {
		conditions[i].Severity = health.Warning
		if conditions[i].Cause == causes.PolledRecords {
			// Without marks, a rebalance repeats some records even with franz-go's own callback.
			conditions[i].Severity = health.Info
		}
	}
	return conditions
}

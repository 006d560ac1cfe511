// Package rules turns facts into findings. It is pure: facts and a time go in,
// and a verdict comes out.
package rules

import (
	"slices"
	"time"

	"example.com/kmon/assign"
	"example.com/kmon/hooks"
	"example.com/kmon/kmon/health"
)

// Settings are the user's thresholds.
type Settings struct {
	Grace           time.Duration
	Stuck           time.Duration
	MaxPollInterval time.Duration // 0 if the user set none
}

// A subject is all that a rule may look at.
type subject struct {
	Settings
	hooks.Facts
	lag  Lag
	skew assign.Skew // of Member.Assignment
}

// A Rule declares one code.
type Rule struct {
	Code health.Code
	// Severities are those that it can have, the usual one first.
	Severities []health.Severity
	Local      bool
	// SymptomOf are the codes that can explain it. They come before it in the catalogue.
	SymptomOf []health.Code
	Advice    string

	scope scope
	// wait is how long the condition must have held. It is nil where the facts
	// list only what has already lasted for grace.
	wait  func(Settings) time.Duration
	check func(*subject) []condition

	// These are for local rules. hungSince gives the proof that the liveness probe
	// needs, if the condition's own age is none. mayCommit is set for callbacks and
	// poll loops, which is where an application waits for a commit.
	hungSince func(*subject) time.Time
	mayCommit bool
}

// failsProbeAfter returns how long a local rule's step must have hung, or 0 if
// it never fails the liveness probe.
func (r *Rule) failsProbeAfter(s Settings) time.Duration {
	if r.Code == health.PollStalled {
		return s.MaxPollInterval
	}
	return s.Stuck
}

// A condition is something that holds now, although perhaps not for long enough.
type condition struct {
	hooks.Failure // Since is zero if only the Judge can know it
	message       string
	advice        string // in place of the rule's, if set
	// unusual picks the rule's second severity.
	unusual bool
	// awaitsPoll is set if what has not ended is the work on a poll's records.
	awaitsPoll bool
}

type scope int

const (
	anyClient scope = iota
	consumers
	members
)

// AppliesTo reports whether the client is of a kind that can have this finding.
func (r *Rule) AppliesTo(f *hooks.Facts) bool {
	return r.scope == anyClient || r.scope == consumers && f.Consumer != nil || r.scope == members && f.Member != nil
}

func grace(s Settings) time.Duration { return s.Grace }

func pollLimit(s Settings) time.Duration {
	if s.MaxPollInterval > 0 {
		return s.MaxPollInterval
	}
	return s.Stuck
}

// Catalogue returns the rules about a client, causes before their symptoms.
func Catalogue() []Rule {
	type (
		levels = []health.Severity
		codes  = []health.Code
	)
	const info, warning, critical = health.Info, health.Warning, health.Critical
	return []Rule{{
		Code: health.BrokerUnreachable, Severities: levels{warning, critical}, check: brokerUnreachable,
		Advice: "Check that the broker is up, that its advertised address is reachable from here, and the client's TLS and SASL settings.",
	}, {
		Code: health.Throttled, Severities: levels{warning}, check: throttled,
		Advice: "Raise the quota for this user or client ID, or send less: compress, and batch more.",
	}, {
		Code: health.PromiseBlocked, Severities: levels{critical}, Local: true, check: promiseBlocked,
		Advice: "Take a goroutine dump and look under finishPromises. A promise must not block, flush or produce synchronously.",
	}, {
		Code: health.TransactionStalled, Severities: levels{critical}, check: transactionStalled,
		SymptomOf: codes{health.BrokerUnreachable},
		Advice:    "Check the transaction coordinator and __transaction_state, and that no other process uses this transactional ID.",
	}, {
		Code: health.ProduceStalled, Severities: levels{critical}, check: produceStalled,
		SymptomOf: codes{health.BrokerUnreachable, health.TransactionStalled},
		Advice:    "Check the partitions' leader and in-sync replicas. Restarting this process would lose the buffered records.",
	}, {
		Code: health.ProduceBufferFull, Severities: levels{warning}, wait: grace, check: produceBufferFull,
		SymptomOf: codes{health.PromiseBlocked, health.ProduceStalled, health.Throttled},
		Advice:    "Records come faster than they are acknowledged. Check produce RTT, batching and compression before raising the limit.",
	}, {
		Code: health.ProduceRejected, Severities: levels{critical, warning}, check: produceRejected,
		SymptomOf: codes{health.BrokerUnreachable, health.ProduceStalled, health.ProduceBufferFull},
		Advice:    "These records are lost unless the application sends them again. Check the topic's ACLs, size limit and validation.",
	}, {
		Code: health.MemberStopped, Severities: levels{critical}, Local: true, scope: members, wait: grace, check: memberStopped,
		hungSince: memberHungSince, mayCommit: true,
		Advice: "Restart the client. franz-go stops for good if a callback such as OnOffsetsFetched returns context.Canceled.",
	}, {
		Code: health.RebalanceBlocked, Severities: levels{warning, critical}, Local: true, scope: members, wait: grace, check: rebalanceBlocked,
		hungSince: memberHungSince, mayCommit: true,
		SymptomOf: codes{health.PromiseBlocked, health.ProduceStalled, health.TransactionStalled},
		Advice:    "Take a goroutine dump: a partition callback has not returned, or AllowRebalance has not followed a poll.",
	}, {
		Code: health.HeartbeatFailing, Severities: levels{critical}, scope: members, check: heartbeatFailing,
		SymptomOf: codes{health.RebalanceBlocked, health.BrokerUnreachable},
		Advice:    "Check the group's coordinator, and that no other process uses this instance ID.",
	}, {
		Code: health.JoinFailing, Severities: levels{critical, info}, scope: members, check: joinFailing,
		SymptomOf: codes{health.BrokerUnreachable, health.HeartbeatFailing},
		Advice:    "Check that the topics exist, the group's ACLs, and that this member shares a balancer with the others.",
	}, {
		Code: health.RebalanceSlow, Severities: levels{info, warning}, scope: members, wait: grace, check: rebalanceSlow,
		Advice: "This member is not at fault. Look for another that has rebalance_blocked, or that has died.",
	}, {
		Code: health.RebalanceStorm, Severities: levels{warning}, scope: members, wait: grace, check: rebalanceStorm,
		SymptomOf: codes{health.RebalanceBlocked, health.HeartbeatFailing, health.JoinFailing},
		Advice:    "Look for a member that keeps restarting or being evicted. Static membership (kgo.InstanceID) rides out restarts.",
	}, {
		Code: health.CommitFailing, Severities: levels{critical}, scope: members, check: commitFailing,
		SymptomOf: codes{health.BrokerUnreachable, health.HeartbeatFailing},
		Advice:    "Records since the last commit will be repeated. Check the group's ACLs, its coordinator and __consumer_offsets.",
	}, {
		Code: health.RevokeUncommitted, Severities: levels{warning, info}, scope: members, check: revokeUncommitted,
		Advice: "Setting OnPartitionsRevoked removes franz-go's own commit on revoke. End yours with CommitMarkedOffsets, or without marks CommitUncommittedOffsets.",
	}, {
		Code: health.FetchFailing, Severities: levels{critical}, scope: consumers, check: fetchFailing,
		SymptomOf: codes{health.BrokerUnreachable},
		Advice:    "Check the partitions' leader, and that the topic exists and this client may read it.",
	}, {
		Code: health.PollStalled, Severities: levels{warning}, Local: true, scope: consumers, wait: pollLimit, check: pollStalled,
		hungSince: pollHungSince, mayCommit: true,
		SymptomOf: codes{health.PromiseBlocked, health.ProduceStalled, health.TransactionStalled, health.RebalanceBlocked},
		Advice:    "Take a goroutine dump to see what the poll loop waits for. The member keeps its partitions for as long as this lasts.",
	}, {
		Code: health.PartitionStalled, Severities: levels{warning, info}, scope: consumers, check: partitionStalled,
		SymptomOf: codes{health.MemberStopped, health.RebalanceBlocked, health.FetchFailing},
		Advice:    "Resume the partitions if they are paused: a pause outlives a rebalance. Otherwise look for a blocked OnPartitionsAssigned.",
	}, {
		Code: health.LagGrowing, Severities: levels{warning}, scope: consumers, wait: grace, check: lagGrowing,
		SymptomOf: codes{health.PollStalled, health.MemberStopped, health.RebalanceBlocked, health.Throttled, health.RebalanceStorm, health.PartitionStalled},
		Advice:    "Records come faster than they are handled. Add members, up to the number of partitions, or make handling cheaper.",
	}, {
		Code: health.RetentionNear, Severities: levels{warning}, scope: consumers, wait: grace, check: retentionNear,
		SymptomOf: codes{health.PollStalled, health.PartitionStalled},
		Advice:    "Raise the topic's retention.ms or retention.bytes now, and then mend the lag.",
	}, {
		Code: health.RecordsSkipped, Severities: levels{critical}, scope: consumers, check: recordsSkipped,
		Advice: "These records are gone, unless their producer can send them again. Raise the topic's retention, and mend the lag.",
	}, {
		Code: health.AssignmentSkewed, Severities: levels{warning, info}, scope: members, wait: grace, check: assignmentSkewed,
		Advice: "Use assign.Fair(), which evens both the members' totals and each topic.",
	}, {
		Code: health.PartitionsNotMultiple, Severities: levels{info}, scope: members, wait: grace, check: partitionsNotMultiple,
		Advice: "This matters only near full load. Then choose a member count that divides the partitions.",
	}, {
		Code: health.BalancerInactive, Severities: levels{info}, scope: members, wait: grace, check: balancerInactive,
		Advice: "A group uses kmon's balancer once every member lists it first, and only under the classic protocol.",
	}, {
		Code: health.MonitorDegraded, Severities: levels{info}, wait: grace, check: monitorDegraded,
		Advice: "The client is unaffected, but what kmon cannot see has no metrics and gives no findings.",
	}}
}

// All returns every rule, about clients or groups.
func All() []Rule {
	all := Catalogue()
	for _, r := range GroupCatalogue() {
		all = append(all, r.Rule)
	}
	return all
}

// Declares reports whether the code is one of kmon's own.
func Declares(code health.Code) bool {
	return slices.ContainsFunc(All(), func(r Rule) bool { return r.Code == code })
}

// Package finding is the engine that turns conditions into findings.
//
// A [Definition] states everything about one code, and names the check that looks
// for its [Condition] in some input. A [Catalogue] collects the definitions that
// share a type of input: the facts about a client, a Watcher's groups, a sample of
// the cluster, or a canary's probes. An [Engine] runs a catalogue's checks, waits
// until each condition has lasted long enough, and marks symptoms.
//
// The package is pure. It never reads the clock, starts a goroutine or does I/O.
package finding

import (
	"time"

	"example.com/kmon/kmon/health"
)

// A Definition states everything about one kind of finding. In is the input of its
// check. Code, Severities, Wait, Check and Advice are required.
type Definition[In any] struct {
	Code health.Code
	// SharedCode is true if another catalogue has the main definition of Code. That
	// one owns the entry in the runbook, and the series that are exported at 0.
	SharedCode bool
	// Rank places the definition in its catalogue, lowest first. Definitions without
	// one come last, by code. Whatever the ranks, a cause precedes its symptoms.
	Rank int

	// Severities are all that the finding can have. If there are several, the check
	// picks one for each condition.
	Severities []health.Severity
	// Wait is how long a condition must last before it is reported.
	Wait Wait
	// Scope limits the inputs that are checked. The zero value admits all of them.
	Scope Scope[In]
	// Check returns the conditions that hold now, however briefly they have held.
	// The engine does not modify them.
	Check func(In) []Condition
	// SymptomOf are the codes in the same catalogue that can explain this finding.
	// If several do, the first is named.
	SymptomOf []health.Code
	// Advice tells an operator what to do, in whole sentences.
	Advice string

	// Local is true if the fault lies in this process, so that a restart may help.
	Local bool
	// Probe says when the finding fails the liveness probe. The zero value never does.
	Probe Probe[In]
	// Signals is set if the finding shows a fault in Kafka that can make healthy
	// code look hung. See [Probe.ExcusedBy].
	Signals KafkaFault

	// Unknown, if set, reports whether the input says nothing about a finding that
	// was reported before. Such a finding stays for up to timing.FailureTTL (40 s), so
	// that one failed request does not clear it and start it again.
	Unknown func(In, health.Finding) bool
}

// A Scope is a kind of input, such as the clients that are members of a group.
type Scope[In any] struct {
	// Includes reports whether the input is of this kind. If it is nil, all are.
	Includes func(In) bool
	// Group, if set, returns the consumer group that the input's findings are about.
	Group func(In) string
}

// AppliesTo reports whether the input is of a kind that can have this finding.
func (d *Definition[In]) AppliesTo(input In) bool {
	return d.Scope.Includes == nil || d.Scope.Includes(input)
}

// A Condition is something that is wrong now, although perhaps not yet for long
// enough to be reported. Cause and Message are required.
type Condition struct {
	// Severity is ignored if the definition has only one.
	Severity health.Severity
	Cause    string
	Message  string
	// Advice, if set, replaces the definition's.
	Advice string

	// Group, Topic, Partitions and Broker are the place, as far as it applies.
	Group      string
	Topic      string
	Partitions []int32
	Broker     *int32
	// Offset is the record to look at, in the first of Partitions.
	Offset *int64

	// Since is when the condition began. If it is zero, the engine uses the first
	// evaluation in the unbroken run of those that had the condition.
	Since time.Time
	// ObservedAt is when the condition was last seen to hold, if that is not the
	// subject's time. A wait is measured up to it, so that one bad sample followed by
	// silence is never reported.
	ObservedAt time.Time
	// Variant restarts the engine's timing when it changes, although the place is the
	// same. It has no effect if Since is set.
	Variant int32

	// Link says how to decide whether this is a symptom of another finding.
	Link Link
	// ExplainsNothing keeps this finding from being named as the cause of another.
	ExplainsNothing bool
	// SignalsNothing exempts this finding from its definition's Signals.
	SignalsNothing bool
}

// finding completes a condition with what its definition and its subject say.
func (d *Definition[In]) finding(c *Condition, subject Subject[In]) health.Finding {
	f := health.Finding{
		Code:       d.Code,
		Severity:   c.Severity,
		Cause:      c.Cause,
		Local:      d.Local,
		Cluster:    subject.Cluster,
		Client:     subject.Client,
		Group:      c.Group,
		Topic:      c.Topic,
		Partitions: c.Partitions,
		Broker:     c.Broker,
		Offset:     c.Offset,
		Since:      c.Since,
		Message:    c.Message,
		Advice:     c.Advice,
	}
	if len(d.Severities) == 1 {
		f.Severity = d.Severities[0]
	}
	if d.Scope.Group != nil {
		f.Group = d.Scope.Group(subject.Input)
	}
	if f.Advice == "" {
		f.Advice = d.Advice
	}
	return f
}

package finding

import (
	"slices"
	"time"

	"example.com/kmon/kmon/health"
)

// A Probe says when a local finding fails the liveness probe.
type Probe[In any] struct {
	// FailsAfter returns how long the application must have hung. If it is nil or
	// returns 0, the finding never fails the probe.
	FailsAfter func(Thresholds) time.Duration
	// HungSince returns the time since which the input proves a hang, or zero while it
	// proves nothing. If it is nil, the start of the condition is proof enough.
	HungSince func(In) time.Time
	// AwaitsPoll, if set, reports whether what has not ended is the application's
	// work on the records of a poll.
	AwaitsPoll func(In) bool
	// ExcusedBy are the faults in Kafka that the application may be waiting for. The
	// probe passes while any subject signals one, and for the grace period afterwards.
	// Every pod sees the same brokers, so failing it would restart a whole fleet.
	ExcusedBy []KafkaFault
}

// A KafkaFault is a kind of fault outside the process that can make healthy code
// look hung. The zero value is none.
type KafkaFault int

const (
	// BrokerOutage means that a broker cannot be reached or accepts no records, which
	// holds up anything that produces or flushes.
	BrokerOutage KafkaFault = iota + 1
	// CommitOutage means that offset commits or transactions keep failing, which holds
	// up the callbacks and poll loops in which an application commits.
	CommitOutage
)

// A Hang is the condition of a definition that can fail the liveness probe. It is
// listed from the start, before it is reported, so that the caller can watch what
// the application might be waiting for.
type Hang[In any] struct {
	Input   In
	Finding health.Finding
	// Reported is true if the condition has lasted long enough to be a finding.
	Reported bool
	// Excused is true while a fault in Kafka may be the reason. See [Probe.ExcusedBy].
	Excused bool
	// FailsAfter, HungSince and AwaitsPoll are the answers of the definition's [Probe].
	// FailsAfter is never 0.
	FailsAfter time.Duration
	HungSince  time.Time
	AwaitsPoll bool

	excusedBy []KafkaFault
}

// noteHang lists a condition in the result if it can fail the probe.
func (e *Engine[In]) noteHang(result *Result[In], probe *Probe[In], input In, f health.Finding, reported bool) {
	if probe.FailsAfter == nil {
		return
	}
	hang := Hang[In]{
		Input:      input,
		Finding:    f,
		Reported:   reported,
		FailsAfter: probe.FailsAfter(e.thresholds),
		HungSince:  f.Since,
		excusedBy:  probe.ExcusedBy,
	}
	if hang.FailsAfter == 0 {
		return
	}
	if probe.HungSince != nil {
		hang.HungSince = probe.HungSince(input)
	}
	if probe.AwaitsPoll != nil {
		hang.AwaitsPoll = probe.AwaitsPoll(input)
	}
	result.Hangs = append(result.Hangs, hang)
}

// excuse must run after all subjects are checked, since one client's outage
// excuses another client's hang.
func (e *Engine[In]) excuse(hangs []Hang[In], now time.Time) {
	recent := func(fault KafkaFault) bool {
		at, signaled := e.signaledAt[fault]
		return signaled && now.Sub(at) < e.thresholds.Grace
	}
	for i := range hangs {
		hangs[i].Excused = slices.ContainsFunc(hangs[i].excusedBy, recent)
	}
}

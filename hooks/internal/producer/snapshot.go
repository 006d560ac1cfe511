package producer

import (
	"cmp"
	"time"

	"example.com/kmon/hooks/internal/failure"
	"example.com/kmon/hooks/internal/liveness"
	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/timing"
)

// A Snapshot describes the producer. hooks.Sender explains its fields.
type Snapshot struct {
	State        liveness.State
	PendingSince time.Time
	InFlight     *int64

	BufferedRecords int64
	BufferedBytes   int64
	SettledRecords  int64
	ThrottledUntil  time.Time
	FullSince       time.Time
	BlockedSince    time.Time

	Stalled     []failure.Failure
	Rejected    []Rejection
	Truncated   []failure.Failure
	Transaction *TransactionFailure
}

// Snapshot changes nothing. It expects BufferSampled and Advance to have been
// called for the same time.
func (p *Producer) Snapshot(now time.Time) Snapshot {
	s := Snapshot{
		State:           liveness.Idle,
		BufferedRecords: p.buffer.records,
		BufferedBytes:   p.buffer.bytes,
		SettledRecords:  p.settledRecords,
		ThrottledUntil:  p.network.AnyThrottledUntil(),
		FullSince:       p.buffer.fullSince,
		Rejected:        p.rejections(now),
		Truncated:       p.truncatedTopics(),
	}
	if p.network.Gaps.SeesProduce() {
		s.InFlight = new(p.inFlight)
	}
	if p.buffer.records > 0 {
		p.describeRecords(&s, now)
	}
	s.Transaction = p.transactionFailure(s.State == liveness.Stuck, now)
	return s
}

// describeRecords is for a producer whose buffer is not empty.
func (p *Producer) describeRecords(s *Snapshot, now time.Time) {
	s.PendingSince = p.stillSince()
	if p.network.Gaps.SeesProduce() {
		p.describeFromWire(s, now)
	} else {
		p.describeFromBuffer(s, now)
	}
	if len(s.Stalled) > 0 || !s.BlockedSince.IsZero() {
		s.State = liveness.Stuck
	}
}

// describeFromWire tells a stalled broker from a blocked promise. Blaming the
// process can get it restarted, so that is done only when the network explains nothing.
func (p *Producer) describeFromWire(s *Snapshot, now time.Time) {
	s.State = liveness.Waiting
	if p.inFlight > 0 {
		s.State = liveness.Active
	}

	var stalled failure.Set
	var anyWait bool
	for w := range p.waits(now) {
		anyWait = true
		s.PendingSince = timing.Earliest(s.PendingSince, w.since)
		if p.pastGrace(w.graceFrom, now) {
			stalled.Add(w.topic, w.partition, w.broker, w.cause, w.graceFrom)
		}
	}
	s.Stalled = stalled.Sorted()

	switch {
	case p.promisesBehind():
		if since := timing.Latest(p.buffer.promiseAt, p.expectedAt, p.awakeSince); p.pastGrace(since, now) {
			s.BlockedSince = since
		}
	case anyWait:
		// The records have a place, and Stalled says whether they have waited too long.
	case p.config.ManualFlushing:
		s.Stalled = p.flushFailure(now)
	default:
		p.describeUnsent(s, now)
	}
}

// flushFailure is for kgo.ManualFlushing, under which records wait by design. A
// Flush shows only by the failures that it runs into.
func (p *Producer) flushFailure(now time.Time) []failure.Failure {
	failures := p.network.Failures()
	graceFrom := p.graceFrom()
	if !p.pastGrace(graceFrom, now) || !failures.KeepsFailing(p.config.Grace, now) {
		return nil
	}
	return []failure.Failure{{Cause: failures.Cause, Since: timing.Latest(graceFrom, failures.First)}}
}

// describeUnsent is for records that wait in the buffer and for no known partition.
func (p *Producer) describeUnsent(s *Snapshot, now time.Time) {
	cause := p.networkCause(now)
	graceFrom := p.graceFrom()
	unexplainedSince := p.unexplainedSince()
	switch {
	case cause != "" && p.pastGrace(graceFrom, now):
		s.Stalled = []failure.Failure{{Cause: cause, Since: graceFrom}}
	case !p.pastGrace(unexplainedSince, now):
		// It is too early to blame anything.
	case p.lastPromiseMayRun():
		s.BlockedSince = unexplainedSince
	default:
		s.Stalled = []failure.Failure{{Cause: causes.NotSent, Since: unexplainedSince}}
	}
}

// describeFromBuffer has only the buffer and the promises to go by.
func (p *Producer) describeFromBuffer(s *Snapshot, now time.Time) {
	graceFrom := p.graceFrom()
	backlogSince := p.buffer.backlogSince
	switch {
	case backlogSince.IsZero() || !p.pastGrace(backlogSince.Add(p.config.Linger), now):
		s.State = liveness.Active
	case p.config.ManualFlushing || !p.pastGrace(graceFrom, now):
		s.State = liveness.Unknown // one partition may be stuck while the others flow
	default:
		cause := cmp.Or(p.network.Cause(now), p.network.ProduceFailureSince(graceFrom), causes.Unknown)
		s.Stalled = []failure.Failure{{Cause: cause, Since: graceFrom}}
	}
}

// networkCause is the network's, except that one slow request does not explain a
// promise that is already known to be blocked.
func (p *Producer) networkCause(now time.Time) string {
	failures := p.network.Failures()
	knownBlocked := p.blockedAt.After(p.stillSince())
	if knownBlocked && !failures.KeepsFailing(p.config.Grace, now) {
		return ""
	}
	return p.network.Cause(now)
}

// graceFrom returns when the grace period begins for a producer in which nothing moves.
func (p *Producer) graceFrom() time.Time {
	return timing.Latest(p.stillSince().Add(p.config.Linger), p.network.AnyThrottledUntil())
}

// unexplainedSince returns since when nothing has moved, and nothing has explained that.
func (p *Producer) unexplainedSince() time.Time {
	return timing.Latest(p.graceFrom(), p.excusedAt, p.awakeSince)
}

func (p *Producer) pastGrace(since, now time.Time) bool { return now.Sub(since) >= p.config.Grace }

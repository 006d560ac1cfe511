package lag

import (
	"time"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/text"
)

// report returns the partition as last evaluated, or else why it is unknown.
// groupFailure is why the whole group is unknown, and is empty if it is not.
func (p *watchedPartition) report(groupFailure string, staleBefore time.Time) Partition {
	r := Partition{Topic: text.Clean(p.name.Topic), Partition: p.name.Index, Status: Unknown}
	if groupFailure != "" {
		r.Cause = groupFailure
		return r
	}
	if p.owner != nil {
		r.Owner = text.Clean(p.owner.id)
	}
	r.Cause = p.noEvaluationCause(staleBefore)
	if r.Cause != "" {
		return r
	}

	last := &p.evaluation
	r.Status = p.status
	r.Cause = last.cause
	r.Since = p.statusSince
	r.Start = new(last.start)
	r.End = new(last.end)
	r.Committed = optionalOffset(last.commit)
	r.NoCommit = last.commit == noCommit
	p.reportEvents(&r)
	if !last.commitIsPastEnd() {
		p.reportLag(&r)
	}
	return r
}

func (p *watchedPartition) reportEvents(r *Partition) {
	if p.evaluation.ownership.topicIsUnwanted() {
		return
	}
	r.Jumps = p.jumps.report()
	if loss := p.loss.recent; loss != nil {
		r.Skipped = loss.count
		r.SkippedSince = loss.since
	}
	if t := p.transaction; t != nil && t.producer != nil {
		r.HeldBy = new(*t.producer)
	}
}

func (p *watchedPartition) reportLag(r *Partition) {
	last := &p.evaluation
	r.Lag = new(last.lag())
	r.CommittedLag = new(last.lag())
	r.Stages = &Stages{Broker: last.lag(), Held: last.held()}
	r.Offset = optionalOffset(last.oldestOffset)
	r.TimeLag = optional(Seconds(last.timeLag.Seconds()), last.timeLagKnown)
	if last.uncommitted != nil {
		r.Uncommitted = new(*last.uncommitted)
	}
	r.setRates(&p.endSpeed, &p.commitSpeed)
	if r.NoCommit {
		return
	}
	r.Lead = new(max(last.finishedTo()-last.start, 0))
	if r.hasLag() {
		r.setOvertakenIn(&p.retention, last.finishedTo(), last.at)
	}
}

// noEvaluationCause says why there is no current evaluation. It is empty if there is one.
func (p *watchedPartition) noEvaluationCause(staleBefore time.Time) string {
	switch {
	case p.failure != "":
		return p.failure
	case p.evaluation.at.IsZero():
		return causes.TooEarly
	case p.evaluation.at.Before(staleBefore):
		return causes.Stale
	default:
		return ""
	}
}

package lag

import (
	"cmp"
	"time"

	"example.com/kmon/internal/bridge/position"
	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/text"
	"example.com/kmon/lag/internal/estimate"
)

// A Consumer is one client's lag, as a [Follower] reports it.
type Consumer struct {
	// Client is the name under which the tracker knows the client.
	Client string `json:"-"`
	// Partitions are those that the client owns, sorted by topic and partition.
	Partitions []Partition `json:"partitions"`
	// GrowingSince is set while the client's total backlog keeps growing, not counting
	// partitions that are paused and make no progress. It is the time at which the backlog's low points had been
	// rising for 5 min.
	GrowingSince time.Time `json:"growing_since,omitzero"`
	// Growth says why the backlog grows. It is nil unless GrowingSince is set.
	Growth *Growth `json:"growth,omitempty"`
	// SideClientFailure is set while some partition's lag is unknown because the side
	// client cannot get its offsets. It names the cause, and SideClientFailingSince is
	// when the failures began.
	SideClientFailure      string    `json:"side_client_failure,omitempty"`
	SideClientFailingSince time.Time `json:"side_client_failing_since,omitzero"`
}

func (c *followedConsumer) report(now time.Time) Consumer {
	r := Consumer{Client: c.name, Partitions: make([]Partition, len(c.partitions)), GrowingSince: c.growingSince}
	for i, p := range c.partitions {
		r.Partitions[i] = c.reportPartition(p, now)
		needsOffsets := !p.hasFreshBounds(now) || p.replica != nil
		if r.SideClientFailure == "" && needsOffsets {
			r.SideClientFailure = p.sideResultOrZero().cause
		}
	}
	if !c.growingSince.IsZero() {
		r.Growth = c.growth.explain(c.partitions)
	}
	if r.SideClientFailure != "" {
		// The first query to fail may still be under way.
		r.SideClientFailingSince = cmp.Or(c.sideSchedule.failingSince, now)
	}
	return r
}

func (c *followedConsumer) reportPartition(p *followedPartition, now time.Time) Partition {
	r := p.report(now)
	j := c.judge(p, now)
	r.Status = j.status
	r.Cause = j.cause
	r.Since = j.since
	if r.Cause == "" && p.isSetAside(c.thresholds, estimate.InstantOf(now)) {
		r.Cause = causes.Paused
	}
	r.Stages, r.Offset = p.stages(c.floorOf(p, j), now)
	r.Uncommitted = c.reportUncommitted(p, now)
	if j.cause == causes.RecordStuck {
		r.Offset = new(p.Unfinished.Offset) // the records before it may be being repeated
	}
	return r
}

// report gives the values that need no judgement.
func (p *followedPartition) report(now time.Time) Partition {
	r := Partition{
		Topic:        text.Clean(p.Topic),
		Partition:    p.Index,
		Position:     optionalOffset(p.Position),
		Committed:    optionalOffset(p.Committed),
		NoCommit:     p.CommitKnown && p.Committed == position.Unknown,
		Lag:          optional(p.lag(now)),
		CommittedLag: optional(p.committedLag(now)),
		Lead:         optional(p.lead(now)),
	}
	if loss := p.skipped.recent; loss != nil {
		r.Skipped = loss.count
		r.SkippedSince = loss.since
	}
	if p.hasFreshBounds(now) {
		r.Start = optionalOffset(p.Start)
		r.End = optionalOffset(p.End)
	}
	if r.Lag == nil {
		return r
	}

	timeLag, timeLagKnown := p.timeLag(now)
	r.TimeLag = optional(Seconds(timeLag.Seconds()), timeLagKnown)
	r.RecentLag = p.recentLags.values()
	r.setRates(&p.endSpeed, &p.positionSpeed)
	if *r.Lag > 0 {
		r.setOvertakenIn(&p.retention, p.Position, now)
	}
	return r
}

// floorOf returns the offset below which the partition's work is done.
func (c *followedConsumer) floorOf(p *followedPartition, j judgement) int64 {
	floor := p.Position
	switch {
	case p.Unfinished != nil && j.cause != causes.NotCommitting:
		floor = min(floor, p.Unfinished.Offset)
	case c.habit.hasFloors():
		floor = p.Floor
	}
	if p.Reread != nil {
		floor = min(floor, p.Reread.Offset)
	}
	return floor
}

// stages also returns the oldest offset that waits. That can be known although the stages are not.
func (p *followedPartition) stages(floor int64, now time.Time) (stages *Stages, oldest *int64) {
	lag, known := p.lag(now)
	buffered := min(max(p.ArrivedTo-p.Position, 0), lag)
	s := Stages{Application: p.Position - floor, Buffer: buffered, Broker: lag - buffered, Held: p.held()}
	switch {
	case s.Application > 0:
		oldest = optionalOffset(floor)
	case lag > 0, !known && p.backlogSince != 0:
		oldest = optionalOffset(p.oldestUnread())
	case known && s.Held > 0:
		oldest = new(max(p.End, p.Position))
	}
	return optional(s, known), oldest
}

package lag

import (
	"cmp"
	"time"

	"example.com/kmon/internal/bridge/position"
	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/text"
	"example.com/kmon/internal/timing"
)

// fallingBehindTimeLag is the time lag up to which a growing backlog is still OK.
const fallingBehindTimeLag = time.Minute

const causeFetchFailing = "fetch_failing"

// A Consumer is one client's lag, as a [Follower] reports it.
type Consumer struct {
	// Client is the name under which the tracker knows the client.
	Client string `json:"-"`
	// Partitions are those that the client owns, sorted by topic and partition.
	Partitions []Partition `json:"partitions"`
	// GrowingSince is set while the client's total backlog keeps growing, not counting
	// paused partitions. It is the time at which the backlog's low points had been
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

func (c *followedConsumer) report(stuck time.Duration, now time.Time) Consumer {
	r := Consumer{Client: c.name, Partitions: make([]Partition, len(c.partitions)), GrowingSince: c.growingSince}
	for i, p := range c.partitions {
		r.Partitions[i] = p.report(stuck, now)
		if p.Paused && r.Partitions[i].Cause == "" {
			r.Partitions[i].Cause = causes.Paused
		}
		if r.SideClientFailure == "" && !p.hasFreshBounds(now) {
			r.SideClientFailure = p.sideResultOrZero().cause
		}
	}
	if !c.growingSince.IsZero() {
		r.Growth = c.growth.explain(c.partitions, now)
	}
	if r.SideClientFailure != "" {
		// The first query to fail may still be under way.
		r.SideClientFailingSince = cmp.Or(c.sideSchedule.failingSince, now)
	}
	return r
}

func (p *followedPartition) report(stuck time.Duration, now time.Time) Partition {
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
		r.Status, r.Cause, r.Since = p.statusWithUnknownLag(stuck, now)
		return r
	}

	timeLag, timeLagKnown := p.timeLag(now)
	r.TimeLag = optional(Seconds(timeLag.Seconds()), timeLagKnown)
	r.RecentLag = p.recentLags.values()
	r.setRates(&p.endSpeed, &p.positionSpeed)
	if *r.Lag == 0 {
		r.Status = OK
		return r
	}
	r.setOvertakenIn(&p.retention, p.Position, now)
	r.Status, r.Cause, r.Since = p.statusWithBacklog(timeLag, timeLagKnown, stuck, now)
	return r
}

func (p *followedPartition) statusWithUnknownLag(stuck time.Duration, now time.Time) (status Status, cause string, since time.Time) {
	if p.neverStarted(now) && now.Sub(p.movedAt) >= stuck {
		return Stalled, p.stallCause(), p.movedAt
	}
	return Unknown, p.unknownLagCause(), time.Time{}
}

func (p *followedPartition) statusWithBacklog(
	timeLag time.Duration, timeLagKnown bool, stuck time.Duration, now time.Time,
) (status Status, cause string, since time.Time) {
	// A backlog may be noticed late, but the age of its oldest record says when it began.
	backlogBegan := p.backlogSince
	if written := now.Add(-timeLag); timeLagKnown && written.Before(backlogBegan) {
		backlogBegan = written
	}
	waitingSince := timing.Latest(backlogBegan, p.movedAt)
	switch {
	case now.Sub(waitingSince) >= stuck:
		return Stalled, p.stallCause(), waitingSince
	case !p.risingSince.IsZero() && timeLag > fallingBehindTimeLag:
		return FallingBehind, "", p.risingSince
	default:
		return OK, "", time.Time{}
	}
}

// neverStarted reports whether there are records to read, but the client has no
// position in the partition yet.
func (p *followedPartition) neverStarted(now time.Time) bool {
	return p.Position == position.Unknown && p.hasFreshBounds(now) && backlog(p.Committed, p.Start, p.End) > 0
}

func (p *followedPartition) unknownLagCause() string {
	sideFailure := p.sideResultOrZero().cause
	switch {
	case sideFailure != "":
		return sideFailure
	case p.Failing:
		return causeFetchFailing
	case p.Fetching:
		return causeTooEarly
	default:
		return p.stallCause()
	}
}

// stallCause says why the position does not move.
func (p *followedPartition) stallCause() string {
	switch {
	case p.Paused:
		return causes.Paused
	case p.Buffered:
		return causes.Buffered
	case p.Fetching:
		return causes.NoRecords
	default:
		return causes.NotFetched
	}
}

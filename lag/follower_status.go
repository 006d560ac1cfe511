package lag

import (
	"cmp"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/kmon/internal/bridge/position"
	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/timing"
	"example.com/kmon/lag/internal/estimate"
)

// fallingBehindTimeLag is the time lag up to which a growing backlog is still OK.
const fallingBehindTimeLag = time.Minute

// A judgement is a partition's status, with its cause and its start.
type judgement struct {
	status Status
	cause  string
	since  time.Time
}

// fine is the judgement of a stage in which nothing waits, or whose oldest record moves on.
var fine = judgement{status: OK}

// judge returns OK only if every stage is fine. The stages are in the order of their
// offsets, so of several stalls it gives the one that holds the oldest record.
func (c *followedConsumer) judge(p *followedPartition, now time.Time) judgement {
	stages := [...]judgement{c.judgeApplication(p, now), c.judgeUnread(p, now), c.judgeHeld(p, now), p.judgeTrend(now)}
	for _, status := range [...]Status{Stalled, FallingBehind} {
		for _, j := range stages {
			if j.status == status {
				return j
			}
		}
	}
	for _, j := range stages {
		if j != fine {
			return j
		}
	}
	return fine
}

// judgeApplication is about the records that polls have returned.
func (c *followedConsumer) judgeApplication(p *followedPartition, now time.Time) judgement {
	if record := p.Unfinished; record != nil && now.Sub(record.Since) >= c.stuck {
		return judgement{Stalled, causes.RecordStuck, record.Since}
	}
	if p.isRepeating() && p.Reread.Last.Sub(p.Reread.Since) >= c.stuck {
		return judgement{Stalled, causes.Repeating, p.Reread.Since}
	}
	cause := causes.NotCommitting
	if p.isRepeating() {
		cause = causes.Repeating
	}
	switch c.habit.judge(p, estimate.InstantOf(now)) {
	case overdue:
		return judgement{Stalled, cause, c.habit.stalledSince(&p.floor).Time(now)}
	case unclear:
		return judgement{Unknown, cause, p.floor.waitingSince.Time(now)}
	default:
		return fine
	}
}

func (p *followedPartition) isRepeating() bool { return p.Reread != nil && !p.Reread.Undecodable }

// judgeUnread is about the records in the buffer and at the broker.
func (c *followedConsumer) judgeUnread(p *followedPartition, now time.Time) judgement {
	lag, known := p.lag(now)
	if known && lag == 0 {
		return fine
	}
	cause := p.stallCause(c.grace, now)
	since := c.unreadSince(p, now)
	heldBack := p.Paused && !p.isSetAside(c.thresholds, estimate.InstantOf(now))
	standsStill := !since.IsZero() && now.Sub(since) >= c.stuck && !heldBack
	// A lasting failure has a finding of its own, and whatever kept the partition from
	// being fetched needs a moment to show that it is over.
	justStarted := !p.Paused && !p.FetchedAt.IsZero() && estimate.InstantOf(now).Sub(p.stoppedAt) < c.grace+c.fetchMaxWait
	excused := p.KeepsFailing || justStarted
	switch {
	case p.Paused && !known && !p.neverStarted(now):
		// A pause is worth knowing of only with the lag that it has caused.
	case standsStill && !excused:
		return c.stall(cause, since, now)
	case known && !standsStill:
		return fine
	}

	if cause == causes.NoRecords {
		cause = causes.TooEarly
	}
	unknown := judgement{status: Unknown, cause: cmp.Or(p.sideResultOrZero().cause, cause)}
	knownAt := timing.Latest(p.movedAt.Time(now), p.At)
	if !excused && now.Sub(knownAt) >= c.stuck {
		unknown.since = knownAt
	}
	return unknown
}

// stall lets buffered records wait their turn only while those of other partitions move.
func (c *followedConsumer) stall(cause string, since, now time.Time) judgement {
	if workedAt := c.workedAt(now); cause == causes.Buffered && now.Sub(workedAt) >= c.stuck {
		return judgement{Stalled, causes.NotPolling, timing.Latest(since, workedAt)}
	}
	return judgement{Stalled, cause, since}
}

// unreadSince returns since when records have been known to wait at a position that does
// not move. It is zero if none are known to. Old bounds are proof enough of that.
func (c *followedConsumer) unreadSince(p *followedPartition, now time.Time) time.Time {
	movedAt := p.movedAt.Time(now)
	if p.neverStarted(now) {
		return movedAt
	}
	if p.backlogSince == 0 || p.oldestUnread() >= p.End {
		return time.Time{}
	}
	// A backlog may be noticed late, but the age of its oldest record says when it began.
	began := p.backlogSince.Time(now)
	if timeLag, known := p.timeLag(now); known {
		began = timing.Earliest(began, now.Add(-timeLag))
	}
	// An application that is still finishing the partition's records has no need of more yet.
	if (p.Paused || p.Buffered) && c.habit.showsWork() {
		movedAt = timing.Latest(movedAt, p.floor.roseAt.Time(now))
	}
	return timing.Latest(began, movedAt)
}

// workedAt returns when the application last took or finished a record of any partition.
func (c *followedConsumer) workedAt(now time.Time) time.Time {
	if c.habit.showsWork() {
		return max(c.habit.polledAt, c.habit.roseAt).Time(now)
	}
	return c.habit.polledAt.Time(now)
}

// neverStarted reports whether there are records to read, but the client has no
// position in the partition yet.
func (p *followedPartition) neverStarted(now time.Time) bool {
	return p.Position == position.Unknown && p.hasFreshBounds(now) && backlog(p.Committed, p.Start, p.End) > 0
}

// stallCause says what has been seen of a partition whose position does not move.
func (p *followedPartition) stallCause(grace time.Duration, now time.Time) string {
	switch {
	case p.isRepeating():
		return causes.Repeating
	case p.Reread != nil:
		return causes.UndecodableBatch
	case p.Paused:
		return causes.Paused
	case p.Unstable:
		return kerr.UnstableOffsetCommit.Message
	case p.TooLarge && p.ArrivedTo <= p.Position:
		return causes.ResponseTooLarge
	case p.Failing:
		return causes.FetchFailing
	case p.replica.isStale() && p.Position >= p.replica.end:
		return causes.StaleFollower
	case p.Buffered && !p.isPassedOver(grace, now):
		return causes.Buffered
	case p.Fetching, now.Sub(p.FetchedAt) < grace:
		return causes.NoRecords
	default:
		return causes.NotFetched
	}
}

// isPassedOver reports whether the broker's answers keep coming with records of other partitions only.
func (p *followedPartition) isPassedOver(grace time.Duration, now time.Time) bool {
	return p.ArrivedTo <= p.Position && now.Sub(p.FetchedAt) < grace && p.FetchedAt.Sub(p.movedAt.Time(now)) >= grace
}

// judgeHeld is about the records behind an open transaction. They are the oldest only once all others are read.
func (c *followedConsumer) judgeHeld(p *followedPartition, now time.Time) judgement {
	lag, known := p.lag(now)
	since := p.heldSince.Time(now)
	allRead := known && lag == 0
	if allRead && !since.IsZero() && now.Sub(since) >= c.stuck {
		return judgement{Stalled, causes.BlockedByTransaction, since}
	}
	return fine
}

// judgeTrend is about all the stages together.
func (p *followedPartition) judgeTrend(now time.Time) judgement {
	timeLag, known := p.timeLag(now)
	if !known || p.risingSince == 0 {
		return fine
	}
	// The application's backlog is measured by how long it took to be written.
	written, _ := p.endSpeed.PerSecond()
	farBehindInApplication := written > 0 && float64(p.inHand.offsets) > written*fallingBehindTimeLag.Seconds()
	if timeLag > fallingBehindTimeLag || farBehindInApplication {
		return judgement{status: FallingBehind, since: p.risingSince.Time(now)}
	}
	return fine
}

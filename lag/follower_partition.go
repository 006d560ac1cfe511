package lag

import (
	"time"

	"example.com/kmon/internal/bridge/position"
	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/timing"
	"example.com/kmon/lag/internal/estimate"
)

// maxBoundsAge is how old a log's start and end may be before lag counts as unknown.
const maxBoundsAge = 45 * time.Second

// A followedPartition is what a Follower keeps of one partition of one consumer. It
// does no I/O and reads no clock. The Follower's lock guards it.
type followedPartition struct {
	// Reading is the last reading, but with the newest Start, End and At that are
	// known, which may be the side client's.
	position.Reading
	series     *metrics.Series
	ownedAt    estimate.Instant // when the Follower first saw the consumer own it
	sideResult *sideResult      // nil for most partitions, which never need the side client

	timeline estimate.Timeline
	// trendLag is the lag as the trends see it. It falls only when the log's bounds are
	// renewed. In between, the position moves while the end seems to stand still,
	// which would look like catching up.
	trendLag      int64
	trend         estimate.Trend // of trendLag
	recentLags    recentLags
	retention     estimate.Retention
	endSpeed      estimate.Speed
	positionSpeed estimate.Speed

	// movedAt is when the position last changed, or else when this history began. A
	// suspension of the process moves it forward. It is never zero.
	movedAt      time.Time
	backlogSince time.Time // since when the lag has been above 0; zero if it was last 0
	risingSince  time.Time // zero unless trend is rising

	skipped skippedOffsets
}

func newFollowedPartition(series *metrics.Series, now time.Time) *followedPartition {
	p := &followedPartition{series: series, ownedAt: estimate.InstantOf(now), movedAt: now}
	p.Position = position.Unknown
	p.Start = position.Unknown
	p.End = position.Unknown
	return p
}

// update takes the next reading, and returns how many more offsets retention has
// deleted before they were fetched.
func (p *followedPartition) update(r position.Reading, now time.Time) (skipped int64) {
	topicRecreated := p.TopicID != r.TopicID && !p.At.IsZero()
	if topicRecreated {
		*p = *newFollowedPartition(p.series, now)
	}
	p.useNewestBounds(&r)
	// Where brokers give no topic IDs, this is the only sign of a recreated topic.
	logWentBack := r.End < p.End && r.End < p.Position
	if logWentBack {
		p.forgetHistory(now)
	}

	skipped = p.skipped.observe(&p.Reading, &r, now)
	if r.Position != p.Position && r.Position != position.Unknown {
		p.movedAt = now
	}
	boundsRenewed := r.At.After(p.At)
	p.Reading = r
	p.updateEstimates(boundsRenewed, now)
	return skipped
}

// useNewestBounds replaces a reading's log start and end if newer ones are known.
func (p *followedPartition) useNewestBounds(r *position.Reading) {
	if result := p.sideResult; result != nil && result.at.After(r.At) {
		r.Start = result.start
		r.End = result.end
		r.At = result.at
	}
	// The consumer may have lost the partition and got it back, and not fetched it since.
	if r.At.Before(p.At) {
		r.Start = p.Start
		r.End = p.End
		r.At = p.At
	}
}

// forgetHistory drops all that describes records of the log as it was.
func (p *followedPartition) forgetHistory(now time.Time) {
	*p = followedPartition{
		series:     p.series,
		ownedAt:    p.ownedAt,
		movedAt:    now,
		sideResult: &sideResult{sideBounds: p.sideResultOrZero().sideBounds},
	}
}

func (p *followedPartition) updateEstimates(boundsRenewed bool, now time.Time) {
	if p.Position != position.Unknown {
		p.positionSpeed.Observe(p.Position, now)
	}
	lag, known := p.lag(now)
	if !known {
		return
	}
	p.timeline.Observe(p.End, p.At, p.oldestUnread())
	p.endSpeed.Observe(p.End, p.At)
	p.recentLags.observe(lag, now)
	if boundsRenewed || lag > p.trendLag {
		p.trendLag = lag
	}
	p.trend.Observe(p.trendLag, now, estimate.TrendSpan)
	if p.Start != position.Unknown {
		p.retention.Observe(p.Start, p.Position, p.At)
	}
	timing.HoldSince(&p.backlogSince, lag > 0, now)
	timing.HoldSince(&p.risingSince, p.trend.Rising(), now)
}

// hasFreshBounds reports whether the log's start and end are recent enough to use.
func (p *followedPartition) hasFreshBounds(now time.Time) bool {
	if p.At.IsZero() {
		return false
	}
	if now.Sub(p.At) <= maxBoundsAge {
		return true
	}
	// Bounds that were fresh when a fetch was sent stay so while the broker holds that
	// fetch, since it would have answered if records had come.
	return p.Fetching && !p.At.Before(p.FetchedAt.Add(-maxBoundsAge))
}

// handledTo returns the offset up to which the application has worked, for rates.
// It is position.Unknown until the partition has a position.
func (p *followedPartition) handledTo() int64 { return p.Position }

// oldestUnread returns the oldest unread offset that the log still has.
func (p *followedPartition) oldestUnread() int64 { return max(p.Position, p.Start) }

func (p *followedPartition) lag(now time.Time) (lag int64, known bool) {
	if !p.hasFreshBounds(now) || p.Position == position.Unknown {
		return 0, false
	}
	from := p.Position
	if result := p.sideResult; result != nil && result.peek.offset == p.oldestUnread() {
		from = max(from, result.peek.noRecordsBefore)
	}
	return backlog(from, p.Start, p.End), true
}

func (p *followedPartition) committedLag(now time.Time) (lag int64, known bool) {
	hasOffsetToCountFrom := max(p.Committed, p.Start) != position.Unknown
	known = p.hasFreshBounds(now) && p.CommitKnown && hasOffsetToCountFrom
	return backlog(p.Committed, p.Start, p.End), known
}

func (p *followedPartition) lead(now time.Time) (lead int64, known bool) {
	known = p.hasFreshBounds(now) && p.Position != position.Unknown && p.Start != position.Unknown
	return max(p.Position-p.Start, 0), known
}

func (p *followedPartition) timeLag(now time.Time) (waited time.Duration, known bool) {
	lag, known := p.lag(now)
	if lag == 0 {
		return 0, known
	}
	offset := p.oldestUnread()
	written := p.timeline.WrittenAt(offset, p.oldestUnreadTimestamp())
	if written.IsZero() {
		// The timestamp of an earlier record is better than none.
		written = p.timeline.WrittenAt(offset, p.Written)
	}
	return max(now.Sub(written), 0), !written.IsZero()
}

// oldestUnreadTimestamp returns that record's timestamp, from the consumer's own
// fetch or else from the side client's. It is zero if neither has seen the record.
func (p *followedPartition) oldestUnreadTimestamp() time.Time {
	offset := p.oldestUnread()
	if p.hasFetchedTimestamp(offset) {
		return p.Written
	}
	if peek := p.sideResultOrZero().peek; peek.offset == offset {
		return peek.timestamp
	}
	return time.Time{}
}

// hasFetchedTimestamp reports whether Written is the timestamp of the record at offset.
func (p *followedPartition) hasFetchedTimestamp(offset int64) bool {
	return offset == p.Position && !p.OfEarlier && !p.Written.IsZero()
}

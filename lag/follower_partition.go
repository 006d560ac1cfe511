package lag

import (
	"time"

	"example.com/kmon/internal/bridge/position"
	"example.com/kmon/internal/metrics"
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
	sideResult *sideResult   // nil for most partitions, which never need the side client
	pauses     *pauses       // nil until it is first paused
	replica    *readReplica  // nil unless it is fetched from a follower
	oldest     *oldestRecord // nil unless the consumer has a limit of time lag
	inHand     inHand
	floor      floor

	timeline estimate.Timeline
	// trendLag is the lag as the trends see it, with the offsets in hand.
	// It falls only when the log's bounds are renewed. In between, the position moves
	// while the end seems to stand still, which would look like catching up.
	trendLag      int64
	trend         estimate.Trend // of trendLag
	recentLags    recentLags
	retention     estimate.Retention
	endSpeed      estimate.Speed
	positionSpeed estimate.Speed

	// movedAt is when the position last changed, or else when this history began. A
	// suspension of the process moves it forward. It is never zero.
	movedAt      estimate.Instant
	backlogSince estimate.Instant // since when the lag has been above 0; zero if it was last 0
	risingSince  estimate.Instant // zero unless trend is rising
	stoppedAt    estimate.Instant // when it was last paused, kept failing or had yet to be fetched
	heldSince    estimate.Instant // since when a transaction has kept End where it is, or zero

	skipped skippedOffsets
}

func newFollowedPartition(series *metrics.Series, now time.Time) *followedPartition {
	p := &followedPartition{series: series, movedAt: estimate.InstantOf(now)}
	p.Position = position.Unknown
	p.Start = position.Unknown
	p.End = position.Unknown
	p.Floor = position.Unknown
	p.Finished = position.Unknown
	return p
}

// A change is what one reading shows to have happened since the last.
type change struct {
	skipped int64 // offsets that retention deleted before they were fetched
	moved   bool  // the position did
	rise    rise
}

// update takes the next reading.
func (p *followedPartition) update(r position.Reading, h *habit, now time.Time) change {
	topicRecreated := p.TopicID != r.TopicID && !p.At.IsZero()
	if topicRecreated {
		*p = *newFollowedPartition(p.series, now)
	}
	p.useLeadersBounds(&r, now)
	p.useNewestBounds(&r)
	// Where brokers give no topic IDs, this is the only sign of a recreated topic.
	logWentBack := r.End < p.End && r.End < p.Position
	if logWentBack {
		p.forgetHistory(now)
	}

	instant := estimate.InstantOf(now)
	if heldByJob(&p.Reading, h.stuck, now) {
		p.floor.restartWait(instant)
	}
	c := change{
		skipped: p.skipped.observe(&p.Reading, &r, p.noRecordsBefore(), now),
		moved:   r.Position != p.Position && r.Position != position.Unknown,
		rise:    p.floor.observe(&p.Reading, &r, instant),
	}
	if c.moved {
		if p.Position != position.Unknown {
			p.inHand.moved(r.Position-p.Position, instant.Sub(p.movedAt))
		}
		p.movedAt = instant
	}
	rose := c.rise.offsets > 0
	if r.Paused && p.pauses == nil {
		p.pauses = new(pauses)
	}
	if p.pauses != nil {
		p.pauses.observe(r.Paused, c.moved || rose && h.showsWork(), h.grace, now)
	}
	if r.Paused || r.KeepsFailing || r.FetchedAt.IsZero() {
		p.stoppedAt = instant
	}
	if r.End != p.End {
		p.heldSince = 0
	}
	boundsRenewed := r.At.After(p.At)
	p.Reading = r
	p.inHand.offsets = p.estimateInHand(h, rose, instant)
	p.updateEstimates(boundsRenewed, now)
	return c
}

// useNewestBounds replaces a reading's log start and end if newer ones are known.
func (p *followedPartition) useNewestBounds(r *position.Reading) {
	if result := p.sideResult; result != nil && result.at.After(r.At) {
		result.copyTo(r)
	}
	// The consumer may have lost the partition and got it back, and not fetched it since.
	if r.At.Before(p.At) {
		r.Start = p.Start
		r.End = p.End
		r.Held = p.Held
		r.At = p.At
	}
}

// forgetHistory drops all that describes records of the log as it was.
func (p *followedPartition) forgetHistory(now time.Time) {
	*p = followedPartition{
		series:     p.series,
		movedAt:    estimate.InstantOf(now),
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
	p.timeline.Observe(p.End, p.endKnownAt(), p.oldestUnread())
	p.endSpeed.Observe(p.End, p.At)
	p.recentLags.observe(lag, now)
	if behind := lag + p.inHand.offsets; boundsRenewed || behind > p.trendLag {
		p.trendLag = behind
	}
	p.trend.Observe(p.trendLag, now, estimate.TrendSpan)
	if p.Start != position.Unknown {
		p.retention.Observe(p.Start, p.Position, p.At)
	}
	p.backlogSince.Hold(lag > 0, now)
	p.risingSince.Hold(p.trend.Rising(), now)
	p.heldSince.Hold(p.held() > 0, now)
}

// held returns how many offsets an open transaction keeps from the consumer.
func (p *followedPartition) held() int64 { return max(p.End+int64(p.Held)-max(p.End, p.Position), 0) }

// hasFreshBounds reports whether the log's start and end are recent enough to use.
func (p *followedPartition) hasFreshBounds(now time.Time) bool {
	unconfirmed := p.replica != nil && now.Sub(p.endKnownAt()) > maxFollowerEndAge
	if p.At.IsZero() || unconfirmed {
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
func (p *followedPartition) handledTo() int64 { return p.Position - p.inHand.offsets }

// oldestUnread returns the oldest unread offset that the log still has.
func (p *followedPartition) oldestUnread() int64 { return max(p.Position, p.Start) }

func (p *followedPartition) lag(now time.Time) (lag int64, known bool) {
	if !p.hasFreshBounds(now) || p.Position == position.Unknown {
		return 0, false
	}
	return backlog(max(p.Position, p.noRecordsBefore()), p.Start, p.End), true
}

// noRecordsBefore returns the end of the markers and aborted records that the side client
// has found at the oldest unread offset. It is 0 if it has found none.
func (p *followedPartition) noRecordsBefore() int64 {
	if result := p.sideResult; result != nil && result.peek.offset == p.oldestUnread() {
		return result.peek.noRecordsBefore
	}
	return 0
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
	if peek := p.sideResultOrZero().peek; peek.offset == offset && peek.millis > 0 {
		return time.UnixMilli(peek.millis)
	}
	return time.Time{}
}

// hasFetchedTimestamp reports whether Written is the timestamp of the record at offset.
func (p *followedPartition) hasFetchedTimestamp(offset int64) bool {
	return offset == p.Position && !p.OfEarlier && !p.Written.IsZero()
}

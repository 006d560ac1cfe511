package lag

import (
	"cmp"
	"time"

	"example.com/kmon/internal/bridge/position"
	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/text"
)

const (
	// maxAge is how old a log's bounds may be before lag counts as unknown.
	maxAge = 45 * time.Second
	// behind is the time lag below which a rising backlog is not worth a word.
	behind = time.Minute
)

// progress is a Follower's memory of one partition. It does no I/O.
type progress struct {
	position.Reading // the last, with the side client's bounds if those are newer
	series           *metrics.Series
	ownedAt          moment
	hearsay          *hearsay

	timeline timeline
	// settled is the lag when the bounds were last new. In between, the position
	// moves and the end does not, which looks like catching up.
	settled    int64
	trend      trend
	recent     recentLags
	retention  retention
	ends, read speed
	movedAt    time.Time
	// backlogSince is when the backlog that still stands was first seen.
	backlogSince, risingSince time.Time

	skips skips
}

func newProgress(series *metrics.Series, now time.Time) *progress {
	p := &progress{series: series, ownedAt: momentOf(now), movedAt: now}
	p.Position = position.Unknown
	p.Start = position.Unknown
	p.End = position.Unknown
	return p
}

// update takes the next reading, and returns how many more offsets were skipped.
func (p *progress) update(r position.Reading, now time.Time) (skipped int64) {
	// IDs say that a topic was recreated; without them, a log that has gone back does.
	if p.TopicID != r.TopicID && !p.At.IsZero() {
		*p = *newProgress(p.series, now)
	}
	if heard := p.hearsay; heard != nil && heard.at.After(r.At) {
		r.Start = heard.start
		r.End = heard.end
		r.At = heard.at
	}
	if r.At.Before(p.At) { // regained, and not fetched yet
		r.Start = p.Start
		r.End = p.End
		r.At = p.At
	}
	if r.End < p.End && r.End < p.Position {
		*p = progress{series: p.series, ownedAt: p.ownedAt, movedAt: now, hearsay: &hearsay{bounds: p.heard().bounds}}
	}
	skipped = p.skips.see(&p.Reading, &r, now)
	if r.Position != p.Position && r.Position != position.Unknown {
		p.movedAt = now
	}
	newBounds := r.At.After(p.At)
	p.Reading = r

	if r.Position != position.Unknown {
		p.read.see(r.Position, now)
	}
	lag, known := p.lag(now)
	if !known {
		return skipped
	}
	p.timeline.see(r.End, r.At, p.oldest())
	p.ends.see(r.End, r.At)
	p.recent.see(lag, now)
	if newBounds || lag > p.settled {
		p.settled = lag
	}
	p.trend.see(p.settled, now, trendSpan)
	if r.Start != position.Unknown {
		p.retention.see(r.Start, r.Position, r.At)
	}
	hold(&p.backlogSince, lag > 0, now)
	hold(&p.risingSince, p.trend.rising(), now)
	return skipped
}

// fresh reports whether the log's bounds are recent enough to go by. A fetch that
// is waiting for records would have come back if there were any.
func (p *progress) fresh(now time.Time) bool {
	return !p.At.IsZero() && (now.Sub(p.At) <= maxAge || p.Fetching && !p.At.Before(p.FetchedAt.Add(-maxAge)))
}

func (p *progress) lag(now time.Time) (lag int64, known bool) {
	if !p.fresh(now) || p.Position == position.Unknown {
		return 0, false
	}
	from := p.Position
	if heard := p.hearsay; heard != nil && heard.peeked.offset == p.oldest() {
		from = max(from, heard.peeked.clearTo)
	}
	return backlog(from, p.Start, p.End), true
}

func (p *progress) committedLag(now time.Time) (lag int64, known bool) {
	known = p.fresh(now) && p.CommitKnown && max(p.Committed, p.Start) != position.Unknown
	return backlog(p.Committed, p.Start, p.End), known
}

func (p *progress) lead(now time.Time) (lead int64, known bool) {
	return max(p.Position-p.Start, 0), p.fresh(now) && p.Position != position.Unknown && p.Start != position.Unknown
}

// oldest returns the oldest unread offset that the log still has.
func (p *progress) oldest() int64 { return max(p.Position, p.Start) }

func (p *progress) timeLag(now time.Time) (_ time.Duration, known bool) {
	lag, known := p.lag(now)
	if lag == 0 {
		return 0, known
	}
	offset := p.oldest()
	timestamp := p.Written
	if p.OfEarlier || p.Position < p.Start {
		timestamp = time.Time{}
	}
	if peeked := p.heard().peeked; timestamp.IsZero() && peeked.offset == offset {
		timestamp = peeked.written
	}
	written := p.timeline.written(offset, timestamp)
	if written.IsZero() {
		written = p.timeline.written(offset, p.Written)
	}
	return max(now.Sub(written), 0), !written.IsZero()
}

// needsPeek reports whether only the record's header can tell how long it has
// waited, or whether it is a record at all.
func (p *progress) needsPeek() (offset int64, needed bool) {
	heard := p.heard()
	offset = max(p.Position, heard.start)
	arrived := !p.Written.IsZero() && !p.OfEarlier && offset == p.Position
	seen := heard.peeked.offset == offset && (heard.peeked.done || heard.peeked.clearTo >= heard.end)
	return offset, p.Position != position.Unknown && offset < heard.end && !arrived && !seen
}

func (p *progress) report(stuck time.Duration, now time.Time) Partition {
	r := Partition{
		Topic: text.Clean(p.Topic), Partition: p.Index, Status: Unknown,
		Position: offset(p.Position), Committed: offset(p.Committed), NoCommit: p.CommitKnown && p.Committed == position.Unknown,
		Lag: optional(p.lag(now)), CommittedLag: optional(p.committedLag(now)), Lead: optional(p.lead(now)),
	}
	if lost := p.skips.recent; lost != nil {
		r.Skipped = lost.count
		r.SkippedSince = lost.since
	}
	if p.fresh(now) {
		r.Start = offset(p.Start)
		r.End = offset(p.End)
	}
	if r.Lag == nil {
		r.Cause = cmp.Or(p.heard().cause, p.whyUnknown())
		if p.neverStarted(now) && now.Sub(p.movedAt) >= stuck {
			r.Status = Stalled
			r.Cause = p.whyStill()
			r.Since = p.movedAt
		}
		return r
	}
	timeLag, timed := p.timeLag(now)
	r.TimeLag = optional(Seconds(timeLag.Seconds()), timed)
	r.RecentLag = p.recent.values()
	r.estimateRates(&p.ends, &p.read)
	r.Status = OK
	if *r.Lag == 0 {
		return r
	}
	r.OvertakenIn = p.retention.overtakenIn(p.Position, now)

	// A backlog may be seen late, but its oldest record says when it began.
	still := p.backlogSince
	if began := now.Add(-timeLag); timed && began.Before(still) {
		still = began
	}
	if p.movedAt.After(still) {
		still = p.movedAt
	}
	switch {
	case now.Sub(still) >= stuck:
		r.Status = Stalled
		r.Cause = p.whyStill()
		r.Since = still
	case !p.risingSince.IsZero() && timeLag > behind:
		r.Status = FallingBehind
		r.Since = p.risingSince
	}
	return r
}

// neverStarted reports whether the log has records, and the client has yet to
// find its place among them.
func (p *progress) neverStarted(now time.Time) bool {
	return p.Position == position.Unknown && p.fresh(now) && backlog(p.Committed, p.Start, p.End) > 0
}

func (p *progress) whyUnknown() string {
	switch {
	case p.Failing:
		return "fetch_failing"
	case p.Fetching:
		return causeTooEarly
	default:
		return p.whyStill()
	}
}

func (p *progress) whyStill() string {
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

func optional[T any](v T, known bool) *T {
	if !known {
		return nil
	}
	return new(v)
}

func offset(o int64) *int64 { return optional(o, o >= 0) }

// hold keeps *since at the start of the present run of holds being true.
func hold(since *time.Time, holds bool, now time.Time) {
	if !holds {
		*since = time.Time{}
	} else if since.IsZero() {
		*since = now
	}
}

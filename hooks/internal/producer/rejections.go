package producer

import (
	"cmp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/kmon/hooks/internal/failure"
	"example.com/kmon/hooks/internal/topology"
	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/timing"
)

const (
	// rejectionTTL is how far apart two failed records may be and still add up.
	rejectionTTL = 15 * time.Minute
	// quietIntervals is how many of their longest intervals must pass without a failure
	// before rejections count as ended. With fewer, rare failures would come and go.
	quietIntervals = 4
	// windowSamples bounds the length of a window.
	windowSamples = 30
)

// rejections is the state of a topic whose records have failed for good.
type rejections struct {
	streak          timing.Streak // successes in between do not end it
	longestInterval time.Duration // between two failures of the streak
	tooLarge        bool          // one has failed for its size

	// last is as of the last failure, and window as of earlier ones, oldest first. The window
	// reaches back over one quiet time, and is not empty while the topic is in rejecting.
	last   totals
	window []totals
}

// totals are a topic's records just after one has failed.
type totals struct {
	at           time.Time
	failed       int64 // without those that the application ended itself
	acknowledged int64
}

// A FailedRecord is a record whose promise got an error.
type FailedRecord struct {
	Topic     string
	Partition int32
	Timestamp time.Time
	Cause     string
}

// PromiseFailed takes a failed record, after PromiseBegan.
func (p *Producer) PromiseFailed(r FailedRecord, now time.Time) {
	t := p.topology.Named(r.Topic, now)
	state := p.topics.GetOrAdd(t)
	p.recorderOf(t, state).PromiseFailed(r.Cause)
	if state.rejections == nil {
		state.rejections = new(rejections)
	}
	tooLarge := r.Cause == kerr.MessageTooLarge.Message
	if tooLarge {
		state.rejections.tooLarge = true
	}
	intended := causes.Intended(r.Cause)
	if intended || r.Cause == causes.Timeout || r.Cause == causes.Retries {
		p.settledRecords++ // no answer has settled it
	}

	// A partition's records fail together, oldest first. A newer one, or one that
	// was refused before it was buffered, never was in the pending batch.
	neverBuffered := tooLarge || r.Cause == causes.BufferFull
	part := state.partitions.Get(r.Partition)
	if part != nil && !neverBuffered && r.Timestamp.UnixMilli() <= part.newest {
		part.pendingSince = time.Time{}
	}
	if !intended {
		p.rejected(t, state, r.Cause, now)
	}
}

func (p *Producer) rejected(t *topology.Topic, state *topic, cause string, now time.Time) {
	r := state.rejections
	if r.streak.FailedWithin(p.rejectionTTL(), now) {
		r.longestInterval = max(r.longestInterval, now.Sub(r.streak.Last))
	} else {
		r.longestInterval = 0
		r.window = nil
	}
	r.streak.Fail(cause, now, now, p.rejectionTTL())
	r.last = totals{at: now, failed: r.last.failed + 1, acknowledged: state.acknowledged}
	r.slideWindow(p.quietTime(r))

	p.rejectedAt = now
	if p.rejecting == nil {
		p.rejecting = map[*topology.Topic]*topic{}
	}
	p.rejecting[t] = state
}

func (p *Producer) rejectionTTL() time.Duration { return max(rejectionTTL, p.config.Grace) }

// quietTime returns how long no record must fail for the rejections to count as ended.
func (p *Producer) quietTime(r *rejections) time.Duration {
	return min(max(quietIntervals*r.longestInterval, p.config.Grace), p.rejectionTTL())
}

func (r *rejections) slideWindow(length time.Duration) {
	now := r.last.at
	if len(r.window) == 0 || now.Sub(r.window[len(r.window)-1].at) >= length/windowSamples {
		r.window = append(r.window, r.last)
	}
	for len(r.window) > 1 && now.Sub(r.window[1].at) >= length {
		r.window = slices.Delete(r.window, 0, 1)
	}
}

func (p *Producer) forgetOldRejections(now time.Time) {
	for t, state := range p.rejecting {
		if !state.rejections.streak.FailedWithin(p.rejectionTTL(), now) {
			state.rejections.window = nil
			delete(p.rejecting, t)
		}
	}
}

// A Rejection is a topic whose records have kept failing for the grace period.
type Rejection struct {
	failure.Failure
	Share *float64 // of its recent records; nil if acknowledgements cannot be seen
}

func (p *Producer) rejections(now time.Time) []Rejection {
	var list []Rejection
	for t, state := range p.rejecting {
		streak := &state.rejections.streak
		if !streak.Spans(p.config.Grace) || !streak.FailedWithin(p.quietTime(state.rejections), now) {
			continue
		}
		r := Rejection{Failure: failure.Failure{Cause: streak.Cause, Since: streak.First, Topic: t.Name}}
		if p.network.Gaps.SeesProduce() {
			r.Share = new(state.failedShare())
		}
		list = append(list, r)
	}
	slices.SortFunc(list, func(a, b Rejection) int { return cmp.Compare(a.Topic, b.Topic) })
	return list
}

// failedShare measures from one failure to another, so that it holds still between rare
// ones. It falls once more records have succeeded since the last than in the whole window.
func (state *topic) failedShare() float64 {
	from := state.rejections.window[0]
	to := state.rejections.last
	failed := to.failed - from.failed
	acknowledged := max(to.acknowledged-from.acknowledged, state.acknowledged-to.acknowledged)
	return float64(failed) / float64(max(failed+acknowledged, 1))
}

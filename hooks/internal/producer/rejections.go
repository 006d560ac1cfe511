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

// rejections is the state of a topic whose records have failed for good.
type rejections struct {
	streak   timing.Streak // successes in between do not end it
	failed   int64         // records, without those that the application ended itself
	tooLarge bool          // one has failed for its size
	window   []totals      // one for each Tick of the last grace period; not empty while the topic is in rejecting
}

// totals are a topic's records at one time.
type totals struct {
	at           time.Time
	failed       int64
	acknowledged int64
}

func (state *topic) totals(now time.Time) totals {
	return totals{at: now, failed: state.rejections.failed, acknowledged: state.acknowledged}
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
	if !r.streak.FailedWithin(p.config.Grace, now) {
		r.window = append(r.window[:0], state.totals(now))
	}
	r.streak.Fail(cause, now, now, p.config.Grace)
	r.failed++
	if p.rejecting == nil {
		p.rejecting = map[*topology.Topic]*topic{}
	}
	p.rejecting[t] = state
}

func (p *Producer) tickRejections(now time.Time) {
	grace := p.config.Grace
	for t, state := range p.rejecting {
		r := state.rejections
		if !r.streak.FailedWithin(grace, now) {
			r.window = nil
			delete(p.rejecting, t)
			continue
		}
		r.window = append(r.window, state.totals(now))
		for len(r.window) > 1 && now.Sub(r.window[1].at) >= grace {
			r.window = slices.Delete(r.window, 0, 1)
		}
	}
}

// A Rejection is a topic whose records have kept failing for the grace period.
type Rejection struct {
	failure.Failure
	Share *float64 // of its records in the last grace period; nil if acknowledgements cannot be seen
}

func (p *Producer) rejections(now time.Time) []Rejection {
	var list []Rejection
	for t, state := range p.rejecting {
		streak := &state.rejections.streak
		if !streak.Spans(p.config.Grace) || !streak.FailedWithin(p.config.Grace, now) {
			continue
		}
		r := Rejection{Failure: failure.Failure{Cause: streak.Cause, Since: streak.First, Topic: t.Name}}
		if p.network.Gaps.SeesProduce() {
			r.Share = new(failedShare(state.rejections.window[0], state.totals(now)))
		}
		list = append(list, r)
	}
	slices.SortFunc(list, func(a, b Rejection) int { return cmp.Compare(a.Topic, b.Topic) })
	return list
}

func failedShare(from, to totals) float64 {
	failed := float64(to.failed - from.failed)
	acknowledged := float64(to.acknowledged - from.acknowledged)
	return failed / max(failed+acknowledged, 1)
}

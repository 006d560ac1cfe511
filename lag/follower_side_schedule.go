package lag

import (
	"cmp"
	"math/rand/v2"
	"time"

	"example.com/kmon/internal/side"
	"example.com/kmon/internal/timing"
	"example.com/kmon/lag/internal/estimate"
)

const (
	maxSideBackoff = 5 * time.Minute
	// maxSideDoublings keeps the back-off from overflowing.
	maxSideDoublings = 10
)

// A sideSchedule says when one consumer's next side query may start.
type sideSchedule struct {
	running   bool      // a query is under way; a consumer never has two
	notBefore time.Time // zero until a query is first due
	startedAt time.Time // of the last query
	// totalFailures counts the queries in a row that got no partition's offsets.
	totalFailures int
	attempt       int // counts all such queries, so that each starts from another broker
	// failingSince is the end of the first of the queries in a row that failed for any
	// partition. It is zero if the last one failed for none.
	failingSince time.Time
}

// nextSideQuery returns the query that should start for a consumer now, or nil. A
// query is due when some partition has had neither a fetch nor an answer to the side
// client for the grace period, or when a follower's end has stood still for long enough.
// It then covers all partitions that are in either state. The caller holds f.mu, and must run the query.
func (f *Follower) nextSideQuery(c *followedConsumer, now time.Time) *sideQuery {
	schedule := &c.sideSchedule
	if f.noSideClient || schedule.running {
		return nil
	}
	unfetched := map[side.Partition]*followedPartition{}
	due := false
	wait := c.sideWait()
	for _, p := range c.partitions {
		if !p.needsSideClient(wait, now) {
			if p.sideResult != nil {
				p.sideResult.cause = ""
			}
			continue
		}
		unfetched[side.Partition{Topic: p.Topic, Index: p.Index}] = p
		if schedule.isDueFor(p, wait, now) {
			due = true
		}
	}
	if !due {
		return nil
	}

	justBecameDue := now.Sub(schedule.notBefore) > 2*f.samplePeriod()
	if justBecameDue {
		// Processes that stop fetching together must not all ask together.
		schedule.notBefore = now.Add(jitter(wait))
		return nil
	}
	if now.Before(schedule.notBefore) {
		return nil
	}
	schedule.running = true
	schedule.startedAt = now
	return &sideQuery{follower: f, consumer: c, partitions: unfetched, attempt: schedule.attempt}
}

// sideWait returns how long a partition may go unfetched before the side client asks about
// it. That is the grace period, unless a record could by then be far past a limit of time lag.
func (c *followedConsumer) sideWait() time.Duration {
	if c.maxTimeLag == 0 {
		return c.grace
	}
	return min(c.grace, max(c.maxTimeLag, c.grace/2))
}

// isDueFor takes a partition that needs the side client.
func (s *sideSchedule) isDueFor(p *followedPartition, grace time.Duration, now time.Time) bool {
	answeredAt := p.sideResultOrZero().at
	if p.isUnfetched(grace, now) || p.replica.isStale() {
		return now.Sub(answeredAt) >= grace
	}
	// Many partitions that fall idle one after another must not each bring about a query.
	return p.replica.leaderIsDue(answeredAt, grace, now) && now.Sub(s.startedAt) >= 2*grace
}

// needsSideClient reports whether the consumer's own fetches leave the log's end in doubt.
// A partition whose fetches fail is left alone, because the cluster is in trouble and
// more requests from every process would add to it.
func (p *followedPartition) needsSideClient(grace time.Duration, now time.Time) bool {
	return p.isUnfetched(grace, now) || !p.Failing && p.replica.isStill(grace, now)
}

func (p *followedPartition) isUnfetched(grace time.Duration, now time.Time) bool {
	if p.KeepsFailing && p.TooLarge {
		return true // the fault is the client's own limit
	}
	if p.Fetching || p.Failing {
		return false
	}
	unfetchedSince := cmp.Or(estimate.InstantOf(p.FetchedAt), p.movedAt)
	return estimate.InstantOf(now).Sub(unfetchedSince) >= grace
}

// finish records how a query ended, and sets the pause before the next.
func (s *sideSchedule) finish(anyAnswered, anyFailed bool, grace time.Duration, now time.Time) {
	s.running = false
	timing.HoldSince(&s.failingSince, anyFailed, now)
	if anyAnswered {
		s.totalFailures = 0
	} else {
		s.totalFailures++
		s.attempt++
	}

	pause := grace / 6
	switch {
	case !anyAnswered:
		pause = min(pause<<min(s.totalFailures-1, maxSideDoublings), maxSideBackoff)
	case anyFailed:
		// A partition that fails is always due. It must not be asked for more often
		// than those that are answered.
		pause = grace
	}
	s.notBefore = now.Add(pause + jitter(pause))
}

// jitter returns a random duration of up to a sixth of d.
func jitter(d time.Duration) time.Duration { return rand.N(d/6 + 1) }

package rules

import (
	"fmt"
	"time"

	"example.com/kmon/internal/causes"
	"example.com/kmon/lag"
)

// A Lag is what the rules need of one consumer's lag. It is small enough to keep
// between evaluations, as a report on each partition is not.
type Lag struct {
	stalled, growing, nearRetention, skipped, unknowable []condition
	// unfetchedSince is when the first backlog stalled for want of a fetch.
	unfetchedSince time.Time
}

// ReadLag sums up a consumer's lag.
func ReadLag(c *lag.Consumer, s Settings) Lag {
	l := Lag{
		stalled:       stalledBacklogs(c.Partitions),
		growing:       growingBacklogs(c.Partitions, c.GrowingSince),
		nearRetention: backlogsNearRetention(c.Partitions, s.Grace),
		skipped:       skippedRecords(c.Partitions),
		unknowable: since(c.SideClientFailingSince, c.SideClientFailure,
			fmt.Sprintf("kmon cannot learn the lag of partitions that are not being fetched: %s.", c.SideClientFailure)),
	}
	for i := range c.Partitions {
		if p := &c.Partitions[i]; p.Status == lag.Stalled && p.Cause == causes.NotFetched {
			l.unfetchedSince = earliest(l.unfetchedSince, p.Since)
		}
	}
	return l
}

// byTopic returns a condition for each topic with partitions that match, which
// describe completes. The partitions must be sorted.
func byTopic(partitions []lag.Partition, match func(*lag.Partition) bool, describe func(*condition, []*lag.Partition)) (conditions []condition) {
	var matched []*lag.Partition
	for i := range partitions {
		p := &partitions[i]
		if match(p) {
			matched = append(matched, p)
		}
		if len(matched) == 0 || i+1 < len(partitions) && partitions[i+1].Topic == p.Topic {
			continue
		}
		var c condition
		for _, p := range matched {
			c.Topic = p.Topic
			c.Partitions = append(c.Partitions, p.Partition)
		}
		describe(&c, matched)
		conditions = append(conditions, c)
		matched = nil
	}
	return conditions
}

// summary is what matters about some partitions in a message.
type summary struct {
	lag, skipped int64
	timeLag      time.Duration // the worst
	since        time.Time     // the earliest
}

func summarize(partitions []*lag.Partition) (s summary) {
	for _, p := range partitions {
		s.skipped += p.Skipped
		if p.Lag != nil {
			s.lag += *p.Lag
		}
		s.timeLag = max(s.timeLag, timeLag(p))
		s.since = earliest(s.since, p.Since)
	}
	return s
}

func (s summary) String() string {
	if s.lag == 0 { // there is a backlog, or no message would be asked for
		return "lag unknown"
	}
	if s.timeLag == 0 {
		return fmt.Sprintf("lag %d", s.lag)
	}
	return fmt.Sprintf("lag %d, the oldest record waiting %v", s.lag, s.timeLag.Round(time.Second))
}

// timeLag is 0 if it is unknown.
func timeLag(p *lag.Partition) time.Duration {
	if p.TimeLag == nil {
		return 0
	}
	return p.TimeLag.Duration()
}

func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// pollOverdue returns since when the application has left records waiting: in the
// buffer or, for a client that fetches only while it is polled, at the broker.
func (s *subject) pollOverdue() time.Time {
	waiting := s.lag.unfetchedSince
	if waiting.IsZero() || !s.Consumer.FetchesOnPoll {
		return s.Consumer.OverdueSince
	}
	if s.Consumer.PolledAt.After(waiting) {
		waiting = s.Consumer.PolledAt
	}
	return earliest(s.Consumer.OverdueSince, waiting)
}

func pollStalled(s *subject) []condition {
	conditions := since(s.pollOverdue(), "not_polling", "Records wait, and the application neither polls nor commits.")
	for i := range conditions {
		conditions[i].awaitsPoll = true
	}
	return conditions
}

func pollHungSince(s *subject) time.Time {
	if s.At.Before(s.Consumer.MarksUnseenUntil) {
		return time.Time{}
	}
	return s.pollOverdue()
}

func partitionStalled(s *subject) []condition {
	if overdue := s.pollOverdue(); !overdue.IsZero() && s.age(overdue) >= s.Stuck-s.Grace {
		return nil // it does not poll
	}
	return s.lag.stalled
}

func lagGrowing(s *subject) []condition     { return s.lag.growing }
func retentionNear(s *subject) []condition  { return s.lag.nearRetention }
func recordsSkipped(s *subject) []condition { return s.lag.skipped }

func stalledBacklogs(partitions []lag.Partition) []condition {
	return byTopic(partitions,
		func(p *lag.Partition) bool { return p.Status == lag.Stalled && p.Cause != causes.Buffered },
		func(c *condition, stalled []*lag.Partition) {
			c.Cause = causes.Paused
			for _, p := range stalled {
				if p.Cause != causes.Paused {
					c.Cause = p.Cause
				}
			}
			sum := summarize(stalled)
			c.Since = sum.since
			c.unusual = c.Cause == causes.Paused
			c.message = fmt.Sprintf("A backlog does not move%s: %s; %v.", place(c.Failure), c.Cause, sum)
		})
}

func growingBacklogs(partitions []lag.Partition, growingSince time.Time) []condition {
	if growingSince.IsZero() {
		return nil
	}
	return byTopic(partitions,
		func(p *lag.Partition) bool { return timeLag(p) > time.Minute && p.Cause != causes.Paused },
		func(c *condition, behind []*lag.Partition) {
			c.Cause = "too_slow"
			c.Since = growingSince
			c.message = fmt.Sprintf("The backlog keeps growing%s: %v.", place(c.Failure), summarize(behind))
		})
}

func backlogsNearRetention(partitions []lag.Partition, grace time.Duration) []condition {
	return byTopic(partitions,
		func(p *lag.Partition) bool {
			return p.OvertakenIn != nil && p.OvertakenIn.Duration() <= time.Hour && timeLag(p) > grace &&
				(p.CatchUpIn == nil || *p.CatchUpIn > *p.OvertakenIn)
		},
		func(c *condition, near []*lag.Partition) {
			soonest := time.Hour
			for _, p := range near {
				soonest = min(soonest, p.OvertakenIn.Duration())
			}
			c.Cause = "retention"
			c.message = fmt.Sprintf("Retention will reach unread records in about %v%s.", soonest.Round(time.Second), place(c.Failure))
		})
}

func skippedRecords(partitions []lag.Partition) []condition {
	return byTopic(partitions,
		func(p *lag.Partition) bool { return p.Skipped > 0 },
		func(c *condition, passed []*lag.Partition) {
			for _, p := range passed {
				c.Since = earliest(c.Since, p.SkippedSince)
			}
			c.Cause = "retention"
			c.message = fmt.Sprintf("Retention removed %d offsets before they were read%s.", summarize(passed).skipped, place(c.Failure))
		})
}

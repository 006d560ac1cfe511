package rules

import (
	"fmt"
	"time"

	"example.com/kmon/internal/causes"
	"example.com/kmon/lag"
)

// Notable returns the partitions that a rule in this file could be about. They
// are all that is worth keeping between evaluations, and are usually none.
func Notable(c *lag.Consumer) (notable []lag.Partition) {
	for i := range c.Partitions {
		if p := &c.Partitions[i]; p.Status == lag.Stalled || p.Skipped > 0 || p.OvertakenIn != nil || !c.GrowingSince.IsZero() {
			notable = append(notable, *p)
		}
	}
	return notable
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
			c.Topic, c.Partitions = p.Topic, append(c.Partitions, p.Partition)
		}
		describe(&c, matched)
		conditions, matched = append(conditions, c), nil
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
		if s.skipped += p.Skipped; p.Lag != nil {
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
	overdue := s.Consumer.OverdueSince
	for i := range s.lag.Partitions {
		if p := &s.lag.Partitions[i]; p.Status == lag.Stalled && p.Cause == causes.NotFetched && s.Consumer.FetchesOnPoll {
			if s.Consumer.PolledAt.After(p.Since) {
				overdue = earliest(overdue, s.Consumer.PolledAt)
			} else {
				overdue = earliest(overdue, p.Since)
			}
		}
	}
	return overdue
}

func pollStalled(s *subject) []condition {
	return since(s.pollOverdue(), "not_polling", "Records wait, and the application neither polls nor commits.")
}

func partitionStalled(s *subject) []condition {
	if overdue := s.pollOverdue(); !overdue.IsZero() && s.age(overdue) >= s.Stuck-s.Grace {
		return nil // it does not poll
	}
	return byTopic(s.lag.Partitions,
		func(p *lag.Partition) bool { return p.Status == lag.Stalled && p.Cause != causes.Buffered },
		func(c *condition, stalled []*lag.Partition) {
			c.Cause = causes.Paused
			for _, p := range stalled {
				if p.Cause != causes.Paused {
					c.Cause = p.Cause
				}
			}
			sum := summarize(stalled)
			c.Since, c.unusual = sum.since, c.Cause == causes.Paused
			c.message = fmt.Sprintf("A backlog does not move%s: %s; %v.", place(c.Failure), c.Cause, sum)
		})
}

func lagGrowing(s *subject) []condition {
	if s.lag.GrowingSince.IsZero() {
		return nil
	}
	return byTopic(s.lag.Partitions,
		func(p *lag.Partition) bool { return timeLag(p) > time.Minute && p.Cause != causes.Paused },
		func(c *condition, behind []*lag.Partition) {
			c.Cause, c.Since = "too_slow", s.lag.GrowingSince
			c.message = fmt.Sprintf("The backlog keeps growing%s: %v.", place(c.Failure), summarize(behind))
		})
}

func retentionNear(s *subject) []condition {
	return byTopic(s.lag.Partitions,
		func(p *lag.Partition) bool {
			return p.OvertakenIn != nil && p.OvertakenIn.Duration() <= time.Hour && timeLag(p) > s.Grace &&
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

func recordsSkipped(s *subject) []condition {
	return byTopic(s.lag.Partitions,
		func(p *lag.Partition) bool { return p.Skipped > 0 },
		func(c *condition, passed []*lag.Partition) {
			for _, p := range passed {
				c.Since = earliest(c.Since, p.SkippedSince)
			}
			c.Cause = "retention"
			c.message = fmt.Sprintf("Retention removed %d offsets before they were read%s.", summarize(passed).skipped, place(c.Failure))
		})
}

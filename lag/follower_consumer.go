package lag

import (
	"cmp"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/bridge/position"
	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/text"
	"example.com/kmon/internal/timing"
	"example.com/kmon/lag/internal/estimate"
)

// A followedConsumer is what a Follower keeps of one client. The fields of the first
// group never change, and the Follower's lock guards the rest.
type followedConsumer struct {
	thresholds
	client         *kgo.Client
	name           string
	readCommitted  bool
	fetchMaxWait   time.Duration
	maxTimeLag     time.Duration // 0 if there is no limit
	setsOwnOffsets bool
	brokers        func() []string
	series         *metrics.Series

	habit      habit
	topics     map[string]*followedTopic // exactly those of partitions
	partitions []*followedPartition      // those that it owns, sorted by topic and index

	// lagChange adds up the changes in the lag of each partition that is not set aside.
	// Unlike the total lag, it does not jump when a partition is assigned or revoked.
	lagChange    int64
	trend        estimate.Trend // of lagChange
	growingSince time.Time      // zero unless trend is rising
	growth       growthHistory

	sideSchedule sideSchedule
}

type followedTopic struct {
	series     *metrics.Series
	skipped    *metrics.Count
	timestamps topicTimestamps
}

func newFollowedConsumer(r position.Consumer, t thresholds) *followedConsumer {
	return &followedConsumer{
		thresholds:     t,
		habit:          habit{thresholds: t, interval: r.CommitInterval},
		fetchMaxWait:   r.FetchMaxWait,
		maxTimeLag:     r.MaxTimeLag,
		setsOwnOffsets: r.SetsOwnOffsets,
		brokers:        r.Brokers,
		client:         r.Client,
		name:           r.Name,
		readCommitted:  r.ReadCommitted,
		series:         metrics.NewSeries(metrics.KeyClient.String(r.Name), metrics.KeyGroup.String(r.Group)),
	}
}

// update takes a reading of each partition that the client owns, sorted by topic and
// index, and forgets the partitions that have none.
func (c *followedConsumer) update(readings []position.Reading, commits position.Commits, meter *metrics.Meter, now time.Time) {
	instant := estimate.InstantOf(now)
	c.habit.commits = commits
	var rises rise
	revoked := len(c.partitions)
	unmatched := c.partitions
	topics := make(map[string]*followedTopic, len(c.topics))
	c.partitions = make([]*followedPartition, len(readings))
	var topic *followedTopic
	for i := range readings {
		r := &readings[i]
		if i == 0 || r.Topic != readings[i-1].Topic {
			topic = c.topicOrNew(r.Topic, meter)
			topics[r.Topic] = topic
		}

		var p *followedPartition
		p, unmatched = matchPartition(unmatched, r)
		if p == nil {
			p = newFollowedPartition(topic.series.Partition(r.Index), now)
		} else if p.Serial == r.Serial {
			revoked--
		}
		c.partitions[i] = p
		rises.add(c.updatePartition(p, r, topic, now))
	}
	c.topics = topics
	if revoked > 0 {
		c.habit.revokedAt = instant
	}
	c.habit.observe(rises, c.partitions, instant)
	c.trend.Observe(c.lagChange, now, estimate.TrendSpan)
	timing.HoldSince(&c.growingSince, c.trend.Rising(), now)
	c.growth.observe(c.partitions, now)
}

func (c *followedConsumer) updatePartition(p *followedPartition, r *position.Reading, topic *followedTopic, now time.Time) rise {
	instant := estimate.InstantOf(now)
	lagBefore := p.trendLag
	_, wasKnown := p.lag(now)
	changed := p.update(*r, &c.habit, now)
	if changed.skipped > 0 {
		topic.skipped.Add(changed.skipped)
	}
	if changed.moved {
		c.habit.polledAt = instant
	}
	if c.maxTimeLag > 0 {
		c.followOldest(p, &topic.timestamps, now)
	}
	if wasKnown {
		c.lagChange += p.countedChange(p.trendLag-lagBefore, c.thresholds, instant)
	}
	return changed.rise
}

func (c *followedConsumer) topicOrNew(name string, meter *metrics.Meter) *followedTopic {
	if topic := c.topics[name]; topic != nil {
		return topic
	}
	series := c.series.With(metrics.KeyTopic.String(text.Clean(name)))
	return &followedTopic{series: series, skipped: meter.Count(metrics.SkippedOffsets, series)}
}

// matchPartition returns the partition that a reading is of, or nil, and the part of
// sorted in which to look for the next. Readings are sorted too, so one pass through
// the partitions matches them all.
func matchPartition(sorted []*followedPartition, r *position.Reading) (match *followedPartition, rest []*followedPartition) {
	for i, p := range sorted {
		order := cmp.Or(cmp.Compare(p.Topic, r.Topic), cmp.Compare(p.Index, r.Index))
		if order == 0 {
			return p, sorted[i:]
		}
		if order > 0 {
			return nil, sorted[i:]
		}
	}
	return nil, nil
}

// discountSuspension keeps a time in which the process did not run from counting
// towards a stall.
func (c *followedConsumer) discountSuspension(suspended time.Duration, now time.Time) {
	instant := estimate.InstantOf(now)
	c.habit.discountSuspension(suspended, instant)
	for _, p := range c.partitions {
		p.floor.discountSuspension(suspended, instant)
		if p.backlogSince == 0 {
			p.movedAt = instant
		} else {
			p.movedAt = max(p.movedAt, p.backlogSince).Add(suspended)
		}
	}
}

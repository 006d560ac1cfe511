package lag

import (
	"cmp"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/bridge/position"
	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/text"
)

// A consumer is a Follower's memory of one client.
type consumer struct {
	client        *kgo.Client
	name          string
	readCommitted bool
	series        *metrics.Series
	topics        map[string]*followedTopic
	partitions    []*progress // sorted

	// growth adds up the changes in each partition's lag, so that partitions which
	// come and go do not count as a change.
	growth       int64
	trend        trend
	growingSince time.Time

	side sideState
}

type followedTopic struct {
	series  *metrics.Series
	skipped *metrics.Count
}

func newConsumer(r position.Consumer) *consumer {
	return &consumer{
		client: r.Client, name: r.Name, readCommitted: r.ReadCommitted,
		series: metrics.NewSeries(metrics.KeyClient.String(r.Name), metrics.KeyGroup.String(r.Group)),
	}
}

func (c *consumer) update(readings []position.Reading, meter *metrics.Meter, now time.Time) {
	before := c.partitions
	topics := make(map[string]*followedTopic, len(c.topics))
	c.partitions = make([]*progress, len(readings))
	var t *followedTopic
	for i := range readings {
		r := &readings[i]
		if i == 0 || r.Topic != readings[i-1].Topic {
			t = c.topics[r.Topic]
			if t == nil {
				t = &followedTopic{series: c.series.With(metrics.KeyTopic.String(text.Clean(r.Topic)))}
				t.skipped = meter.Count(metrics.SkippedOffsets, t.series)
			}
			topics[r.Topic] = t
		}

		// Both lists are sorted, so one pass matches them.
		order := func(p *progress) int { return cmp.Or(cmp.Compare(p.Topic, r.Topic), cmp.Compare(p.Index, r.Index)) }
		for len(before) > 0 && order(before[0]) < 0 {
			before = before[1:]
		}
		var p *progress
		if len(before) > 0 && order(before[0]) == 0 {
			p = before[0]
		} else {
			p = newProgress(t.series.Partition(r.Index), now)
		}
		c.partitions[i] = p

		was := p.settled
		_, wasKnown := p.lag(now)
		if skipped := p.update(*r, now); skipped > 0 {
			t.skipped.Add(skipped)
		}
		if wasKnown && !p.Paused {
			c.growth += p.settled - was
		}
	}
	c.topics = topics
	c.trend.see(c.growth, now, trendSpan)
	hold(&c.growingSince, c.trend.rising(), now)
}

// postpone keeps a time in which the process did not run from counting as a stall.
func (c *consumer) postpone(suspended time.Duration, now time.Time) {
	for _, p := range c.partitions {
		switch {
		case p.backlogSince.IsZero():
			p.movedAt = now
		case p.backlogSince.After(p.movedAt):
			p.movedAt = p.backlogSince.Add(suspended)
		default:
			p.movedAt = p.movedAt.Add(suspended)
		}
	}
}

func (c *consumer) report(stuck time.Duration, now time.Time) Consumer {
	r := Consumer{Client: c.name, Partitions: make([]Partition, len(c.partitions)), GrowingSince: c.growingSince}
	for i, p := range c.partitions {
		r.Partitions[i] = p.report(stuck, now)
		if p.Paused && r.Partitions[i].Cause == "" {
			r.Partitions[i].Cause = p.whyStill()
		}
		if cause := p.heard().cause; !p.fresh(now) && cause != "" && r.SideClientFailure == "" {
			r.SideClientFailure = cause
			r.SideClientFailingSince = cmp.Or(c.side.failingSince, now)
		}
	}
	return r
}

package hooks

import (
	"slices"
	"time"

	"example.com/kmon/internal/wire"
)

// franz-go stops a member for good if OnOffsetsFetched or AdjustFetchOffsetsFn
// returns context.Canceled. On the wire that looks like a static member leaving,
// except that the partitions whose offsets it had just fetched never start.

// awaitStart notes a partition whose offset now goes through those callbacks.
func (m *member) awaitStart(o wire.GroupOffset, now time.Time) {
	if !m.c.settings.OffsetCallbacks {
		return
	}
	if t := m.c.topics.lookup(o.Topic, o.TopicID); t != nil && m.owns(t, o.Partition) {
		m.unstarted = append(m.unstarted, topicPartition{t, o.Partition})
		m.unstartedAt = now
	}
}

// sampleStart forgets the unstarted partitions once the callbacks are known to
// have passed, or if nothing would show that they had. It asks franz-go outside
// the lock.
func (c *client) sampleStart() {
	var waiting bool
	c.update(func(time.Time) { waiting = c.member != nil && len(c.member.unstarted) > 0 })
	if !waiting {
		return
	}
	held := c.holdings()
	committed := c.kgo.CommittedOffsets()
	c.update(func(now time.Time) {
		started := func(tp topicPartition) bool {
			_, applied := committed[tp.topic.key][tp.index]
			p := tp.topic.find(tp.index)
			return applied || p != nil && p.in != nil && p.in.askedFor()
		}
		fetchable := func(tp topicPartition) bool {
			obstacle, _ := c.obstacle(tp.topic, tp.topic.find(tp.index), now)
			return obstacle == "" && !held.paused(tp.topic, tp.index) && c.settings.MaxConcurrentFetches != 0
		}
		m := c.member
		// A session that outlasts them by this much has callbacks that dropped the partitions.
		livedOn := m.acceptedAt.Sub(m.unstartedAt) >= c.tracker.grace/2
		if livedOn || slices.ContainsFunc(m.unstarted, started) || !slices.ContainsFunc(m.unstarted, fetchable) {
			m.unstarted = nil
		}
	})
}

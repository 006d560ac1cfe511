package hooks

import (
	"time"

	"example.com/kmon/internal/bridge/position"
	"example.com/kmon/internal/text"
)

// A positionFeed is how package lag reads a Tracker.
type positionFeed = position.Feed

// A positionLimit is how a Monitor tells a Tracker of its limit of time lag.
type positionLimit = position.Limit

func (t *Tracker) readPositions() []position.Consumer {
	var consumers []position.Consumer
	for _, c := range t.open() {
		if consumer, ok := c.positions(); ok {
			consumers = append(consumers, consumer)
		}
	}
	return consumers
}

// positions reports false for a client that has no offsets, or whose offsets cannot be followed.
func (c *client) positions() (consumer position.Consumer, ok bool) {
	if !c.running.Load() || c.settings.ShareGroup != "" || c.mayBeUnseenMember() {
		return position.Consumer{}, false
	}
	buffer := c.readFetchBuffer()
	c.update(func(now time.Time) {
		ok = c.followsOffsets()
		if !ok {
			return
		}
		consumer = position.Consumer{
			Client:         c.kgo,
			Name:           c.name,
			Group:          text.Clean(c.settings.Group),
			ReadCommitted:  c.settings.ReadCommitted,
			Commits:        c.commits(),
			CommitInterval: c.settings.CommitInterval,
			FetchMaxWait:   c.settings.FetchMaxWait,
			MaxTimeLag:     position.MaxTimeLag(c.tracker),
			SetsOwnOffsets: c.settings.AdjustsOffsets,
			Brokers:        c.brokerAddresses,
		}
		if c.member != nil && c.member.HasLeft(now) {
			return
		}
		c.advanceFetcher(now)
		c.fetcher.BufferSampled(&buffer, now)
		consumer.Partitions = c.fetcher.Readings(&buffer, now)
		c.addUnfinished(consumer.Partitions)
	})
	return consumer, ok
}

func (c *client) followsOffsets() bool {
	gaps := &c.network.Gaps
	if c.member != nil {
		return gaps.SeesFetch() && gaps.SeesGroup()
	}
	return gaps.SeesFetch() && c.fetcher.Consumes()
}

// commits takes a client whose options are unclear to commit when it likes, which asks the least of it.
func (c *client) commits() position.Commits {
	s := &c.settings
	switch {
	case c.member == nil || !c.network.Gaps.SeesCommits():
		return position.NoCommits
	case !s.Autocommits(), !s.Knows("AutoCommitMarks", "TransactionalID"):
		return position.ManualCommits
	case s.CommitsMarks:
		return position.MarkedCommits
	default:
		return position.AutoCommits
	}
}

func (c *client) brokerAddresses() (addresses []string) {
	c.update(func(now time.Time) { addresses = c.fetcher.Addresses(now) })
	return addresses
}

package hooks

import (
	"log/slog"
	"time"

	"example.com/kmon/hooks/internal/topology"
	"example.com/kmon/internal/bridge/position"
	"example.com/kmon/internal/bridge/tracking"
	"example.com/kmon/internal/jobs"
	"example.com/kmon/internal/worklist"
)

// This file joins a client to the tracker of its jobs, once the application has asked for one.

// A trackingFeed is how a Monitor gets that tracker.
type trackingFeed = tracking.Feed

func (t *Tracker) readTracking() []tracking.Client {
	return convertAll(t.open(), func(c *client) tracking.Client {
		return tracking.Client{Name: c.name, Client: c.kgo, Tracker: c.jobs.Load(), Track: c.track}
	})
}

func (c *client) track(logger func() *slog.Logger) *jobs.Tracker {
	c.mu.Lock()
	defer c.mu.Unlock()
	if tracker := c.jobs.Load(); tracker != nil {
		return tracker
	}
	s := &c.settings
	tracker := jobs.New(jobs.Config{
		Client:       c.kgo,
		Name:         c.name,
		Group:        c.recorder.group,
		Grace:        c.tracker.grace,
		InGroup:      s.Group != "",
		ShareGroup:   s.ShareGroup != "",
		CommitsPolls: s.Autocommits() && !s.CommitsMarks,
		Observed:     c.followsAllPartitions,
		Logger:       logger,
		Meter:        c.tracker.meter,
		Series:       c.recorder.consumer,
		TopicSeries:  c.recorder.timedTopic,
	})
	c.jobs.Store(tracker)
	if s.ShareGroup == "" {
		c.fetcher.Listen(tracker)
	}
	if c.detached.Load() {
		tracker.Detach()
	}
	return tracker
}

func (c *client) followsAllPartitions() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.followsOffsets() && c.network.Gaps.SeesOffsetFetches() && c.topology.Overflow() == nil
}

func (c *client) tickJobs() {
	tracker := c.jobs.Load()
	if tracker == nil {
		return
	}
	sample := tracker.Sample()
	c.update(func(time.Time) {
		if tracker.Tick(&sample, c.owns) {
			c.progress.Progressed()
		}
	})
}

// owns needs the lock.
func (c *client) owns(topic string, index int32) bool {
	t := c.topology.Lookup(topic, topology.ID{})
	return t != nil && c.member.Group().Owned.Includes(t, index)
}

// updateJobs does nothing for a client whose records are not tracked.
func (c *client) updateJobs(f func(list *worklist.List, now time.Duration)) {
	if tracker := c.jobs.Load(); tracker != nil {
		tracker.Update(f)
	}
}

// forgetUnusedJobTopics needs the lock. Past the limit on topics, one that is not known may be in use.
func (c *client) forgetUnusedJobTopics() {
	if c.topology.Overflow() != nil {
		return
	}
	c.updateJobs(func(list *worklist.List, _ time.Duration) {
		list.TopicsForgotten(func(topic string) bool { return c.topology.Lookup(topic, topology.ID{}) != nil })
	})
}

// addUnfinished tells each reading of the record that holds up its partition.
func (c *client) addUnfinished(readings []position.Reading) {
	tracker := c.jobs.Load()
	if tracker == nil {
		return
	}
	for i := range readings {
		r := &readings[i]
		if record, waits := tracker.Waiting(r.Topic, r.Index); waits {
			r.Unfinished = &position.Unfinished{Offset: record.Offset, Finished: record.Finished, Since: tracker.Time(record.Since)}
			r.Unfinished.Written = c.fetcher.WrittenAt(r.Topic, r.Index, record.Offset)
		}
	}
}

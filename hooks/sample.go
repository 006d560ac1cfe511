package hooks

import (
	"slices"
	"time"

	"example.com/kmon/hooks/internal/fetcher"
	"example.com/kmon/hooks/internal/progress"
	"example.com/kmon/hooks/internal/topology"
	"example.com/kmon/internal/suspension"
	"example.com/kmon/internal/task"
	"example.com/kmon/internal/worklist"
)

// This file reads what no hook announces: franz-go's buffers, polled offsets and
// marks, and the passing of time. Calls that take franz-go's group lock are made
// outside the client's, since franz-go can hold that for a while.

// sample runs until the client is detached, and ticks once a period.
func (c *client) sample() {
	ticker := time.NewTicker(c.tracker.period())
	defer ticker.Stop()
	for {
		select {
		case <-c.stop:
			return
		case <-c.kgo.Context().Done():
			c.detach()
			return
		case <-ticker.C:
			suspension.Wait(c.tracker.provider)
			c.tick()
			c.recorder.tick()
		}
	}
}

func (c *client) tick() {
	c.tickJobs()
	c.callers.Tick()
	if c.member != nil {
		c.sampleWork()
		c.sampleStart()
	}
	c.update(func(now time.Time) {
		c.sampleBuffers(now)
		if c.running.Load() {
			c.producer.Tick(c.countProduceBuffer, now)
			c.fetcher.Tick()
		}
		c.pollLimit.renew()
		c.network.Advance(now)
		if c.member != nil {
			c.member.Tick(now)
		}
	})
}

func (c *client) countProduceBuffer() (int64, time.Time) {
	records := c.kgo.BufferedProduceRecords()
	return records, time.Now()
}

// sampleBuffers is cheap, so that it can also come before each reading. It needs the lock.
func (c *client) sampleBuffers(now time.Time) {
	if suspended := c.suspension.Check(now, c.tracker.period()); suspended > 0 {
		c.progress.Resumed(suspended, now)
		c.producer.Resumed(suspended, now)
		c.updateJobs(func(list *worklist.List, at time.Duration) { list.Resumed(suspended, at) })
		if c.member != nil {
			c.member.Resumed(suspended, now)
		}
	}
	if c.running.Load() {
		c.producer.BufferSampled(c.kgo, now)
		c.progress.BufferSampled(c.kgo.BufferedFetchRecords(), now)
	}
}

// sampleWork asks franz-go for a member's offsets only when the answer can matter.
func (c *client) sampleWork() {
	if !c.running.Load() {
		return
	}
	var overdue, memberNeedsIt, commitsUnseen bool
	c.update(func(now time.Time) {
		overdue = c.progress.StillOverdue()
		memberNeedsIt = c.member.NeedsWorkSample(now)
		commitsUnseen = overdue && !c.network.Gaps.SeesCommits()
	})
	if !overdue && !memberNeedsIt {
		return
	}
	sample := progress.Sample{Marked: c.kgo.MarkedOffsets(), Overdue: overdue}
	if memberNeedsIt || commitsUnseen {
		sample.Polled = c.kgo.UncommittedOffsets()
	}
	if tracker := c.jobs.Load(); tracker != nil && memberNeedsIt {
		sample.Finished = tracker.Finished()
	}
	var committed progress.Offsets
	if commitsUnseen {
		committed = c.kgo.CommittedOffsets()
	}
	// This is read last, or a poll that has just taken records could pass for an earlier one.
	sample.Polls = c.progress.Polls()
	c.update(func(now time.Time) {
		c.progress.MarksSampled(sample.Marked)
		if commitsUnseen {
			c.progress.CommitsSampled(progress.CommitSample{Polled: sample.Polled, Committed: committed})
		}
		if memberNeedsIt {
			c.member.WorkSampled(&sample, now)
		}
	})
}

// samplePoll runs on the application's goroutine, and takes only the lock that its poll is about to take.
// The marks are read first, so that a commit in between cannot make them seem to be missing.
func (c *client) samplePoll() {
	defer task.Recover("sampling a poll")
	marked := c.kgo.MarkedOffsets()
	polled := c.kgo.UncommittedOffsets()
	c.update(func(time.Time) { c.progress.PollSampled(polled, marked) })
}

// sampleStart looks for signs that a member's offset callbacks have returned.
func (c *client) sampleStart() {
	var awaited bool
	c.update(func(time.Time) { awaited = c.member.AwaitsStart() })
	if !awaited {
		return
	}
	buffer := c.readFetchBuffer()
	committed := c.kgo.CommittedOffsets()
	c.update(func(now time.Time) {
		started := func(tp topology.TopicPartition) bool {
			_, applied := committed[tp.Topic.Key][tp.Index]
			return applied || c.fetcher.AskedFor(tp.Topic, tp.Index)
		}
		fetchable := func(tp topology.TopicPartition) bool {
			return c.fetcher.CanFetch(tp.Topic, tp.Index, &buffer, now)
		}
		c.member.StartSampled(started, fetchable)
	})
}

// readFetchBuffer is called without the lock. Pausing nothing is how franz-go tells what is paused.
func (c *client) readFetchBuffer() fetcher.Buffer {
	buffer := fetcher.Buffer{
		Records:          c.kgo.BufferedFetchRecords(),
		PausedTopics:     c.kgo.PauseFetchTopics(),
		PausedPartitions: topology.Assignment{},
	}
	slices.Sort(buffer.PausedTopics)
	for name, partitions := range c.kgo.PauseFetchPartitions(nil) {
		buffer.PausedPartitions.Add(topology.Ref{Name: name}, partitions)
	}
	buffer.Polled = c.kgo.UncommittedOffsets()
	buffer.Marked = c.kgo.MarkedOffsets()
	return buffer
}

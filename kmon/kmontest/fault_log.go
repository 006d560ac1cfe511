package kmontest

import (
	"errors"
	"fmt"
	"slices"
)

// MoveLeaders makes the next broker the leader of each partition of the topics.
// With no topics it moves all those that [WithTopic] made.
//
// Hits counts the partitions moved. Undo moves them back, which a client sees as
// one more leader election.
func (c *Cluster) MoveLeaders(topics ...string) *Fault {
	c.reporter.Helper()
	if len(topics) == 0 {
		topics = c.seedTopicNames()
	}
	ids := c.brokerIDs()
	c.must("MoveLeaders", c.checkMovable(topics))

	type placement struct {
		topic     string
		partition int32
		leader    int32
	}
	var before []placement
	for _, topic := range topics {
		for _, p := range c.kfake.PartitionInfos(topic) {
			before = append(before, placement{topic: topic, partition: p.Partition, leader: p.Leader})
		}
	}
	for _, p := range before {
		next := ids[(slices.Index(ids, p.leader)+1)%len(ids)]
		c.must("MoveLeaders", c.kfake.MoveTopicPartition(p.topic, p.partition, next))
	}
	return c.newFault(func() int { return len(before) }, func() error {
		for _, p := range before {
			// A topic or a broker that has since gone has nothing to move back.
			_ = c.kfake.MoveTopicPartition(p.topic, p.partition, p.leader)
		}
		return nil
	})
}

func (c *Cluster) checkMovable(topics []string) error {
	if len(c.brokerIDs()) < 2 {
		return errors.New("there is no other broker to move to")
	}
	if len(topics) == 0 {
		return errors.New("WithTopic made no topic, so name the ones to move")
	}
	for _, topic := range topics {
		if err := c.checkPartition(topic, 0); err != nil {
			return err
		}
	}
	return nil
}

// AdvanceRetention deletes a partition's records before offset, as retention would.
// The offset must lie between the log start offset and the high watermark.
//
// Hits counts the offsets deleted. Undo does nothing, since the records are gone.
func (c *Cluster) AdvanceRetention(topic string, partition int32, offset int64) *Fault {
	c.reporter.Helper()
	c.must("AdvanceRetention", c.checkPartition(topic, partition))
	log := c.kfake.PartitionInfo(topic, partition)
	if offset < log.LogStartOffset || offset > log.HighWatermark {
		c.must("AdvanceRetention", fmt.Errorf("offset %d is outside partition %d of %q, which runs from %d to %d",
			offset, partition, topic, log.LogStartOffset, log.HighWatermark))
	}
	c.must("AdvanceRetention", c.kfake.DeleteRecords(topic, partition, offset))
	return c.newFault(func() int { return int(offset - log.LogStartOffset) }, func() error { return nil })
}

package main

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// recordCost is how long a member works on one record.
	recordCost = 100 * time.Millisecond
	// pollRecords keeps a poll to about 1 s of work, since a rebalance waits until a poll's records are processed.
	pollRecords = int(time.Second / recordCost)
	// fetchBytes keeps a partition's fetch to about 4 s of work, since a partition that has
	// just moved waits behind what its new member has already fetched.
	fetchBytes = 800
)

// memberOpts make it safe to move partitions under load.
func memberOpts(group, topic string, balancers ...kgo.GroupBalancer) []kgo.Opt {
	return []kgo.Opt{
		kgo.ConsumerGroup(group),
		kgo.ConsumeTopics(topic),
		kgo.Balancers(balancers...),
		kgo.BlockRebalanceOnPoll(),
		kgo.AutoCommitMarks(),
		kgo.FetchMaxPartitionBytes(fetchBytes),
	}
}

// consume finishes and marks all that it has polled before it lets a partition go.
func consume(ctx context.Context, cl *kgo.Client, process func(*kgo.Record)) {
	for ctx.Err() == nil {
		for record := range cl.PollRecords(ctx, pollRecords).RecordsAll() {
			process(record)
			cl.MarkCommitRecords(record)
		}
		cl.AllowRebalance()
	}
}

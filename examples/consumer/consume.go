package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/assign"
	"example.com/kmon/kmon"
)

// maxPollRecords bounds how long a rebalance or a shutdown waits for this member.
// Handling that many must take well under kgo.RebalanceTimeout, 60 s by default.
const maxPollRecords = 100

// A handler processes one record. If it returns an error the service stops, and the
// record is read again after a restart.
type handler func(*kgo.Record) error

// consume handles records until ctx ends, then commits them and leaves the group.
func consume(ctx context.Context, cfg config, monitor *kmon.Monitor, handle handler) error {
	client, err := monitor.NewClient(
		kgo.SeedBrokers(cfg.brokers...),
		kgo.ClientID("order-consumer"),
		kgo.ConsumerGroup(cfg.group),
		kgo.ConsumeTopics(cfg.topic),
		// List the balancer that the group uses today second. A running group refuses
		// a member that has no balancer in common with the others.
		kgo.Balancers(assign.Fair(), kgo.CooperativeStickyBalancer()),
		// No partition is revoked while its polled records are being handled.
		kgo.BlockRebalanceOnPoll(),
		// Only what has been handled is committed.
		kgo.AutoCommitMarks(),
	)
	if err != nil {
		return err
	}
	defer client.CloseAllowingRebalance()

	for err == nil && ctx.Err() == nil {
		err = poll(ctx, client, handle)
	}
	// Leaving the group also commits, but it would not report a failure.
	if failure := withShutdownTimeout(client.CommitMarkedOffsets); failure != nil {
		return errors.Join(err, fmt.Errorf("committing: %w", failure))
	}
	return err
}

func poll(ctx context.Context, client *kgo.Client, handle handler) error {
	fetches := client.PollRecords(ctx, maxPollRecords)
	defer client.AllowRebalance()

	// franz-go carries on after these, and other partitions may have records.
	fetches.EachError(func(topic string, partition int32, err error) {
		if !errors.Is(err, context.Canceled) {
			slog.Warn("a fetch failed", "topic", topic, "partition", partition, "error", err)
		}
	})
	for record := range fetches.RecordsAll() {
		if err := handle(record); err != nil {
			return fmt.Errorf("handling offset %d of %s partition %d: %w", record.Offset, record.Topic, record.Partition, err)
		}
		client.MarkCommitRecords(record)
	}
	return nil
}

// logOrder stands for the service's real work.
func logOrder(order *kgo.Record) error {
	slog.Info("order", "key", string(order.Key), "partition", order.Partition, "offset", order.Offset)
	return nil
}

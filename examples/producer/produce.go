package main

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/kmon"
)

// produce writes orders until ctx ends, and then waits for those still buffered.
func produce(ctx context.Context, cfg config, monitor *kmon.Monitor) error {
	client, err := monitor.NewClient(
		kgo.SeedBrokers(cfg.brokers...),
		kgo.ClientID("order-producer"),
		kgo.DefaultProduceTopic(cfg.topic),
	)
	if err != nil {
		return err
	}
	defer client.Close()

	// A record fails when its context ends, but buffered orders must still be sent during the shutdown.
	delivery := context.WithoutCancel(ctx)
	pace := time.NewTicker(cfg.interval)
	defer pace.Stop()
	for id := 1; ; id++ {
		select {
		case <-ctx.Done():
			return flush(client)
		case <-pace.C:
			// With a full buffer TryProduce fails the record. Produce would wait
			// for room, and hold up the shutdown.
			client.TryProduce(delivery, newOrder(id), logFailure)
		}
	}
}

func flush(client *kgo.Client) error {
	if err := withShutdownTimeout(client.Flush); err != nil {
		return fmt.Errorf("%d orders are unacknowledged: %w", client.BufferedProduceRecords(), err)
	}
	return nil
}

func newOrder(id int) *kgo.Record {
	return &kgo.Record{Key: fmt.Append(nil, id), Value: fmt.Appendf(nil, `{"order":%d}`, id)}
}

// logFailure must be quick: one goroutine runs all of a client's promises.
func logFailure(order *kgo.Record, err error) {
	if err != nil {
		slog.Error("an order was not written", "key", string(order.Key), "error", err)
	}
}

package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/plugin/kotel"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"example.com/kmon/kmon"
)

const group = "billing"

// invoiceOrders writes an invoice for each order, at least once, until ctx ends.
func invoiceOrders(ctx context.Context, brokers []string, monitor *kmon.Monitor, tracers trace.TracerProvider) error {
	// kotel traces the records, and kmon the rebalances.
	tracer := kotel.NewTracer(
		kotel.TracerProvider(tracers),
		kotel.TracerPropagator(propagation.TraceContext{}),
		kotel.ConsumerGroup(group),
	)
	client, err := monitor.NewClient(
		kgo.SeedBrokers(brokers...),
		kgo.ClientID("biller"),
		kgo.ConsumerGroup(group),
		kgo.ConsumeTopics("orders"),
		kgo.DefaultProduceTopic("invoices"),
		// Only orders that have their invoice are committed.
		kgo.AutoCommitMarks(),
		kgo.WithHooks(tracer),
	)
	if err != nil {
		return err
	}
	defer client.Close()

	for ctx.Err() == nil {
		fetches := client.PollFetches(ctx)
		fetches.EachError(logFetchError)
		for order := range fetches.RecordsAll() {
			if err := writeInvoice(ctx, client, tracer, order); err != nil {
				if ctx.Err() != nil {
					return nil
				}
				return fmt.Errorf("invoicing offset %d of partition %d: %w", order.Offset, order.Partition, err)
			}
			client.MarkCommitRecords(order)
		}
	}
	return nil
}

func writeInvoice(ctx context.Context, client *kgo.Client, tracer *kotel.Tracer, order *kgo.Record) error {
	traced, span := tracer.WithProcessSpan(order)
	defer span.End()
	// The record's context puts the invoice in its order's trace.
	return client.ProduceSync(ctx, &kgo.Record{Context: traced, Key: order.Key, Value: order.Value}).FirstErr()
}

// logFetchError only logs: franz-go carries on, and other partitions may have records.
func logFetchError(topic string, partition int32, err error) {
	if !errors.Is(err, context.Canceled) {
		slog.Warn("a fetch failed", "topic", topic, "partition", partition, "error", err)
	}
}

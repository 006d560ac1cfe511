// Pool is the consumer to copy when a topic has fewer partitions than the work needs
// goroutines. It handles each order at least once, and those of one key in order.
//
//	go run ./examples/pool -brokers localhost:9092 -topic orders -workers 100
//
// consume.go polls, pauses and commits, and partition.go runs the handlers. This file
// is the same service as in examples/consumer, which explains its metrics and routes.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/otel/exporters/stdout/stdoutmetric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"example.com/kmon/kmon"
)

const (
	// shutdownTimeout bounds each step of a shutdown after the last commit.
	shutdownTimeout = 10 * time.Second
	// maxWorkers catches a slip of the finger, since each partition's backlog grows with -workers.
	maxWorkers = 10_000
)

type config struct {
	brokers []string
	topic   string
	group   string
	listen  string
	workers int
}

func main() {
	cfg, err := parseFlags(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	listener, err := net.Listen("tcp", cfg.listen)
	if err == nil {
		err = run(ctx, cfg, listener, os.Stdout)
	}
	if err != nil {
		slog.Error("the consumer failed", "error", err)
		os.Exit(1)
	}
}

func parseFlags(args []string) (config, error) {
	var cfg config
	flags := flag.NewFlagSet("pool", flag.ExitOnError)
	brokers := flags.String("brokers", os.Getenv("KAFKA_BROKERS"), "seed brokers as `host:port,...` (default $KAFKA_BROKERS)")
	flags.StringVar(&cfg.topic, "topic", "orders", "the topic, which must exist")
	flags.StringVar(&cfg.group, "group", "billing", "the consumer group")
	flags.StringVar(&cfg.listen, "listen", "127.0.0.1:8081", "`address` of the probes and the report")
	flags.IntVar(&cfg.workers, "workers", 100, "how many handlers may run at once")
	_ = flags.Parse(args) // exits on an error

	cfg.brokers = strings.Fields(strings.ReplaceAll(*brokers, ",", " "))
	switch {
	case flags.NArg() > 0:
		return cfg, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case len(cfg.brokers) == 0:
		return cfg, errors.New("no brokers: give -brokers or set KAFKA_BROKERS")
	case cfg.workers < 1 || cfg.workers > maxWorkers:
		return cfg, fmt.Errorf("-workers must be from 1 to %d", maxWorkers)
	}
	return cfg, nil
}

// run serves until ctx ends. It shuts down in reverse: the client first, and the
// provider last, so that its final export has everything the client did.
func run(ctx context.Context, cfg config, listener net.Listener, metrics io.Writer) (err error) {
	defer listener.Close()

	// Put your own exporter here, such as OTLP or Prometheus.
	exporter, err := stdoutmetric.New(stdoutmetric.WithWriter(metrics))
	if err != nil {
		return err
	}
	provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewPeriodicReader(exporter)))
	defer func() { err = errors.Join(err, withShutdownTimeout(provider.Shutdown)) }()

	monitor, err := kmon.New(kmon.WithMeterProvider(provider))
	if err != nil {
		return err
	}
	defer monitor.Close()

	mux := http.NewServeMux()
	mux.Handle("/livez", monitor.LiveHandler())
	mux.Handle("/readyz", monitor.ReadyHandler())
	mux.Handle("/kafka/", http.StripPrefix("/kafka", monitor.Handler()))
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 5 * time.Second}
	defer func() { err = errors.Join(err, withShutdownTimeout(server.Shutdown)) }()
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			slog.Error("the probes and the report are no longer served", "error", err)
		}
	}()
	slog.Info("started", "report", "http://"+listener.Addr().String()+"/kafka/report.json")

	return consume(ctx, cfg, monitor, saveOrder)
}

// saveOrder stands for the service's real work, such as a call to a database.
func saveOrder(ctx context.Context, order *kgo.Record) error {
	if !sleep(ctx, 100*time.Millisecond) {
		return ctx.Err()
	}
	slog.Info("saved an order", "partition", order.Partition, "offset", order.Offset)
	return nil
}

// withShutdownTimeout gives a step its own context, since the service's has ended.
func withShutdownTimeout(step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
	defer cancel()
	return step(ctx)
}

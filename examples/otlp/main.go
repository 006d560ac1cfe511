// Otlp is a small service to copy: it turns orders into invoices, and sends its
// metrics, spans and kmon's findings over OTLP/HTTP.
//
//	export OTEL_SERVICE_NAME=billing OTEL_EXPORTER_OTLP_ENDPOINT=http://localhost:4318
//	go run ./examples/otlp -brokers localhost:9092
//
// The topics orders and invoices must exist. docs/opentelemetry.md is the manual.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"example.com/kmon/kmon"
)

type config struct {
	brokers []string
	grace   time.Duration
}

func main() {
	cfg, err := parseFlags(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	if err := run(ctx, cfg); err != nil {
		slog.Error("the service failed", "error", err)
		os.Exit(1)
	}
}

func parseFlags(args []string) (config, error) {
	var cfg config
	flags := flag.NewFlagSet("otlp", flag.ExitOnError)
	brokers := flags.String("brokers", os.Getenv("KAFKA_BROKERS"), "seed brokers as `host:port,...` (default $KAFKA_BROKERS)")
	flags.DurationVar(&cfg.grace, "grace", 30*time.Second, "the grace period: how long a fault must last before kmon reports it")
	_ = flags.Parse(args) // exits on an error

	cfg.brokers = strings.Fields(strings.ReplaceAll(*brokers, ",", " "))
	switch {
	case flags.NArg() > 0:
		return cfg, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case len(cfg.brokers) == 0:
		return cfg, errors.New("no brokers: give -brokers or set KAFKA_BROKERS")
	}
	return cfg, nil
}

// run serves until ctx ends. It shuts down in reverse: the client first, and the
// providers last, so that their final exports have everything the client did.
func run(ctx context.Context, cfg config) (err error) {
	providers, err := newProviders(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, providers.shutdown()) }()

	monitor, err := kmon.New(
		kmon.WithMeterProvider(providers.meters),
		kmon.WithTracerProvider(providers.tracers),
		kmon.WithLogger(providers.logger()),
		kmon.WithGrace(cfg.grace),
	)
	if err != nil {
		return err
	}
	defer monitor.Close()

	return invoiceOrders(ctx, cfg.brokers, monitor, providers.tracers)
}

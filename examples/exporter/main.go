// Exporter monitors one Kafka cluster and all of its groups, for Prometheus. It only reads,
// unless -canary names a topic to write to.
//
//	go run ./examples/exporter -brokers localhost:9092
//	go run ./examples/exporter -command-config client.properties -listen :9308
//	go run ./examples/exporter -group-exclude '^console-' -max-time-lag 10m -max-time-lag billing=1m
//
// It serves kmon's metrics and kafka_exporter's at /metrics, the status page at /, and
// probes at /livez and /readyz. docs/exporter.md is the manual.
//
// It exits with 0 after SIGTERM or an interrupt, with 2 if a flag is wrong, and with 1 if it
// cannot listen. It never exits because of Kafka.
package main

import (
	"context"
	"errors"
	"flag"
	"io"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"syscall"

	"go.opentelemetry.io/otel"
)

const (
	exitFailed = 1
	exitUsage  = 2
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(run(ctx, os.Args[1:], os.Stderr))
}

// run serves until ctx ends, and returns the exit status.
func run(ctx context.Context, args []string, stderr io.Writer) int {
	cfg, err := parseFlags(args, stderr)
	if errors.Is(err, flag.ErrHelp) {
		return 0
	}
	if err != nil {
		return exitUsage
	}
	log := newLogger(stderr, cfg.connection.Redact)
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("a metric or a scrape failed", "error", err) }))
	if err := listenAndServe(ctx, cfg, log); err != nil {
		log.Error("the exporter failed", "error", err)
		return exitFailed
	}
	log.Info("stopped")
	return 0
}

func listenAndServe(ctx context.Context, cfg *config, log *slog.Logger) error {
	listener, err := net.Listen("tcp", cfg.listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	e, err := newExporter(cfg, log)
	if err != nil {
		return err
	}
	defer e.close()

	log.Info("serving", "metrics", "http://"+listener.Addr().String()+"/metrics")
	return serve(ctx, listener, e.handler(), log)
}

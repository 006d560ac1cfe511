// Producer is a small service to copy: it writes orders to Kafka, watched by kmon.
//
//	go run ./examples/producer -brokers localhost:9092 -topic orders
//
// Metrics go to standard output at the end and every minute, or every
// OTEL_METRIC_EXPORT_INTERVAL milliseconds. The report shows topics and hosts to
// whoever asks, so by default it is served on loopback only. A kubelet needs
// /livez and /readyz on the pod's address: give -listen :PORT, and drop the
// /kafka/ route unless the pod's network may see the report.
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

	"go.opentelemetry.io/otel/exporters/stdout/stdoutmetric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"example.com/kmon/kmon"
)

// shutdownTimeout bounds each step of a shutdown.
const shutdownTimeout = 10 * time.Second

type config struct {
	brokers  []string
	topic    string
	interval time.Duration
	listen   string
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
		slog.Error("the producer failed", "error", err)
		os.Exit(1)
	}
}

func parseFlags(args []string) (config, error) {
	var cfg config
	flags := flag.NewFlagSet("producer", flag.ExitOnError)
	brokers := flags.String("brokers", os.Getenv("KAFKA_BROKERS"), "seed brokers as `host:port,...` (default $KAFKA_BROKERS)")
	flags.StringVar(&cfg.topic, "topic", "orders", "the topic, which must exist")
	flags.DurationVar(&cfg.interval, "interval", 100*time.Millisecond, "time between orders")
	flags.StringVar(&cfg.listen, "listen", "127.0.0.1:8080", "`address` of the probes and the report")
	_ = flags.Parse(args) // exits on an error

	cfg.brokers = strings.Fields(strings.ReplaceAll(*brokers, ",", " "))
	switch {
	case flags.NArg() > 0:
		return cfg, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case len(cfg.brokers) == 0:
		return cfg, errors.New("no brokers: give -brokers or set KAFKA_BROKERS")
	case cfg.interval <= 0:
		return cfg, fmt.Errorf("-interval %v is not positive", cfg.interval)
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

	return produce(ctx, cfg, monitor)
}

// withShutdownTimeout gives a step its own context, since the service's has ended.
func withShutdownTimeout(step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
	defer cancel()
	return step(ctx)
}

package main

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"sync"

	"go.opentelemetry.io/otel/metric"

	"example.com/kmon/kmon"
	"example.com/kmon/kmon/canary"
	"example.com/kmon/kmon/cluster"
	"example.com/kmon/kmon/kmonprom"
	"example.com/kmon/lag"
)

// An exporter is the parts of kmon that look at a cluster from outside. None of them waits
// for Kafka to start, or gives up on it.
type exporter struct {
	prom    *kmonprom.Exporter
	monitor *kmon.Monitor
	view    *cluster.View
	// closers undo what has been started, and are in the order in which it was.
	closers []func()
}

func newExporter(cfg *config, log *slog.Logger) (*exporter, error) {
	e := &exporter{}
	if err := e.start(cfg, log); err != nil {
		e.close()
		return nil, err
	}
	return e, nil
}

func (e *exporter) start(cfg *config, log *slog.Logger) (err error) {
	e.prom, err = kmonprom.New()
	if err != nil {
		return err
	}
	provider := e.prom.MeterProvider()
	e.monitor, err = kmon.New(kmon.WithMeterProvider(provider), kmon.WithLogger(log))
	if err != nil {
		return err
	}

	e.view, err = cluster.New(cfg.clientOpts, append(cfg.viewOpts, cluster.WithMeterProvider(provider))...)
	if err != nil {
		return err
	}
	e.closers = append(e.closers, e.view.Close)
	e.monitor.Attach(e.view)

	watcher, err := lag.NewWatcher(cfg.clientOpts, append(cfg.watcherOpts, lag.WithMeterProvider(provider))...)
	if err != nil {
		return err
	}
	e.closers = append(e.closers, watcher.Close)
	e.monitor.AttachWatcher(watcher)

	if _, err := e.prom.AttachKafkaExporter(watcher, e.view); err != nil {
		return err
	}
	if err := e.exportReachability(); err != nil {
		return err
	}
	e.logFirstContact(log)
	return e.startCanary(cfg)
}

func (e *exporter) startCanary(cfg *config) error {
	if cfg.canaryTopic == "" {
		return nil
	}
	prober, err := canary.New(cfg.clientOpts, cfg.canaryTopic, append(cfg.canaryOpts, canary.WithMeterProvider(e.prom.MeterProvider()))...)
	if err != nil {
		return err
	}
	e.closers = append(e.closers, prober.Close)
	e.monitor.Attach(prober)
	return nil
}

// exportReachability adds the one series that says at once why the others are missing. Prometheus's
// own "up" cannot, because a scrape succeeds without Kafka.
func (e *exporter) exportReachability() error {
	_, err := e.prom.MeterProvider().Meter("example.com/kmon/examples/exporter").Int64ObservableGauge("kmon.exporter.kafka.up",
		metric.WithDescription("1 if the last request for the cluster's metadata succeeded, and otherwise 0."),
		metric.WithInt64Callback(func(_ context.Context, out metric.Int64Observer) error {
			var up int64
			if check := e.view.Snapshot().Checks.Metadata; check.Availability == cluster.Available && check.Cause == "" {
				up = 1
			}
			out.Observe(up)
			return nil
		}))
	return err
}

// logFirstContact tells whoever has just started the exporter of a wrong address or password. A
// finding comes only after the grace period, and has the error's name but not its text.
func (e *exporter) logFirstContact(log *slog.Logger) {
	ctx, cancel := context.WithCancel(context.Background())
	var sampling sync.WaitGroup
	sampling.Go(func() {
		err := e.view.Sample(ctx)
		switch {
		case ctx.Err() != nil:
		case err != nil:
			log.Warn("cannot reach Kafka, and will keep trying", "error", err)
		default:
			log.Info("reached Kafka", "cluster", e.view.ClusterName())
		}
	})
	e.closers = append(e.closers, sampling.Wait, cancel)
}

// handler has probes that pass whatever Kafka does. A pod that was not ready would drop out of
// the scrape just when its metrics are needed.
func (e *exporter) handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", e.prom.Handler())
	mux.Handle("GET /healthz", e.monitor.LiveHandler()) // kafka_exporter's name for it
	mux.Handle("/", e.monitor.Handler())
	return mux
}

// close closes the Monitor first, which would otherwise log each finding as cleared.
func (e *exporter) close() {
	if e.monitor != nil {
		e.monitor.Close()
	}
	for _, closer := range slices.Backward(e.closers) {
		closer()
	}
}

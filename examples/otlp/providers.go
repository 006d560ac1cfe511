package main

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"go.opentelemetry.io/contrib/bridges/otelslog"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlplog/otlploghttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdklog "go.opentelemetry.io/otel/sdk/log"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"example.com/kmon/kmon"
)

// shutdownTimeout bounds the final exports, together.
const shutdownTimeout = 10 * time.Second

type providers struct {
	meters  *sdkmetric.MeterProvider
	tracers *sdktrace.TracerProvider
	loggers *sdklog.LoggerProvider
}

// newProviders passes the exporters no option, so that the OTEL_* variables decide.
func newProviders(ctx context.Context) (*providers, error) {
	metrics, metricsErr := otlpmetrichttp.New(ctx)
	spans, spansErr := otlptracehttp.New(ctx)
	logs, logsErr := otlploghttp.New(ctx)
	// WithService gives the process a random service.instance.id, without which all replicas would
	// write to the same series. The variables come after it, so that they override it.
	process, processErr := resource.New(ctx, resource.WithService(), resource.WithFromEnv(), resource.WithTelemetrySDK())
	if err := errors.Join(metricsErr, spansErr, logsErr, processErr); err != nil {
		return nil, err
	}
	return &providers{
		meters: sdkmetric.NewMeterProvider(
			sdkmetric.WithResource(process),
			sdkmetric.WithReader(sdkmetric.NewPeriodicReader(metrics)),
			sdkmetric.WithView(views()...),
		),
		tracers: sdktrace.NewTracerProvider(sdktrace.WithResource(process), sdktrace.WithBatcher(spans)),
		loggers: sdklog.NewLoggerProvider(sdklog.WithResource(process), sdklog.WithProcessor(sdklog.NewBatchProcessor(logs))),
	}, nil
}

// views trade detail for fewer series. kmon needs none of them.
func views() []sdkmetric.View {
	return []sdkmetric.View{
		// Lag is exported as a sum, so dropping the partition attribute gives the topic's total.
		sdkmetric.NewView(
			sdkmetric.Instrument{Name: "kmon.consumer.lag"},
			sdkmetric.Stream{AttributeFilter: attribute.NewDenyKeysFilter("messaging.destination.partition.id")},
		),
		// Lead is a gauge. Without that attribute it would show one arbitrary partition, so it is dropped.
		sdkmetric.NewView(
			sdkmetric.Instrument{Name: "kmon.consumer.lead"},
			sdkmetric.Stream{Aggregation: sdkmetric.AggregationDrop{}},
		),
	}
}

// logger sends findings over OTLP. It also writes them to the default log, in case the collector is down too.
func (p *providers) logger() *slog.Logger {
	bridge := otelslog.NewHandler(kmon.ScopeName, otelslog.WithLoggerProvider(p.loggers))
	return slog.New(slog.NewMultiHandler(slog.Default().Handler(), bridge))
}

// shutdown has its own context, since the service's has ended.
func (p *providers) shutdown() error {
	ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
	defer cancel()
	return errors.Join(p.meters.Shutdown(ctx), p.tracers.Shutdown(ctx), p.loggers.Shutdown(ctx))
}

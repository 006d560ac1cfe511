package lag

import "go.opentelemetry.io/otel/metric"

type watcherConfig struct {
	provider metric.MeterProvider
}

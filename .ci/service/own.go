// Package service stands for a user's module in .ci/upgrade. This file holds what
// the service imports before it adds kmon.
package service

import (
	// The log exporter is unstable, so it stops compiling if OpenTelemetry is raised under it.
	_ "go.opentelemetry.io/otel/exporters/otlp/otlplog/otlploggrpc"

	_ "github.com/prometheus/client_golang/prometheus/promhttp"
	_ "go.opentelemetry.io/otel/sdk/metric"
)

package metrics

import (
	"fmt"

	"go.opentelemetry.io/otel"
)

// Contain, deferred, stops a panic from reaching kmon's host and reports it to
// OpenTelemetry's error handler.
func Contain(doing string) {
	if r := recover(); r != nil {
		otel.Handle(fmt.Errorf("kmon: panic while %s: %v", doing, r))
	}
}

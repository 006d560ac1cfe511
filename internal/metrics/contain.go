package metrics

import (
	"fmt"

	"go.opentelemetry.io/otel"
)

// Contain is deferred to keep a panic from kmon's host. It reports it to
// OpenTelemetry's error handler.
func Contain(doing string) {
	if r := recover(); r != nil {
		otel.Handle(fmt.Errorf("kmon: panic while %s: %v", doing, r))
	}
}

// Package task runs kmon's background work: loops that end with a context, and
// recovery from panics, which must never reach the application.
package task

import (
	"context"
	"fmt"
	"time"

	"go.opentelemetry.io/otel"
)

// Recover stops a panic and reports it to OpenTelemetry's error handler. It must
// be deferred directly. doing completes the sentence "panic while ...".
func Recover(doing string) {
	if r := recover(); r != nil {
		otel.Handle(fmt.Errorf("kmon: panic while %s: %v", doing, r))
	}
}

// Run calls work, and recovers from a panic in it as [Recover] does.
func Run(doing string, work func()) {
	defer Recover(doing)
	work()
}

// Every calls work at the end of each period until ctx ends. Calls never
// overlap, and the periods that a slow call covers are skipped.
func Every(ctx context.Context, period time.Duration, work func()) {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for waitFor(ctx, ticker.C) {
		work()
	}
}

// NowAndEvery is like [Every], but it also calls work at the start.
func NowAndEvery(ctx context.Context, period time.Duration, work func()) {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for ctx.Err() == nil {
		work()
		waitFor(ctx, ticker.C)
	}
}

// Sleep waits for d, and reports whether that time passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	return waitFor(ctx, timer.C)
}

func waitFor(ctx context.Context, due <-chan time.Time) bool {
	select {
	case <-ctx.Done():
		return false
	case <-due:
		return true
	}
}

package hooks

import (
	"context"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"example.com/kmon/hooks/internal/membership"
	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/task"
)

// maxQueuedSpans bounds the rebalances that wait for their spans. Further ones get none.
const maxQueuedSpans = 256

// spans turns finished rebalances into spans, on a goroutine of its own, since a
// span processor may block. A nil *spans does nothing.
type spans struct {
	tracer trace.Tracer
	queue  chan tracedRebalance
	stop   chan struct{} // closed to end the goroutine
	ended  chan struct{} // closed once it has ended
}

type tracedRebalance struct {
	membership.Rebalance
	client string
	group  string
	moved  membership.Moves
}

func newSpans(provider trace.TracerProvider) *spans {
	if provider == nil {
		return nil
	}
	s := &spans{
		tracer: provider.Tracer(metrics.ScopeName, trace.WithInstrumentationVersion(metrics.Version), trace.WithSchemaURL(metrics.SchemaURL)),
		queue:  make(chan tracedRebalance, maxQueuedSpans),
		stop:   make(chan struct{}),
		ended:  make(chan struct{}),
	}
	go s.run()
	return s
}

func (s *spans) add(r tracedRebalance) {
	if s == nil {
		return
	}
	select {
	case s.queue <- r:
	default:
	}
}

func (s *spans) run() {
	defer close(s.ended)
	for {
		select {
		case r := <-s.queue:
			s.emit(r)
		case <-s.stop:
			for range len(s.queue) {
				s.emit(<-s.queue)
			}
			return
		}
	}
}

// close waits a second at most for the last spans.
func (s *spans) close() {
	if s == nil {
		return
	}
	close(s.stop)
	timeout := time.NewTimer(time.Second)
	defer timeout.Stop()
	select {
	case <-s.ended:
	case <-timeout.C:
	}
}

func (s *spans) emit(r tracedRebalance) {
	defer task.Recover("tracing a rebalance")
	attrs := []attribute.KeyValue{
		metrics.KeyClient.String(r.client), metrics.KeyGroup.String(r.group),
		metrics.KeySystem.String("kafka"), metrics.KeyTrigger.String(r.Trigger),
	}
	addChange := func(change string, listed []string, count int) {
		key := metrics.PartitionKeyPrefix + change
		attrs = append(attrs, attribute.StringSlice(key, slices.Sorted(slices.Values(listed))), attribute.Int(key+".count", count))
	}
	addChange(changeGained, r.moved.Gained, r.Gained)
	addChange(changeRevoked, r.moved.Revoked, r.Revoked)
	addChange(changeLost, r.moved.Lost, r.Lost)

	ctx, span := s.tracer.Start(context.Background(), "rebalance", trace.WithTimestamp(r.Start), trace.WithAttributes(attrs...))
	if r.Trigger == membership.TriggerError {
		span.SetStatus(codes.Error, "the member's session failed")
	}
	for _, p := range r.Phases {
		_, phase := s.tracer.Start(ctx, p.Name, trace.WithTimestamp(p.Start))
		phase.End(trace.WithTimestamp(p.End))
	}
	span.End(trace.WithTimestamp(r.End))
}

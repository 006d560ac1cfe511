package hooks

import (
	"context"
	"slices"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/task"
	"example.com/kmon/internal/text"
)

const (
	maxQueuedSpans      = 256 // further rebalances get none
	maxListedPartitions = 200
)

// spans turns finished rebalances into spans, on a goroutine of its own, since a
// span processor may block. A nil *spans does nothing.
type spans struct {
	tracer      trace.Tracer
	queue       chan tracedRebalance
	stop, ended chan struct{}
}

type tracedRebalance struct {
	Rebalance
	client, group string
	moved         moves
}

// moves are the names of the partitions that an episode changed, by kind of change.
type moves map[string][]string

func newSpans(provider trace.TracerProvider) *spans {
	if provider == nil {
		return nil
	}
	s := &spans{
		tracer: provider.Tracer(metrics.ScopeName, trace.WithInstrumentationVersion(metrics.Version), trace.WithSchemaURL(metrics.SchemaURL)),
		queue:  make(chan tracedRebalance, maxQueuedSpans),
		stop:   make(chan struct{}), ended: make(chan struct{}),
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
	patience := time.NewTimer(time.Second)
	defer patience.Stop()
	select {
	case <-s.ended:
	case <-patience.C:
	}
}

func (s *spans) emit(r tracedRebalance) {
	defer task.Recover("tracing a rebalance")
	attrs := []attribute.KeyValue{
		metrics.KeyClient.String(r.client), metrics.KeyGroup.String(r.group),
		metrics.KeySystem.String("kafka"), metrics.KeyTrigger.String(r.Trigger),
	}
	for change, n := range map[string]int{changeGained: r.Gained, changeRevoked: r.Revoked, changeLost: r.Lost} {
		key := metrics.PartitionKeyPrefix + change
		attrs = append(attrs, attribute.StringSlice(key, slices.Sorted(slices.Values(r.moved[change]))), attribute.Int(key+".count", n))
	}
	ctx, span := s.tracer.Start(context.Background(), "rebalance", trace.WithTimestamp(r.Start), trace.WithAttributes(attrs...))
	if r.Trigger == triggerError {
		span.SetStatus(codes.Error, "the member's session failed")
	}
	for _, p := range r.Phases {
		_, phase := s.tracer.Start(ctx, p.Name, trace.WithTimestamp(p.Start))
		phase.End(trace.WithTimestamp(p.End))
	}
	span.End(trace.WithTimestamp(r.End))
}

// note lists the partitions of a that are not in b.
func (m *member) note(change string, a, b assignment) {
	e := &m.episodes
	if m.c.tracker.spans == nil || !e.inProgress() {
		return
	}
	for ref, partitions := range a {
		name := text.Clean(ref.name)
		if t := m.c.topics.lookup(ref.name, ref.id); t != nil {
			name = t.name
		}
		for _, p := range partitions {
			if len(e.moved[change]) < maxListedPartitions && !b.has(ref, p) {
				e.moved[change] = append(e.moved[change], name+"-"+strconv.Itoa(int(p)))
			}
		}
	}
}

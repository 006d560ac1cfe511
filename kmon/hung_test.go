//go:build synctests

package kmon_test

import (
	"context"
	"log/slog"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/kmontest"
)

type hungExporter struct{ gate *workload.Gate }

func (hungExporter) Temporality(k sdkmetric.InstrumentKind) metricdata.Temporality {
	return sdkmetric.DefaultTemporalitySelector(k)
}

func (hungExporter) Aggregation(k sdkmetric.InstrumentKind) sdkmetric.Aggregation {
	return sdkmetric.DefaultAggregationSelector(k)
}

func (e hungExporter) Export(context.Context, *metricdata.ResourceMetrics) error {
	e.gate.Pass()
	return nil
}

func (hungExporter) ForceFlush(context.Context) error { return nil }
func (hungExporter) Shutdown(context.Context) error   { return nil }

type hungSpanProcessor struct {
	*tracetest.SpanRecorder
	gate *workload.Gate
}

func (p hungSpanProcessor) OnEnd(sdktrace.ReadOnlySpan) { p.gate.Pass() }

type hungWriter struct{ gate *workload.Gate }

func (w hungWriter) Write(p []byte) (int, error) {
	w.gate.Pass()
	return len(p), nil
}

func TestWhatHangsDownstreamStallsNoClient(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		k := kmontest.New(t, kmontest.WithTopic("orders", 2))
		gates := map[string]*workload.Gate{}
		hang := func(name string) *workload.Gate {
			gates[name] = workload.NewGate(t)
			gates[name].Shut()
			return gates[name]
		}
		meters := sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewPeriodicReader(hungExporter{hang("exporter")})))
		t.Cleanup(func() { require.NoError(t, meters.Shutdown(context.WithoutCancel(t.Context()))) })
		mon, err := kmon.New(kmon.WithMeterProvider(meters),
			kmon.WithTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(hungSpanProcessor{tracetest.NewSpanRecorder(), hang("spans")}))),
			kmon.WithLogger(slog.New(slog.NewTextHandler(hungWriter{hang("logger")}, nil))))
		require.NoError(t, err)
		subscriber := hang("subscriber")
		mon.Subscribe(func(health.Change) { subscriber.Pass() })
		open := func(opts ...kgo.Opt) *kgo.Client {
			cl, err := mon.NewClient(append(k.ClientOptions(), opts...)...)
			require.NoError(t, err)
			t.Cleanup(cl.Close)
			return cl
		}
		member := []kgo.Opt{kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders")}
		sent, polled := workload.Produce(t, open(workload.Manual()), "orders", 2, time.Second), workload.Poll(t, open(member...))

		for range 3 {
			fault := k.FailPartition("orders", 0, kerr.NotEnoughReplicas)
			time.Sleep(time.Minute)
			require.NotEmpty(t, mon.Report().Findings)
			fault.Undo()
			visitor := open(member...)
			k.WaitSettled("billing", 2)
			visitor.Close()
			time.Sleep(2 * time.Minute)
			require.Empty(t, mon.Report().Findings)
			for name, gate := range gates {
				require.EqualValues(t, 1, gate.Held.Load(), "the %s hangs", name)
			}
		}
		assert.Equal(t, http.StatusOK, get(mon.Handler(), "/livez").Code)

		began := time.Now()
		mon.Close()
		assert.LessOrEqual(t, time.Since(began), 2*time.Second)
		sent.Stop()
		time.Sleep(5 * time.Second)
		assert.GreaterOrEqual(t, sent.Done.Load(), int64(2*9*60))
		assert.Equal(t, sent.Done.Load(), polled.Done.Load())
	})
}

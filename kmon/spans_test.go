//go:build synctests

package kmon_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon"
)

// A gatedRecorder stands for a span processor whose exporter can hang.
type gatedRecorder struct {
	*tracetest.SpanRecorder
	gate *workload.Gate
}

func (r gatedRecorder) OnEnd(span sdktrace.ReadOnlySpan) {
	r.gate.Pass()
	r.SpanRecorder.OnEnd(span)
}

func TestEachRebalanceIsASpan(t *testing.T) {
	for name, classic := range map[string]bool{"classic": true, "KIP-848": false} {
		t.Run(name, func(t *testing.T) {
			provider := sdktrace.NewTracerProvider()
			withFixture(t, func(t *testing.T, s *fixture) {
				recorder := gatedRecorder{tracetest.NewSpanRecorder(), workload.NewGate(t)}
				provider.RegisterSpanProcessor(recorder)
				wantPhases := []string{"revoke", "join", "sync", "revoke", "join", "sync"}
				if !classic {
					s.protocol = kgo.ServerSideBalancer()
					wantPhases = []string{"revoke"}
				}

				recorder.gate.Shut()
				s.member("a")
				time.Sleep(time.Minute)
				s.member("b")
				time.Sleep(time.Minute)
				require.Positive(t, recorder.gate.Held.Load())
				s.RequireMetric(metrics.PartitionsOwned.Name, 3, named("b")) // although the exporter hangs
				var given []string
				for _, p := range s.Monitor.Report().Clients[1].Member.Owned[orders] {
					given = append(given, fmt.Sprint("orders-", p))
				}
				recorder.gate.Open()
				fault := s.FailHeartbeats(billing, kerr.UnknownMemberID)
				time.Sleep(7 * time.Second)
				require.Positive(t, fault.Hits())
				fault.Undo()
				time.Sleep(time.Minute)

				var episodes []sdktrace.ReadOnlySpan
				for _, span := range recorder.Ended() {
					if slices.Contains(span.Attributes(), named("a")) {
						episodes = append(episodes, span)
					}
				}
				require.Len(t, episodes, int(s.Metric(metrics.RebalanceDuration.Name, named("a"))))
				require.GreaterOrEqual(t, len(episodes), 3)
				assert.Contains(t, episodes[0].Attributes(), attribute.Int("kmon.partition.gained.count", 6))
				assert.Contains(t, episodes[1].Attributes(), attribute.StringSlice("kmon.partition.revoked", given))
				assert.Contains(t, episodes[2].Attributes(), attribute.Int("kmon.partition.lost.count", 3))
				assert.Equal(t, codes.Error, episodes[2].Status().Code)

				var phases []string
				for _, span := range recorder.Ended() {
					if span.Parent().SpanID() == episodes[1].SpanContext().SpanID() {
						phases = append(phases, span.Name())
						assert.WithinRange(t, span.StartTime(), episodes[1].StartTime(), episodes[1].EndTime())
					}
				}
				assert.Equal(t, wantPhases, phases)
			}, kmon.WithTracerProvider(provider))
		})
	}
}

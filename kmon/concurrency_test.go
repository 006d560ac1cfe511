package kmon_test

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/kmontest"
)

// This is for the race detector, and runs in real time so that goroutines really overlap.
func TestEverythingAtOnce(t *testing.T) {
	k := kmontest.New(t, kmontest.WithTopic("orders", 6),
		kmontest.WithMonitorOptions(kmon.WithGrace(100*time.Millisecond), kmon.WithLogger(slog.New(slog.DiscardHandler))))
	member := []kgo.Opt{kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"), kgo.HeartbeatInterval(100 * time.Millisecond)}
	load := workload.Produce(t, k.NewClient(workload.Manual()), "orders", 6, 5*time.Millisecond)
	workload.Poll(t, k.NewClient(member...))
	k.NewClient(kgo.ConsumeTopics("orders")) // never polls, so that side clients run

	var visits atomic.Int64
	workload.Repeat(t, 0, func(ctx context.Context, _ *workload.Loop) {
		cl, err := k.Monitor.NewClient(append(k.ClientOptions(), member...)...)
		if err != nil {
			if !errors.Is(err, kmon.ErrClosed) {
				t.Error(err)
			}
			<-ctx.Done()
			return
		}
		defer cl.Close()
		if cl.PollFetches(ctx).NumRecords() > 0 {
			visits.Add(1)
		}
	})
	handler := k.Monitor.Handler()
	for _, use := range []func(){
		func() { assert.NoError(t, k.Reader.Collect(context.Background(), new(metricdata.ResourceMetrics))) },
		func() { k.Monitor.Report() },
		func() { get(handler, "/"); get(handler, "/livez") },
		func() { k.Monitor.Subscribe(func(health.Change) { k.Monitor.Report() })() },
		func() {
			k.Monitor.Attach(health.SourceFunc(func() []health.Finding { return []health.Finding{{Code: "x"}} }))()
		},
	} {
		workload.Repeat(t, 5*time.Millisecond, func(context.Context, *workload.Loop) { use() })
	}

	require.Eventually(t, func() bool { return visits.Load() >= 3 }, 2*time.Minute, 10*time.Millisecond)
	k.Monitor.Close()
	sent := load.Done.Load()
	require.Eventually(t, func() bool { return load.Done.Load() > sent+100 }, time.Minute, 10*time.Millisecond, "clients go on")
	assert.Empty(t, k.Monitor.Report().Clients)
}

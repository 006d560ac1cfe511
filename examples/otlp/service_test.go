package main

import (
	"context"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/kmon/kmontest"
)

const partitions = 3

// A service is the example, running between a fake cluster and a receiver.
type service struct {
	*kmontest.Kit
	*receiver
	t        *testing.T
	customer *kgo.Client
	// stop returns after the final exports.
	stop func()
}

// start runs the example with a short grace period. Each of env is NAME=VALUE.
func start(t *testing.T, env ...string) *service {
	s := &service{receiver: newReceiver(t), t: t}
	// Before the Kit's provider: the SDK reads the service's name only once.
	setOTelEnv(t, append(env,
		"OTEL_EXPORTER_OTLP_ENDPOINT="+s.url, "OTEL_SERVICE_NAME="+serviceName,
		"OTEL_METRIC_EXPORT_INTERVAL=50", "OTEL_BSP_SCHEDULE_DELAY=50", "OTEL_BLRP_SCHEDULE_DELAY=50",
	))
	s.Kit = kmontest.New(t, kmontest.WithTopic("orders", partitions), kmontest.WithTopic("invoices", 1))
	// Not idempotent, so that a test can deny the service alone its producer ID.
	s.customer = s.NewClient(kgo.DisableIdempotentWrite(),
		kgo.DefaultProduceTopic("orders"), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	cfg, err := parseFlags([]string{"-brokers", strings.Join(s.SeedBrokers(), ","), "-grace", "500ms"})
	require.NoError(t, err)

	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- run(ctx, cfg) }()
	s.stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(t, <-ended)
	})
	t.Cleanup(s.stop)
	s.WaitSettled(group, 1)
	return s
}

// setOTelEnv first clears the developer's variables, which could send the test's telemetry elsewhere.
func setOTelEnv(t *testing.T, env []string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

// order places n orders, one partition after another.
func (s *service) order(n int) {
	for i := range n {
		require.NoError(s.t, s.customer.ProduceSync(s.t.Context(), &kgo.Record{Partition: int32(i % partitions)}).FirstErr())
	}
}

func (s *service) await(what string, condition func() bool) {
	s.t.Helper()
	require.Eventually(s.t, condition, time.Minute, 10*time.Millisecond, what)
}

func (s *service) awaitTotal(name string, want int64) {
	s.t.Helper()
	require.EventuallyWithT(s.t, func(t *assert.CollectT) {
		assert.Equal(t, want, s.total(name), name)
	}, time.Minute, 10*time.Millisecond)
}

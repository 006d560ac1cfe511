//go:build synctests

package canary_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/otel/attribute"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/kmon/canary"
	"example.com/kmon/kmon/kmontest"
)

const (
	topic    = "canary"
	interval = 5 * time.Second
	grace    = 30 * time.Second
)

// A fixture is a cluster of three brokers, of which broker p leads partition p.
type fixture struct {
	*kmontest.Kit
	t      *testing.T
	canary *canary.Canary
}

// withCanary runs a test in virtual time, once a canary has passed each stage twice.
func withCanary(t *testing.T, test func(t *testing.T, s *fixture)) {
	kmontest.Virtual(t, func(t *testing.T) {
		s := newFixture(t, kmontest.WithTopic(topic, 3))
		s.start()
		require.NoError(t, s.canary.Wait(t.Context(), 2))
		test(t, s)
	})
}

func newFixture(t *testing.T, opts ...kmontest.Option) *fixture {
	return &fixture{Kit: kmontest.New(t, append(opts, kmontest.WithWaitTimeout(6*time.Minute))...), t: t}
}

func (s *fixture) start(opts ...canary.Option) {
	s.canary = s.newCanary(append(opts, canary.WithMeterProvider(s.Provider))...)
	s.Monitor.Attach(s.canary)
}

func (s *fixture) newCanary(opts ...canary.Option) *canary.Canary {
	c, err := canary.New(s.ClientOptions(), topic, opts...)
	require.NoError(s.t, err)
	s.t.Cleanup(c.Close)
	return c
}

// client is not monitored, so that the only findings are the canary's.
func (s *fixture) client(opts ...kgo.Opt) *kgo.Client {
	cl, err := kgo.NewClient(append(append(s.ClientOptions(), kgo.RecordPartitioner(kgo.ManualPartitioner())), opts...)...)
	require.NoError(s.t, err)
	s.t.Cleanup(cl.Close)
	return cl
}

func (s *fixture) admin() *kadm.Client { return kadm.NewClient(s.client()) }

func (s *fixture) broker(id int) canary.Broker { return s.canary.Snapshot().Brokers[id] }

// timed returns how many probes of a stage have succeeded.
func (s *fixture) timed(broker int, stage string) float64 {
	return s.Metric(metrics.CanaryDuration.Name, onBroker(broker), metrics.KeyStage.String(stage))
}

func onBroker(id int) attribute.KeyValue { return metrics.KeyBroker.Int(id) }

type anomalies struct{ lost, repeated, outOfOrder int64 }

func anomaliesOf(c *canary.Canary) (h anomalies) {
	for _, b := range c.Snapshot().Brokers {
		h = anomalies{h.lost + b.Lost, h.repeated + b.Repeated, h.outOfOrder + b.OutOfOrder}
	}
	return h
}

// requireHealthy requires records to keep coming back, with no finding and no anomaly.
func (s *fixture) requireHealthy() {
	s.t.Helper()
	s.RequireQuiet(3 * interval)
	readBack := func() float64 { return s.Metric(metrics.CanaryDuration.Name, metrics.KeyStage.String("end_to_end")) }
	before, partitions := readBack(), 0
	s.RequireQuiet(8 * interval)
	for _, b := range s.canary.Snapshot().Brokers {
		partitions += len(b.Partitions)
		assert.Empty(s.t, b.Failure)
	}
	require.Positive(s.t, partitions)
	assert.InDelta(s.t, 8*partitions, readBack()-before, float64(partitions))
	assert.Zero(s.t, anomaliesOf(s.canary))
}

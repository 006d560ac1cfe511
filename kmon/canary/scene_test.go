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

// A scene is a cluster of three brokers, of which broker p leads partition p.
type scene struct {
	*kmontest.Kit
	t      *testing.T
	canary *canary.Canary
}

// inScene runs a test in virtual time, once a canary has had two rounds.
func inScene(t *testing.T, test func(t *testing.T, s *scene)) {
	kmontest.Virtual(t, func(t *testing.T) {
		s := newScene(t, kmontest.WithTopic(topic, 3))
		s.start()
		require.NoError(t, s.canary.Wait(t.Context(), 2))
		test(t, s)
	})
}

func newScene(t *testing.T, opts ...kmontest.Option) *scene {
	return &scene{Kit: kmontest.New(t, append(opts, kmontest.WithWaitTimeout(6*time.Minute))...), t: t}
}

func (s *scene) start(opts ...canary.Option) {
	s.canary = s.newCanary(append(opts, canary.WithMeterProvider(s.Provider))...)
	s.Monitor.Attach(s.canary)
}

func (s *scene) newCanary(opts ...canary.Option) *canary.Canary {
	c, err := canary.New(s.ClientOptions(), topic, opts...)
	require.NoError(s.t, err)
	s.t.Cleanup(c.Close)
	return c
}

// client is not monitored, so that the only findings are the canary's.
func (s *scene) client(opts ...kgo.Opt) *kgo.Client {
	cl, err := kgo.NewClient(append(append(s.ClientOptions(), kgo.RecordPartitioner(kgo.ManualPartitioner())), opts...)...)
	require.NoError(s.t, err)
	s.t.Cleanup(cl.Close)
	return cl
}

func (s *scene) admin() *kadm.Client { return kadm.NewClient(s.client()) }

func (s *scene) broker(id int) canary.Broker { return s.canary.Snapshot().Brokers[id] }

// timed returns how many probes of a stage have succeeded.
func (s *scene) timed(broker int, stage string) float64 {
	return s.Metric(metrics.CanaryDuration.Name, onBroker(broker), metrics.KeyStage.String(stage))
}

func onBroker(id int) attribute.KeyValue { return metrics.KeyBroker.Int(id) }

type harm struct{ lost, repeated, outOfOrder int64 }

func harmOf(c *canary.Canary) (h harm) {
	for _, b := range c.Snapshot().Brokers {
		h = harm{h.lost + b.Lost, h.repeated + b.Repeated, h.outOfOrder + b.OutOfOrder}
	}
	return h
}

// requireSound shows that records go on coming back, with no alarm and no harm.
func (s *scene) requireSound() {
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
	assert.Zero(s.t, harmOf(s.canary))
}

//go:build synctests

package kmon_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/canary"
	"example.com/kmon/kmon/cluster"
	"example.com/kmon/kmon/health"
)

// attachClusterAndCanary gives the canary a topic of its own.
func (s *fixture) attachClusterAndCanary() {
	view, err := cluster.New(s.ClientOptions(), cluster.WithMeterProvider(s.Provider))
	require.NoError(s.t, err)
	s.t.Cleanup(view.Close)
	s.Monitor.Attach(view)

	probe, err := canary.New(s.ClientOptions(), "canary", canary.WithMeterProvider(s.Provider), canary.WithTopicCreation())
	require.NoError(s.t, err)
	s.t.Cleanup(probe.Close)
	s.Monitor.Attach(probe)
}

func TestAClusterViewAndACanaryJoinTheReport(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		s.attachClusterAndCanary()
		s.RequireQuiet(2 * time.Minute)
		report := s.Monitor.Report()
		require.Len(t, report.Clusters, 1)
		require.Len(t, report.Canaries, 1)
		assert.Len(t, report.Clusters[0].Brokers, 3)
		s.RequireMetric(metrics.FindingActive.Name, 0, metrics.KeyCode.String(string(health.BrokerDown)))

		fault := s.RefuseDials(1)
		assert.Equal(t, new(int32(1)), s.WaitFinding(health.BrokerDown).Broker)
		assert.Equal(t, new(int32(1)), s.WaitFinding(health.CanaryFailing).Broker)
		s.requireLiveFor(6 * time.Minute)
		fault.Undo()
		s.WaitCleared(health.BrokerDown)
		s.WaitCleared(health.CanaryFailing)
	})
}

func TestAdviceOnTopicsNeedsAClusterView(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		require.NoError(t, s.Kfake().CreateTopic("strict", 1, map[string]string{"min.insync.replicas": "3"}))
		workload.Send(t, s.producer(), "strict", 0, 1)
		assert.Empty(t, s.advised())
		s.attachClusterAndCanary()
		time.Sleep(time.Minute)
		assert.Equal(t, []string{"high_min_isr"}, s.advised())
	})
}

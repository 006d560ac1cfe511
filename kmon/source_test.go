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

// A scriptedSource calls a function of the test's at the start of each method.
type scriptedSource struct{ inCodes, inFindings func() }

func (s scriptedSource) Codes() []health.Code {
	s.inCodes()
	return []health.Code{"disk_full", "disk_slow"}
}

func (s scriptedSource) Findings() []health.Finding {
	s.inFindings()
	return []health.Finding{{Code: "disk_full", Severity: health.Warning}}
}

func (s *fixture) timeAttach(source health.Source) time.Duration {
	start := time.Now()
	s.Monitor.Attach(source)
	return time.Since(start)
}

func (s *fixture) hasDeclaredCode() bool {
	return s.HasMetric(metrics.FindingActive.Name, metrics.KeyCode.String("disk_slow"))
}

func TestAttachHasAPromptSourcesAnswersAtOnce(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		pause := func() { time.Sleep(10 * time.Millisecond) }
		assert.Equal(t, 20*time.Millisecond, s.timeAttach(scriptedSource{pause, pause}))
		assert.Len(t, s.Monitor.Report().Findings, 1)
		assert.True(t, s.hasDeclaredCode())
	})
}

func TestAttachDoesNotWaitForHungFindings(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		gate := workload.NewGate(t)
		gate.Shut()
		assert.Equal(t, 250*time.Millisecond, s.timeAttach(scriptedSource{func() {}, gate.Pass}))
		s.requireLiveFor(time.Minute)
		assert.Empty(t, s.Monitor.Report().Findings)
		assert.True(t, s.hasDeclaredCode())
		assert.EqualValues(t, 1, gate.Held.Load(), "it is not asked again meanwhile")

		gate.Open()
		s.WaitFinding("disk_full")
	})
}

func TestAttachDoesNotWaitForHungCodes(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		gate := workload.NewGate(t)
		gate.Shut()
		assert.Equal(t, 250*time.Millisecond, s.timeAttach(scriptedSource{gate.Pass, func() {}}))
		assert.Len(t, s.Monitor.Report().Findings, 1)
		require.False(t, s.hasDeclaredCode())

		gate.Open()
		assert.True(t, s.hasDeclaredCode())
	})
}

func TestAttachContainsAPanicInCodes(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		assert.Zero(t, s.timeAttach(scriptedSource{func() { panic("staged") }, func() {}}))
		assert.Len(t, s.Monitor.Report().Findings, 1)
	})
}

func TestANilSourceIsNotAttached(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		for _, source := range []health.Source{nil, (*cluster.View)(nil), (*canary.Canary)(nil), health.SourceFunc(nil)} {
			defer s.Monitor.Attach(source)()
		}
		defer s.Monitor.AttachWatcher(nil)()
		report := s.Monitor.Report()
		assert.Empty(t, report.Clusters)
		assert.Empty(t, report.Canaries)
		assert.False(t, s.HasMetric(metrics.FindingActive.Name))
	})
}

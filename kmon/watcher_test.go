//go:build synctests

package kmon_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/health"
	"example.com/kmon/lag"
)

// attachWatcher attaches a watcher, and returns a member that the Monitor does not see.
func (s *fixture) attachWatcher() *kgo.Client {
	w, err := lag.NewWatcher(s.ClientOptions(), lag.WithMeterProvider(s.Provider), lag.WithGroups(billing))
	require.NoError(s.t, err)
	s.t.Cleanup(w.Close)
	s.Monitor.AttachWatcher(w)
	cl, err := kgo.NewClient(append(s.ClientOptions(), kgo.ConsumerGroup(billing), kgo.ConsumeTopics(orders), s.protocol)...)
	require.NoError(s.t, err)
	s.t.Cleanup(cl.Close)
	return cl
}

func TestFindingsAboutAWatchedGroup(t *testing.T) {
	for code, c := range map[health.Code]struct {
		stage    func(*fixture, *kgo.Client)
		severity health.Severity
		cause    string
	}{
		health.GroupStopped: {func(_ *fixture, cl *kgo.Client) { cl.Close() }, health.Critical, "no_members"},
		health.GroupStalled: {func(*fixture, *kgo.Client) {}, health.Critical, "not_committing"},
		health.GroupFallingBehind: {func(s *fixture, cl *kgo.Client) {
			workload.PollSlowly(s.t, cl, 5, time.Second)
		}, health.Warning, "too_slow"},
		health.GroupRewound: {func(s *fixture, cl *kgo.Client) {
			cl.Close()
			var start kadm.Offsets
			start.AddOffset(orders, 0, 1, -1)
			require.NoError(s.t, kadm.NewClient(s.producer()).CommitAllOffsets(s.t.Context(), billing, start))
		}, health.Warning, "commit_went_back"},
	} {
		t.Run(string(code), func(t *testing.T) {
			withBothProtocols(t, func(t *testing.T, s *fixture) {
				load := s.produceAtRate(1, 10)
				cl := s.attachWatcher()
				polls := workload.Poll(t, cl)
				s.RequireQuiet(10 * time.Minute)
				s.RequireMetric(metrics.FindingActive.Name, 0, metrics.KeyCode.String(string(code)))
				require.Len(t, s.Monitor.Report().Groups, 1)

				polls.Stop()
				c.stage(s, cl)
				want := health.Finding{Severity: c.severity, Cause: c.cause, Group: billing, Topic: orders, Partitions: []int32{0}}
				assertFinding(t, want, s.WaitFinding(code))
				s.requireOnly(code)
				s.requireLiveFor(10 * time.Minute)

				load.Stop()
				cl.Close()
				s.member("successor")
				s.requireClearsWithin(2 * time.Minute)
			})
		})
	}
}

func TestAGroupsFindingOutlastsAFailedSample(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		s.produceAtRate(1, 10)
		s.attachWatcher()
		s.WaitFinding(health.GroupStalled)
		fault := s.FailRequests(kmsg.OffsetFetch, kerr.GroupAuthorizationFailed)
		s.requireFindingLasts("", health.GroupStalled, 20*time.Second)
		require.Positive(t, fault.Hits())
		fault.Undo()
		s.requireFindingLasts("", health.GroupStalled, time.Minute)
	})
}

func TestAWatcherThatCannotSeeSaysSo(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		workload.Poll(t, s.attachWatcher())
		time.Sleep(time.Minute)
		fault := s.FailRequests(kmsg.DescribeGroups, kerr.GroupAuthorizationFailed)
		assertFinding(t, health.Finding{Severity: health.Info, Cause: "GROUP_AUTHORIZATION_FAILED", Group: billing}, s.WaitFinding(health.MonitorDegraded))
		require.Positive(t, fault.Hits())
		fault.Undo()
		s.WaitCleared(health.MonitorDegraded)
		assert.Empty(t, s.Monitor.Report().Findings)
	})
}

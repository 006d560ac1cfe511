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

// watch attaches a watcher, and returns a member that the Monitor does not see.
func (s *scene) watch() *kgo.Client {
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
		stage    func(*scene, *kgo.Client)
		severity health.Severity
		cause    string
	}{
		health.GroupStopped: {func(_ *scene, cl *kgo.Client) { cl.Close() }, health.Critical, "no_members"},
		health.GroupStalled: {func(*scene, *kgo.Client) {}, health.Critical, "not_committing"},
		health.GroupFallingBehind: {func(s *scene, cl *kgo.Client) {
			workload.PollSlowly(s.t, cl, 5, time.Second)
		}, health.Warning, "too_slow"},
		health.GroupRewound: {func(s *scene, cl *kgo.Client) {
			cl.Close()
			var start kadm.Offsets
			start.AddOffset(orders, 0, 1, -1)
			require.NoError(s.t, kadm.NewClient(s.producer()).CommitAllOffsets(s.t.Context(), billing, start))
		}, health.Warning, "commit_went_back"},
	} {
		t.Run(string(code), func(t *testing.T) {
			playBoth(t, func(t *testing.T, s *scene) {
				load := s.pour(1, 10)
				cl := s.watch()
				polls := workload.Poll(t, cl)
				s.RequireQuiet(10 * time.Minute)
				s.RequireMetric(metrics.FindingActive.Name, 0, metrics.KeyCode.String(string(code)))
				require.Len(t, s.Monitor.Report().Groups, 1)

				polls.Stop()
				c.stage(s, cl)
				want := health.Finding{Severity: c.severity, Cause: c.cause, Group: billing, Topic: orders, Partitions: []int32{0}}
				is(t, want, s.WaitFinding(code))
				s.only(code)
				s.staysLive(10 * time.Minute)

				load.Stop()
				cl.Close()
				s.member("successor")
				s.clears(2 * time.Minute)
			})
		})
	}
}

func TestAGroupsFindingOutlastsAFailedSample(t *testing.T) {
	play(t, func(t *testing.T, s *scene) {
		s.pour(1, 10)
		s.watch()
		s.WaitFinding(health.GroupStalled)
		fault := s.FailRequests(kmsg.OffsetFetch, kerr.GroupAuthorizationFailed)
		s.lasts("", health.GroupStalled, 20*time.Second)
		require.Positive(t, fault.Hits())
		fault.Undo()
		s.lasts("", health.GroupStalled, time.Minute)
	})
}

func TestAWatcherThatCannotSeeSaysSo(t *testing.T) {
	play(t, func(t *testing.T, s *scene) {
		workload.Poll(t, s.watch())
		time.Sleep(time.Minute)
		fault := s.FailRequests(kmsg.DescribeGroups, kerr.GroupAuthorizationFailed)
		is(t, health.Finding{Severity: health.Info, Cause: "GROUP_AUTHORIZATION_FAILED", Group: billing}, s.WaitFinding(health.MonitorDegraded))
		require.Positive(t, fault.Hits())
		fault.Undo()
		s.WaitCleared(health.MonitorDegraded)
		assert.Empty(t, s.Monitor.Report().Findings)
	})
}

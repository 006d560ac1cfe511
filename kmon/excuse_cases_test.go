//go:build synctests

package kmon_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/kmontest"
)

// These cases are errors that a healthy group also has, but not for ever.

func TestUnstableOffsetsAreTheCauseOfAnEarlierStall(t *testing.T) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		s.produceSlowly()
		fault := s.FailPartition(orders, 2, kerr.UnstableOffsetCommit, kmsg.OffsetFetch)
		s.member("a")
		f := s.requireFindingWithin("a", health.PartitionStalled, 2*time.Minute, 2*time.Minute+grace)
		require.Positive(t, fault.Hits())
		assert.Equal(t, "UNSTABLE_OFFSET_COMMIT", f.Cause)
	}, kmon.WithStuck(2*time.Minute))
}

func TestOffsetsThatStayUnstable(t *testing.T) {
	for name, stage := range map[string]func(*fixture) *kmontest.Fault{
		"one partition": func(s *fixture) *kmontest.Fault {
			return s.FailPartition(orders, 2, kerr.UnstableOffsetCommit, kmsg.OffsetFetch)
		},
		"the group": func(s *fixture) *kmontest.Fault { return s.FailRequests(kmsg.OffsetFetch, kerr.UnstableOffsetCommit) },
	} {
		t.Run(name, func(t *testing.T) {
			withBothProtocols(t, func(t *testing.T, s *fixture) {
				s.produceSlowly()
				fault := stage(s)
				polls := workload.Poll(t, s.idleMember("a"))
				s.RequireQuiet(4 * time.Minute)
				require.Positive(t, fault.Hits())
				require.Zero(t, polls.Done.Load())

				f := s.requireFindingWithin("a", health.FetchFailing, 0, time.Minute+maxDelay)
				assert.Equal(t, "UNSTABLE_OFFSET_COMMIT", f.Cause)
				assert.Equal(t, orders, f.Topic)
				s.requireFindingLasts("a", health.FetchFailing, stuck)
				s.requireOnly(health.FetchFailing)
				fault.Undo()
				s.requireClearsWithin(clearIn)
				assert.Positive(t, polls.Done.Load())
			})
		})
	}
}

func TestOffsetFetchErrorsThatEndEachSession(t *testing.T) {
	for _, err := range []*kerr.Error{kerr.GroupAuthorizationFailed, kerr.StaleMemberEpoch} {
		t.Run(err.Message, func(t *testing.T) {
			withBothProtocols(t, func(t *testing.T, s *fixture) {
				fault := s.FailRequests(kmsg.OffsetFetch, err)
				s.member("a")
				assert.Equal(t, err.Message, s.requireFindingAfterGrace("a", health.FetchFailing).Cause)
				require.Positive(t, fault.Hits())
				s.requireFindingLasts("a", health.FetchFailing, time.Minute)
				fault.Undo()
				time.Sleep(clearIn)
				assert.Zero(t, s.active("a", health.FetchFailing))
			})
		})
	}
}

func TestOffsetFetchesThatNeverKnowTheMember(t *testing.T) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		fault := s.FailRequests(kmsg.OffsetFetch, kerr.UnknownMemberID)
		s.member("a")
		assert.Equal(t, "UNKNOWN_MEMBER_ID", s.requireFindingWithin("a", health.JoinFailing, grace-time.Second, time.Minute).Cause)
		require.Positive(t, fault.Hits())
		s.requireFindingLasts("a", health.JoinFailing, stuck)
		fault.Undo()
		time.Sleep(time.Minute)
		assert.Zero(t, s.active("a", health.JoinFailing))
	})
}

func TestAPartitionWhoseOffsetIsRefusedOnce(t *testing.T) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		workload.Send(t, s.producer(), orders, 2, 10)
		fault := s.FailPartition(orders, 2, kerr.TopicAuthorizationFailed, kmsg.OffsetFetch)
		cl := s.idleMember("a")
		polls := workload.Poll(t, cl)
		f := s.requireFindingAfterGrace("a", health.FetchFailing)
		require.Equal(t, 1, fault.Hits())
		assert.Equal(t, "TOPIC_AUTHORIZATION_FAILED", f.Cause)
		assert.Equal(t, []int32{2}, f.Partitions)

		fault.Undo()
		s.requireFindingLasts("a", health.FetchFailing, stuck+time.Minute)
		require.Zero(t, polls.Done.Load(), "franz-go does not ask again")
		s.requireOnly(health.FetchFailing)

		cl.PurgeTopicsFromClient(orders)
		time.Sleep(10 * time.Second)
		cl.AddConsumeTopics(orders)
		s.requireClearsWithin(clearIn)
		assert.EqualValues(t, 10, polls.Done.Load())
	})
}

func TestCommitsThatAlwaysNameARebalance(t *testing.T) {
	for _, err := range []*kerr.Error{kerr.RebalanceInProgress, kerr.IllegalGeneration, kerr.UnknownMemberID, kerr.StaleMemberEpoch, kerr.FencedMemberEpoch} {
		t.Run(err.Message, func(t *testing.T) {
			withBothProtocols(t, func(t *testing.T, s *fixture) {
				s.produceSlowly()
				s.member("a")
				time.Sleep(20 * time.Second)
				fault := s.FailCommits(billing, err)
				assert.Equal(t, err.Message, s.requireFindingWithin("a", health.CommitFailing, stuck-maxDelay, stuck+maxDelay).Cause)
				require.Positive(t, fault.Hits())
				s.requireFindingLasts("a", health.CommitFailing, 2*time.Minute)
				fault.Undo()
				s.requireClearsWithin(clearIn)
			})
		})
	}
}

func TestAJoinThatAlwaysStartsAgain(t *testing.T) {
	for key, err := range map[kmsg.Key]*kerr.Error{kmsg.JoinGroup: kerr.MemberIDRequired, kmsg.SyncGroup: kerr.RebalanceInProgress} {
		t.Run(err.Message, func(t *testing.T) {
			withFixture(t, func(t *testing.T, s *fixture) {
				fault := s.FailRequests(key, err)
				s.member("a")
				assert.Equal(t, err.Message, s.requireFindingAfterGrace("a", health.JoinFailing).Cause)
				require.Positive(t, fault.Hits())
				s.requireFindingLasts("a", health.JoinFailing, time.Minute)
				fault.Undo()
				s.requireClearsWithin(clearIn)
			})
		})
	}
}

func TestAMemberThatGivesUpHeartbeatsInACallbackNeverLooksWell(t *testing.T) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		s.produceSlowly()
		gate := workload.NewGate(t)
		s.member("a", kgo.OnPartitionsRevoked(gate.Callback))
		time.Sleep(20 * time.Second)
		gate.Shut()
		s.member("b")
		time.Sleep(10 * time.Second)
		require.Positive(t, gate.Held.Load())
		fault := s.RefuseDials(s.Kfake().CoordinatorFor(billing))
		time.Sleep(70 * time.Second)
		require.Positive(t, fault.Hits())
		fault.Undo()

		for second := range 120 {
			time.Sleep(time.Second)
			_, failing := s.find("a", health.HeartbeatFailing)
			_, blocked := s.find("a", health.RebalanceBlocked)
			require.True(t, failing || blocked, "after %d s: %v", second, s.Monitor.Report().Findings)
		}
	})
}

func TestARefusedCommitThatIsNotTriedAgain(t *testing.T) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		workload.Send(t, s.producer(), orders, 0, 10)
		cl := s.member("a", kgo.DisableAutoCommit())
		time.Sleep(time.Minute)
		fault := s.FailCommits(billing, kerr.GroupAuthorizationFailed)
		require.ErrorIs(t, cl.CommitUncommittedOffsets(t.Context()), kerr.GroupAuthorizationFailed)
		fault.Undo()
		assert.Equal(t, "GROUP_AUTHORIZATION_FAILED", s.requireFindingWithin("a", health.CommitFailing, stuck-maxDelay, stuck).Cause)
		require.NoError(t, cl.CommitUncommittedOffsets(t.Context()))
		s.requireClearsWithin(maxDelay)
	})
}

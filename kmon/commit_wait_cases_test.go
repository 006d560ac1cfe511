//go:build synctests

package kmon_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/health"
)

// franz-go neither gives up partitions nor rejoins while a commit is under way. These
// cases check that the application is not blamed when it is Kafka that holds the commit up.

// requireNeverBlocked also returns the longest time that one of the member's rebalances had gone on.
func (s *fixture) requireNeverBlocked(client string, d time.Duration) (longestRebalance time.Duration) {
	s.t.Helper()
	for start := time.Now(); time.Since(start) < d; time.Sleep(time.Second) {
		f, blocked := s.find(client, health.RebalanceBlocked)
		require.False(s.t, blocked, "after %v: %v", time.Since(start), f)
		for _, c := range s.Monitor.Report().Clients {
			if c.Name == client && c.Member.Rebalancing != nil {
				longestRebalance = max(longestRebalance, time.Since(c.Member.Rebalancing.Start))
			}
		}
	}
	return longestRebalance
}

func TestARevokeWithNoCallbackThatWaitsForARetriedCommit(t *testing.T) {
	for _, err := range []*kerr.Error{kerr.CoordinatorNotAvailable, kerr.CoordinatorLoadInProgress, kerr.NotCoordinator} {
		t.Run(err.Message, func(t *testing.T) {
			withBothProtocols(t, func(t *testing.T, s *fixture) {
				s.produceSlowly()
				s.member("a")
				time.Sleep(20 * time.Second)
				fault := s.FailCommits(billing, err)
				time.Sleep(6 * time.Second)
				require.Positive(t, fault.Hits(), "an autocommit is being retried")

				s.member("b")
				longestRebalance := s.requireNeverBlocked("a", time.Minute)
				assert.Greater(t, longestRebalance, grace+maxDelay, "the commits held the member up")
				assert.Equal(t, err.Message, s.requireFindingLasts("a", health.CommitFailing, time.Second).Cause)
				s.requireNeverBlocked("a", stuck)
			})
		})
	}
}

func TestARevokeThatWaitsForACommitAtTheFormerCoordinator(t *testing.T) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		s.produceSlowly()
		var committing atomic.Int32
		commit := func(cl *kgo.Client) {
			committing.Add(1)
			defer committing.Add(-1)
			_ = cl.CommitUncommittedOffsets(t.Context()) // only its duration matters
		}
		cl := s.member("a", kgo.DisableAutoCommit(), kgo.RequestTimeoutOverhead(2*time.Minute),
			kgo.OnPartitionsRevoked(func(_ context.Context, cl *kgo.Client, _ map[string][]int32) { commit(cl) }))
		time.Sleep(20 * time.Second)

		// The commit is written behind the heartbeat whose answer sends the member to its new coordinator.
		former := s.Kfake().CoordinatorFor(billing)
		slow := s.SlowBroker(former, 7*time.Second)
		silent := s.SilenceBroker(former, kmsg.OffsetCommit)
		moveCoordinator(t, s.Kit)
		time.Sleep(6 * time.Second)
		go commit(cl)
		time.Sleep(10 * time.Second)
		slow.Undo()
		require.Positive(t, silent.Hits())

		s.member("b")
		longestRebalance := s.requireNeverBlocked("a", 50*time.Second)
		assert.Greater(t, longestRebalance, grace+maxDelay, "the commit held the member up")
		require.EqualValues(t, 2, committing.Load(), "the callback is waiting behind the first commit")
	})
}

func TestCommitErrorsThatAreNotRetriedDoNotExcuseAHungPollLoop(t *testing.T) {
	for _, err := range []*kerr.Error{kerr.GroupAuthorizationFailed, kerr.UnknownTopicOrPartition} {
		t.Run(err.Message, func(t *testing.T) {
			withBothProtocols(t, func(t *testing.T, s *fixture) {
				workload.Send(t, s.producer(), orders, 0, 10)
				fault := s.FailCommits(billing, err)
				cl := s.idleMember("a", kgo.BlockRebalanceOnPoll(), kgo.GreedyAutoCommit())
				defer cl.AllowRebalance()
				require.Equal(t, 10, cl.PollFetches(t.Context()).NumRecords())
				time.Sleep(20 * time.Second)
				require.Positive(t, fault.Hits())

				s.member("b")
				s.requireFindingAfterGrace("a", health.RebalanceBlocked)
			})
		})
	}
}

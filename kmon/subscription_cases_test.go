//go:build synctests

package kmon_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/health"
)

// These cases are members that can consume one of their topics, and not another.

const secondTopic = "refunds"

// withEachGroupKind runs a script for a classic, a KIP-848 and a share group.
func withEachGroupKind(t *testing.T, script func(t *testing.T, s *fixture, member func(...kgo.Opt) *kgo.Client)) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		script(t, s, func(opts ...kgo.Opt) *kgo.Client { return s.member("a", opts...) })
	})
	t.Run("share", func(t *testing.T) {
		withFixture(t, func(t *testing.T, s *fixture) {
			script(t, s, func(opts ...kgo.Opt) *kgo.Client {
				cl := s.NewClient(append([]kgo.Opt{kgo.ClientID("a"), kgo.ShareGroup(billing), kgo.ConsumeTopics(orders)}, opts...)...)
				workload.Poll(t, cl)
				return cl
			})
		})
	})
}

func secondTopicFailure(cause string) health.Finding {
	return health.Finding{Severity: health.Critical, Cause: cause, Group: billing, Topic: secondTopic}
}

func TestASecondTopicThatDoesNotExist(t *testing.T) {
	want := secondTopicFailure("UNKNOWN_TOPIC_OR_PARTITION")
	t.Run("until it is created", func(t *testing.T) {
		withEachGroupKind(t, func(t *testing.T, s *fixture, member func(...kgo.Opt) *kgo.Client) {
			member(kgo.ConsumeTopics(orders, secondTopic))
			assertFinding(t, want, s.requireFindingAfterGrace("a", health.FetchFailing))
			assertFinding(t, want, s.requireFindingLasts("a", health.FetchFailing, 20*time.Minute))
			s.requireOnly(health.FetchFailing)
			require.NoError(t, s.Kfake().CreateTopic(secondTopic, 2, nil))
			s.requireClearsWithin(maxDelay)
		})
	})
	t.Run("added later, until it is purged", func(t *testing.T) {
		withEachGroupKind(t, func(t *testing.T, s *fixture, member func(...kgo.Opt) *kgo.Client) {
			cl := member()
			s.RequireQuiet(time.Minute)
			cl.AddConsumeTopics(secondTopic)
			assertFinding(t, want, s.requireFindingAfterGrace("a", health.FetchFailing))
			cl.PurgeTopicsFromConsuming(secondTopic)
			s.requireClearsWithin(maxDelay)
		})
	})
	t.Run("with rare Metadata requests", func(t *testing.T) {
		withBothProtocols(t, func(t *testing.T, s *fixture) {
			s.member("a", kgo.ConsumeTopics(orders, secondTopic), kgo.MetadataMinAge(time.Minute))
			assertFinding(t, want, s.requireFindingWithin("a", health.FetchFailing, grace, time.Minute+maxDelay))
			s.requireFindingLasts("a", health.FetchFailing, stuck)
		})
	})
}

func TestASecondTopicThatIsDeleted(t *testing.T) {
	withEachGroupKind(t, func(t *testing.T, s *fixture, member func(...kgo.Opt) *kgo.Client) {
		require.NoError(t, s.Kfake().CreateTopic(secondTopic, 2, nil))
		cl := member(kgo.ConsumeTopics(orders, secondTopic))
		s.RequireQuiet(time.Minute)
		require.NoError(t, s.Kfake().DeleteTopic(secondTopic))
		assert.Equal(t, secondTopic, s.requireFindingAfterGrace("a", health.FetchFailing).Topic)
		cl.ForceRebalance()
		assert.Equal(t, secondTopic, s.requireFindingLasts("a", health.FetchFailing, stuck).Topic)
		cl.PurgeTopicsFromConsuming(secondTopic)
		s.requireClearsWithin(maxDelay)
	})
}

func TestASecondTopicThatIsForbidden(t *testing.T) {
	want := secondTopicFailure("TOPIC_AUTHORIZATION_FAILED")
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		require.NoError(t, s.Kfake().CreateTopic(secondTopic, 2, nil))
		hidden := s.Kfake().Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Metadata}, Topic: secondTopic, Err: kerr.TopicAuthorizationFailed, Count: -1})
		// Kafka refuses the whole heartbeat of a KIP-848 member that may not describe one of its topics.
		refusal := s.FailRequests(kmsg.ConsumerGroupHeartbeat, kerr.TopicAuthorizationFailed)
		s.member("a", kgo.ConsumeTopics(orders, secondTopic))
		assertFinding(t, want, s.requireFindingAfterGrace("a", health.FetchFailing))
		require.Positive(t, hidden.Hits())
		if !s.classic {
			assertFinding(t, want, s.requireFindingWithin("a", health.JoinFailing, 0, maxDelay))
		}
		hidden.Remove()
		refusal.Undo()
		s.requireClearsWithin(clearIn)
	})
}

func TestAMissingTopicThatAMemberOnlyProducesTo(t *testing.T) {
	withBothProtocols(t, func(t *testing.T, s *fixture) {
		load := workload.Produce(t, s.member("a"), secondTopic, 1, time.Second)
		time.Sleep(2 * time.Minute)
		require.Positive(t, load.Failed.Load())
		assert.Zero(t, s.active("a", health.FetchFailing))
	})
}
